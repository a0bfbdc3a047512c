"""Figures go to standard output, notices to standard error. Nothing is read as markup."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

    from annmark.report.page import Section, Table

FIGURE = re.compile(r"[-+]?\d")


def present(
    sections: Sequence["Section"], figures: Any, as_json: bool, output: Path | None = None
) -> None:
    """A study's findings, in words or as JSON, and then as a page or picture."""
    if as_json:
        print_json(figures)
    else:
        print_sections(sections)
    write_page_or_picture(sections[0].title, sections, output)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_sections(sections: Iterable["Section"]) -> None:
    gap = ""
    for section in sections:
        print(end=gap)
        if section.title:
            _print_styled(section.title, "bold")
        print_section(section)
        gap = "\n" if section.notes or section.highlights else ""  # all else ends in a blank line


def print_section(section: "Section") -> None:
    """All but its title and charts. The highlights come last, where the eye lands."""
    for alert in section.alerts:
        _print_styled(alert, "bold red")
    if section.alerts or section.paragraphs:
        print(*section.paragraphs, "", sep="\n")
    for table in section.tables:
        _print_table(table)
    for block in section.blocks:
        print(f"# {block.title}\n{block.text}")
    for note in section.notes:
        print(f"Note: {note}")
    for highlight in section.highlights:
        _print_styled(f"{highlight.label}: {highlight.value}", "bold")


def print_written(*files: Path) -> None:
    sys.stdout.flush()
    for file in files:
        print(f"Wrote {file}", file=sys.stderr)


def check_page_or_picture(output: Path | None, *inputs: str | Path | None) -> None:
    from annmark.files import check_output
    from annmark.report.charts import PICTURES
    from annmark.report.page import PAGES

    if output:
        check_output(output, PAGES + PICTURES, *inputs)


def write_page_or_picture(title: str, sections: Sequence["Section"], output: Path | None) -> None:
    """Call it after printing, so that a file that cannot be written loses no figure."""
    from annmark.report.page import PAGES, write_page

    if not output:
        return
    if output.suffix.lower() in PAGES:
        write_page(title, sections, output)
    elif charts := [chart for section in sections for chart in section.charts]:
        from annmark.report.drawing import draw

        draw(charts, output)
    else:
        print(f"There is nothing to draw in {output}", file=sys.stderr)
        return
    print_written(output)


def _print_table(table: "Table") -> None:
    from rich import box
    from rich.table import Table as RichTable
    from rich.text import Text

    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, name in enumerate(table.header):
        figures = number and any(FIGURE.match(cells[number]) for cells in table.rows)
        drawn.add_column(Text(name), justify="right" if figures else "left", overflow="fold")
    for row, cells in enumerate(table.rows):
        styles = ("bold green" if (row, n) in table.best else "" for n in range(len(cells)))
        drawn.add_row(*map(Text, cells, styles))
    _console().print(Text(table.title, "bold"), drawn, "")


def _print_styled(text: str, style: str) -> None:
    _console().print(text, style=style, soft_wrap=True)


def _console() -> "Console":
    from rich.console import Console

    width = None if sys.stdout.isatty() else 200
    return Console(markup=False, highlight=False, emoji=False, width=width)
