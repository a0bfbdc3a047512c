"""What `score` and `audit` share."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

if TYPE_CHECKING:
    from annmark.report.page import Section

Count = Annotated[int, Option("-k", "--count", help="Neighbours that each query asks for.")]
Slices = Annotated[
    list[str] | None,
    Option(
        "--slice",
        metavar="COLUMN",
        help="Split recall by [query:|top:]COLUMN[@BUCKETS], age or difficulty; repeats.",
    ),
]
Strata = Annotated[
    str | None,
    Option("--strata", metavar="SLICE=SHARES", help="Reweight the queries: age@90=0.7,0.3."),
]
Ids = Annotated[
    Literal["auto", "rows", "own"],
    Option("--ids", help="Whether the ids are row numbers or values of the column id."),
]


def print_section(section: "Section") -> None:
    from annmark.cli.printing import print_table

    print(*section.alerts, *section.paragraphs, "", sep="\n")
    for table in section.tables:
        print_table(table)
    for note in section.notes:
        print(f"Note: {note}")
