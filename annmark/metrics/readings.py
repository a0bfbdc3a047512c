"""What a history keeps of each audit."""

from collections.abc import Iterable
from datetime import datetime

from annmark.metrics.slices import Breakdown
from annmark.model import Corpus, Faults, Record


class Reading(Record, frozen=True):
    time: datetime  # of the newest query in the log, in UTC
    log: str  # a digest, since one log audited twice is still one piece of evidence
    corpus: Corpus
    k: int
    strata: str
    filters: str
    recall: Breakdown
    cost: Breakdown | None
    faults: Faults

    @property
    def kind(self) -> tuple[object, ...]:
        """Readings of unlike kinds are never one series."""
        return self.k, self.corpus.metric, self.corpus.dimension, self.strata, self.filters

    def series(self, earlier: Iterable["Reading"]) -> list["Reading"]:
        """The latest audit of each log, in the order of the logs, up to this one."""
        alike = (one for one in earlier if one.kind == self.kind and one.time <= self.time)
        latest = {one.log: one for one in [*alike, self]}
        return sorted(latest.values(), key=lambda one: (one.time, one is self))
