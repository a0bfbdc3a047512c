"""Tables on the terminal. Users' names stay text: nothing is read as markup."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from annmark.report.relevance import relevance_tables
from annmark.report.summary import Summary
from annmark.report.tables import Table, failure_lines, tables
from annmark.report.wording import recall_definition, setup


def console() -> Console:
    width = None if sys.stdout.isatty() else 200
    return Console(markup=False, highlight=False, emoji=False, width=width)


def print_table(table: Table, justify_right: bool = True) -> None:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, name in enumerate(table.header):
        drawn.add_column(
            Text(name), justify="right" if number and justify_right else "left", overflow="fold"
        )
    for row, cells in enumerate(table.rows):
        styles = ("bold green" if (row, n) in table.best else "" for n in range(len(cells)))
        drawn.add_row(*map(Text, cells, styles))
    console().print(Text(table.title, "bold"), drawn, "")


def print_summary(summary: Summary) -> None:
    run = summary.experiment.run
    print(f"\n{summary.experiment.name}: {setup(run)}\n{recall_definition(run)}\n")
    for alert in summary.alerts:
        console().print(Text(alert, "bold red"), "")
    for table in tables(summary) + relevance_tables(summary.experiment):
        print_table(table)
    for note in summary.notes:
        print(f"Note: {note}")
    for line in failure_lines(summary):
        print(f"Failed: {line}")
