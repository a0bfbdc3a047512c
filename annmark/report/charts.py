"""What a chart shows, said once. `page.write_page` and `drawing.draw` both render these values.

Every string is plain text. Give it as it is: each renderer escapes for itself.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from annmark.report.wording import PALETTE

PICTURES = (".png", ".svg", ".pdf")

Value = float | str | datetime  # a string is a category; categories keep their first order
Style = Literal["line", "markers", "faint", "dashed", "rings"]


@dataclass(frozen=True)
class Axis:
    title: str
    scale: str = "linear"  # or log; image files also take symlog, logit and a2, a3...
    from_zero: bool = False


@dataclass(frozen=True)
class Dot:
    x: Value
    y: Value
    hover: str = ""  # lines; the first is the heading
    y_interval: tuple[float, float] | None = None  # low and high
    x_interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Series:
    """Series of one name share a colour and a legend entry, such as a front and its cloud."""

    name: str
    dots: Sequence[Dot]
    style: Style = "line"  # `line` joins markers; `dashed` has none; `rings` circle other dots
    colour: str | None = None  # as #rrggbb; by default the palette's next


@dataclass(frozen=True)
class Rule:
    """A labelled line across the chart, such as a target."""

    name: str
    value: float
    axis: Literal["x", "y"] = "y"


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    rules: Sequence[Rule] = ()
    subtitle: str = ""

    def colours(self) -> dict[str, str]:
        names = dict.fromkeys(series.name for series in self.series)
        chosen = {series.name: series.colour for series in self.series if series.colour}
        return dict(zip(names, itertools.cycle(PALETTE.split()), strict=False)) | chosen

    def values(self, axis: str) -> list[Value]:
        return [getattr(dot, axis) for series in self.series for dot in series.dots]

    def categories(self, axis: str) -> list[str]:
        return list(dict.fromkeys(value for value in self.values(axis) if isinstance(value, str)))
