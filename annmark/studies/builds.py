"""Choose builds: start from the default, and turn one knob at a time while a recall level gains."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from annmark.catalog.parameters import Range, evaluate, facts_of
from annmark.digest import digest
from annmark.measure.bench import Bench, OutOfTimeError
from annmark.measure.duel import speed_ratios
from annmark.measure.trial import Entry, Trial, work_on
from annmark.model import Build, Mode, Params, Workload, label
from annmark.studies.budget import Budget
from annmark.studies.curve import scouting_sample, walk_on
from annmark.studies.plan import Cell

WORTHWHILE = 1.03  # a smaller gain in speed does not unseat a champion
PROMISING = 0.1  # gains shrink with each turn, so after a smaller one that knob is left alone
BETTER_RECALL = 0.003  # between two builds that both miss a level
HOPELESS = 0.5  # of the champion's speed; a single pass tells the speed only roughly
DEARER = 2.5  # times its parent's cost is set aside for a build


@dataclass(frozen=True)
class Candidate:
    """A build, scouted on a sample of the queries."""

    turned: Params  # the knobs that differ from their defaults
    build: Build
    aimed: dict[float, Entry]  # for each level that it reaches, the fastest setting
    closest: Entry  # the best recall seen
    search_seconds: float

    @property
    def top(self) -> float:
        return self.closest.recall.value


@dataclass(frozen=True)
class Turn:
    parent: Candidate
    level: float
    knob: str
    value: int

    @property
    def turned(self) -> Params:
        return self.parent.turned | {self.knob: self.value}

    @property
    def upward(self) -> bool:
        return self.value > self.parent.build.recipe.params[self.knob]


@dataclass
class Climb:
    """Each recall level has a champion, whose neighbours challenge it."""

    bench: Bench
    cell: Cell
    levels: Sequence[float]
    mode: Mode
    budget: Budget = field(default_factory=Budget)
    accept: Callable[[Build], bool] = lambda build: True
    champions: dict[float, Candidate] = field(default_factory=dict)
    untried: list[str] = field(default_factory=list)
    tried: set[str] = field(default_factory=set)
    ties: set[tuple[str, float]] = field(default_factory=set)
    futile: set[tuple[str, bool]] = field(default_factory=set)
    gain: float = 1  # in speed since the start, if there is one level; infinite unless by speed
    queries: Workload | None = None  # to scout on, in place of a sample of the bench's

    def start(self, turned: Params | None = None, slowest: float = 0) -> None:
        """Scout the default build, or one `turned` from it, down to some QPS."""
        if first := self._scout(turned or {}, max(self.levels), slowest):
            self.champions = dict.fromkeys(self.levels, first)

    def improve(self) -> None:
        while turn := next(self._turns(), None):
            parent = turn.parent
            if DEARER * (parent.build.seconds + parent.search_seconds) > self._spare():
                self._leave(turn.turned)
                continue
            held = [level for level, champion in self.champions.items() if champion is parent]
            bar = parent.aimed.get(max(held)) if self.accept(parent.build) else None
            near = bar.search if bar and len(self.levels) == 1 else None
            rival = self._scout(turn.turned, max(held), HOPELESS * bar.qps if bar else 0, near)
            dearer = max(1, rival.build.seconds / parent.build.seconds) if rival else 1
            # The next turn would be dearer by as much again.
            if not rival or self._challenge(rival) < 1 + PROMISING * dearer**2:
                self.futile.add((turn.knob, turn.upward))

    def params(self, turned: Params) -> Params:
        return self.cell.build_space(self.bench.workload.dataset.corpus, turned).values

    @property
    def _scouting(self) -> Workload:
        return self.queries or scouting_sample(self.bench.workload)

    @property
    def _knobs(self) -> dict[str, Range]:
        return self.cell.build_space(self.bench.workload.dataset.corpus).free

    def _turns(self) -> Iterator[Turn]:
        """The main knob first, downward first, and upward only where speed has not levelled off."""
        for knob, span in self._knobs.items():
            for level, parent in sorted(self.champions.items(), reverse=True):
                value = parent.build.recipe.params[knob]
                down, up = (
                    Turn(parent, level, knob, v) for v in (span.down(value), span.up(value))
                )
                flat = (digest(self.params(down.turned)), level) in self.ties
                for turn in (down,) if flat else (down, up):
                    fresh = digest(self.params(turn.turned)) not in self.tried
                    if fresh and (knob, turn.upward) not in self.futile and self._may_pay(turn):
                        yield turn

    def _may_pay(self, turn: Turn) -> bool:
        parent, knob = turn.parent, (self.cell.algorithm.build or {})[turn.knob]
        if not (entry := parent.aimed.get(turn.level)) or not self.accept(parent.build):
            return True
        recipe, k = parent.build.recipe, entry.workload.task.k
        known = facts_of(recipe.corpus) | recipe.params | entry.search | {"k": k}
        return bool(evaluate(knob.raise_if if turn.upward else knob.lower_if, known))

    def _scout(
        self, turned: Params, goal: float, slowest: float, near: Params | None = None
    ) -> Candidate | None:
        """A setting `near` the goal saves the walk up from the cheapest."""

        def scout(trial: Trial) -> Candidate | None:
            (space,) = self.cell.search_spaces(workload.dataset.corpus, params, workload.task.k)
            walk = walk_on(trial, workload, self.mode, space)
            if not walk.climb(goal, slowest, near):
                return None
            aimed = {level: entry for level in self.levels if (entry := walk.aim(level))}
            closest = max(walk.entries, key=lambda entry: entry.recall.value)
            seconds = sum(workload.task.queries / entry.qps for entry in walk.entries)
            return Candidate(turned, trial.build, aimed, closest, seconds)

        workload, params = self._scouting, self.params(turned)
        self.tried.add(digest(params))
        try:
            return work_on(self.bench, self.cell.algorithm, params, scout, self._spare())
        except OutOfTimeError:
            self._leave(turned)
            return None

    def _challenge(self, rival: Candidate) -> float:
        """The most that the rival gains at a level that it wins; a win not by speed is infinite."""
        pairs = {
            level: (rival.aimed[level], champion.aimed[level])
            for level, champion in self.champions.items()
            if level in rival.aimed and level in champion.aimed
        }
        ratios = dict(zip(pairs, speed_ratios(self.bench, list(pairs.values())), strict=True))
        gain = 0.0
        for level, champion in self.champions.items():
            if self._beats(rival, champion, level, ratios.get(level)):
                self.champions[level] = rival
                by_speed = level in ratios and self.accept(champion.build)
                gain = max(gain, ratios[level] if by_speed else math.inf)
            elif ratios.get(level, 0) > 1 / WORTHWHILE:
                self.ties.add((digest(rival.build.recipe.params), level))
        self.gain *= gain or 1
        return gain

    def _beats(
        self, rival: Candidate, champion: Candidate, level: float, ratio: float | None
    ) -> bool:
        if not self.accept(champion.build):  # head for smaller builds until one is accepted
            return self.accept(rival.build) or _size(rival.build) < _size(champion.build)
        if not self.accept(rival.build):
            return False
        if ratio:
            return ratio > WORTHWHILE
        missed = level not in champion.aimed
        return missed and (level in rival.aimed or rival.top > champion.top + BETTER_RECALL)

    def _spare(self) -> float:
        """The seconds left, less what the champions' curves will take on all queries."""
        scale = self.bench.workload.task.queries / self._scouting.task.queries
        slowest = max((c.search_seconds for c in self.champions.values()), default=0)
        return self.budget.left - 2 * scale * slowest

    def _leave(self, turned: Params) -> None:
        self.tried.add(digest(self.params(turned)))
        self.untried.append(label(self.cell.algorithm.curve, self.params(turned)))


def _size(build: Build) -> float:
    return build.seconds * (build.index_bytes or build.memory.retained or 1)
