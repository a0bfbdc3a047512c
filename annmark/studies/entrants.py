"""What stands for a contender at each recall, and separate builds of it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from annmark.catalog.parameters import Space
from annmark.digest import digest
from annmark.measure.bench import Bench, IndexGoneError
from annmark.measure.duel import speed_ratios
from annmark.measure.pool import MOST_WORKERS
from annmark.measure.trial import Entry, Trial, work_on
from annmark.metrics.fronts import fastest_at
from annmark.model import Algorithm, Build, Mode, Params, Setting
from annmark.store.records import recipe_key
from annmark.studies.budget import Budget
from annmark.studies.builds import Climb
from annmark.studies.contenders import Contender
from annmark.studies.curve import scouting_sample, walk_on
from annmark.studies.plan import Cell

MOST_BUILDS = (MOST_WORKERS - 1) // 2  # a side


@dataclass(frozen=True)
class Entrant:
    """One way to build an index, and the search settings that are open to it."""

    algorithm: Algorithm
    params: Params
    spaces: list[Space]

    @classmethod
    def of(cls, bench: Bench, cell: Cell, params: Params | None = None) -> "Entrant":
        corpus = bench.workload.dataset.corpus
        params = params or cell.build_space(corpus).values
        return cls(
            cell.algorithm, params, cell.search_spaces(corpus, params, bench.workload.task.k)
        )

    @property
    def is_fixed(self) -> bool:
        return len(self.spaces) == 1 and not self.spaces[0].free


@dataclass
class Stable:
    """Hands out builds. No two owners get the same one."""

    bench: Bench
    taken: set[str] = field(default_factory=set)  # builds never to hand out
    owned: dict[tuple[object, str], list[Trial]] = field(default_factory=lambda: defaultdict(list))

    def trial(self, owner: object, entrant: Entrant, number: int) -> Trial:
        """An owner's build of that number: a stored one that is free, or else a new one."""
        bench, key = self.bench, recipe_key(self.bench.recipe(entrant.algorithm, entrant.params))
        own = self.owned[owner, digest(key, entrant.algorithm.strategy)]
        while len(own) <= number:
            free = (b for b in bench.store.all(Build) if b.id not in self.taken)
            stored = next(
                (b for b in free if recipe_key(b.recipe) == key and bench.can_open(b)), None
            )
            if not (build := stored or bench.build(entrant.algorithm, entrant.params)):
                raise IndexGoneError
            self.taken.add(build.id)
            own.append(Trial(bench, entrant.algorithm, build))
        return own[number]

    def answers(self, owner: object, entrant: Entrant, builds: int, mode: Mode) -> list[Entry]:
        """From each build of an entrant that has a single setting."""
        setting = Setting(entrant.spaces[0].values, mode)
        trials = (self.trial(owner, entrant, number) for number in range(builds))
        entries = [e for trial in trials if (e := trial.entry(self.bench.workload, setting))]
        if len(entries) < builds:
            raise IndexGoneError
        return entries


def choose(
    bench: Bench,
    contender: Contender,
    levels: Sequence[float],
    mode: Mode,
    tuning: Budget | None = None,
) -> dict[float, Entrant]:
    """Build parameters that are left out keep their defaults, unless there is time for `tuning`."""
    corpus, k = bench.workload.dataset.corpus, bench.workload.task.k
    entrants = []
    for cell, share in (tuning or Budget()).shared_by(contender.cells):
        found: list[Params] = []
        if tuning and cell.is_climbable(corpus, k):
            climb = Climb(bench, cell, levels, mode, share)
            climb.start()
            climb.improve()
            found = list(
                {c.build.id: c.build.recipe.params for c in climb.champions.values()}.values()
            )
        entrants += [Entrant.of(bench, cell, params) for params in found or [{}]]
    if len(entrants) == 1:
        return dict.fromkeys(levels, entrants[0])
    return {level: _fastest(bench, entrants, level, mode) for level in levels}


def scout(trial: Trial, entrant: Entrant, level: float, mode: Mode) -> Entry:
    """On a sample of the queries: the fastest setting at a recall, or else the nearest to it."""
    workload, seen = scouting_sample(trial.bench.workload), []
    for space in entrant.spaces:
        if not space.free:
            seen.append(trial.entry(workload, Setting(space.values, mode)))
            continue
        walk = walk_on(trial, workload, mode, space)
        walk.climb(level)
        seen += [aimed] if (aimed := walk.aim(level)) else walk.entries
    if not (entries := [entry for entry in seen if entry]):
        raise IndexGoneError
    return fastest_at(entries, level) or max(entries, key=lambda entry: entry.recall.value)


def _fastest(bench: Bench, entrants: list[Entrant], level: float, mode: Mode) -> Entrant:
    best: tuple[Entrant, Entry] | None = None
    for entrant in entrants:
        work = partial(scout, entrant=entrant, level=level, mode=mode)
        entry = work_on(bench, entrant.algorithm, entrant.params, work)
        if entry and (not best or _beats(bench, entry, best[1], level)):
            best = entrant, entry
    if not best:
        raise IndexGoneError
    return best[0]


def _beats(bench: Bench, entry: Entry, other: Entry, level: float) -> bool:
    if fastest_at([entry], level) and fastest_at([other], level):
        return speed_ratios(bench, [(entry, other)])[0] > 1
    return entry.recall.value > other.recall.value
