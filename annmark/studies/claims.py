"""A published claim, read from YAML."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field
from msgspec.structs import replace

from annmark.catalog.folders import Catalog, beside
from annmark.data.checks import parse_metric
from annmark.documents import read_yaml
from annmark.model import Frozen, InputError
from annmark.studies.config import Count, Positive
from annmark.studies.entrants import MOST_BUILDS

Share = Annotated[float, Meta(gt=0, le=1)]
Slack = Annotated[float, Meta(ge=0, lt=1)]
Text = Annotated[str, Meta(min_length=1)]
Kind = Literal["recall", "qps", "ratio", "recall at qps"]
SHAPES: dict[frozenset[str], Kind] = {
    frozenset({"recall"}): "recall",
    frozenset({"qps", "at_recall"}): "qps",
    frozenset({"ratio", "at_recall", "over"}): "ratio",
    frozenset({"recall", "at_qps"}): "recall at qps",
}


class Origin(Frozen, frozen=True):
    by: Text
    where: Text
    second_hand: bool = False


class Hardware(Frozen, frozen=True):
    name: str | None = None
    vcpus: Count | None = None  # that a batch ran on
    memory_gib: Positive | None = None


class Tolerance(Frozen, frozen=True):
    """How far a figure may fall short: a recall by a difference, a speed or ratio by a share."""

    recall: Slack = 0.01
    speed: Slack = 0.1


class Assertion(Frozen, frozen=True):
    """That a contender reaches at least one figure."""

    of: Text
    recall: Share | None = None
    qps: Positive | None = None
    ratio: Positive | None = None
    at_recall: Share | None = None
    at_qps: Positive | None = None
    over: tuple[Text, ...] = ()
    marks: dict[str, Positive] = field(default_factory=dict)  # others' figures, for reference

    @property
    def given(self) -> frozenset[str]:
        return frozenset(name for shape in SHAPES for name in shape if getattr(self, name))

    @property
    def kind(self) -> Kind:
        return SHAPES[self.given]

    @property
    def claimed(self) -> float:
        return self.recall or self.qps or self.ratio or 0


class Claim(Frozen, frozen=True):
    statement: Text
    source: Origin
    assertions: Annotated[tuple[Assertion, ...], Meta(min_length=1, max_length=100)]
    dataset: Text | None = None  # None where it is not public
    rows: Count | None = None
    metric: str | None = None
    k: Count | None = None
    recall_definition: Literal["annmark", "ann-benchmarks", "ids"] | None = None
    filtered: bool = False
    where: str | None = None
    filters: str | None = None
    hardware: Hardware = Hardware()
    mode: Literal["serial", "batch"] = "serial"
    builds: Annotated[int, Meta(ge=1, le=MOST_BUILDS)] = 3
    tolerance: Tolerance = Tolerance()
    differences: tuple[str, ...] = ()  # known ones, shown with the verdict
    stand_ins: tuple[str, ...] = ()  # differences so great that the original stays untested

    @classmethod
    def read(cls, name: str | Path, catalog: Catalog | None = None) -> "Claim":
        """From a file, or by name from `configs/claims/`. Paths may start at the file."""
        path = (catalog or Catalog()).named_or_file("claim", "configs/claims", name)
        claim = read_yaml(path, cls)
        if missing := claim.missing():
            raise InputError(f"{path}: the claim is untestable: {'; '.join(missing)}")
        if claim.metric:
            try:
                claim = replace(claim, metric=parse_metric(claim.metric))
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
        dataset, filters = (file and beside(path, file) for file in (claim.dataset, claim.filters))
        return replace(claim, dataset=dataset, filters=filters)

    def missing(self) -> list[str]:
        found = [
            f"assertion {number} {gap}"
            for number, assertion in enumerate(self.assertions, 1)
            if (gap := _gap(assertion.given))
        ]
        if not self.k:
            found.append("recall has no cutoff, so add `k`")
        if not self.recall_definition:
            choices = "annmark, ann-benchmarks or ids"
            found.append(f"recall has no definition, so add `recall_definition`: {choices}")
        return found


def _gap(given: frozenset[str]) -> str | None:
    if given in SHAPES:
        return None
    if given & {"qps", "ratio", "at_qps"} and not given & {"recall", "at_recall"}:
        needed = "recall" if "at_qps" in given else "at_recall"
        return f"gives throughput without recall, so add `{needed}`"
    if "ratio" in given and "over" not in given:
        return "gives a ratio without rivals, so add `over`"
    return "must give one of these: " + ", or ".join(" with ".join(sorted(s)) for s in SHAPES)
