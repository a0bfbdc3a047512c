"""One HTML file that needs no network. Every string in a `Section` is plain text."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from annmark.files import atomic, check_output
from annmark.report.charts import Chart
from annmark.report.figures import Figures

PAGES = (".html", ".htm")
ASSETS = Path(__file__).parent / "assets"


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    best: frozenset[tuple[int, int]] = frozenset()  # row and column


@dataclass(frozen=True)
class Highlight:
    """One figure or verdict, set large."""

    label: str
    value: str
    detail: str = ""  # may hold several lines


@dataclass(frozen=True)
class Verbatim:
    """A command, a configuration or a log."""

    title: str
    text: str
    folded: bool = False


@dataclass(frozen=True)
class Section:
    """A page shows it in the order of its fields. The terminal ends on the highlights."""

    title: str
    paragraphs: Sequence[str] = ()
    alerts: Sequence[str] = ()
    highlights: Sequence[Highlight] = ()
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()
    blocks: Sequence[Verbatim] = ()
    notes: Sequence[str] = ()  # small print
    parts: Sequence["Section"] = ()


def write_page(title: str, sections: Sequence[Section], path: str | Path) -> None:
    """Replace `path` with a page of these sections."""
    import jinja2

    path = Path(path)
    check_output(path, PAGES)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    sources = [files("plotly") / "package_data" / "plotly.min.js", ASSETS / "page.js"]
    scripts = [s.read_text("utf-8") for s in sources] if _has_charts(sections) else []
    text = templates.get_template("page.html").render(
        title=title,
        sections=sections,
        figures=Figures(),
        scripts=scripts,
        allowed_scripts=" ".join(map(_fingerprint, scripts)) or "'none'",
    )
    with atomic(path) as draft:
        # A file's name, and so a dataset's, need not be valid Unicode.
        draft.write_text(text, "utf-8", errors="replace")


def _has_charts(sections: Sequence[Section]) -> bool:
    return any(section.charts or _has_charts(section.parts) for section in sections)


def _fingerprint(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
