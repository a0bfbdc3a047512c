"""What `shards` and `churn` share."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from annmark.cli.options import print_json
from annmark.cli.scoring import print_section

if TYPE_CHECKING:
    from annmark.report.page import Section

PAGES = (".html", ".htm")
DatasetName = Annotated[
    str | None, Option("--dataset", help="A catalog name or a file. Default: demo.")
]
AlgorithmWords = Annotated[
    str, Option("--algorithm", help="A name, perhaps with parameters: 'hnswlib M=16 ef=40'.")
]
Neighbours = Annotated[int | None, Option("-k", "--count", help="Default: 10.")]
Threads = Annotated[int | None, Option("--threads", help="Cores for building.")]
Timeout = Annotated[float | None, Option("--timeout", help="Seconds for one build or pass.")]
Seed = Annotated[int | None, Option("--seed", help="For all that is random. Default: 0.")]
Output = Annotated[
    Path | None, Option("-o", "--output", help="Write an .html page, or a .png, .svg or .pdf.")
]


def check_output(output: Path | None, *inputs: str | Path | None) -> None:
    """Before any work is done."""
    from annmark.model import InputError

    if not output:
        return
    if output.resolve() in [Path(path).resolve() for path in inputs if path]:
        raise InputError(f"{output} is also an input; choose another --output")
    if output.suffix.lower() not in PAGES:
        from annmark.report.drawing import FORMATS

        if output.suffix.lower() not in FORMATS:
            raise InputError(f"{output}: the name must end in .html or {', '.join(FORMATS)}")


def show(sections: Sequence["Section"], as_json: Any, output: Path | None) -> None:
    """Print first, so that a file that cannot be written loses no figure."""
    if as_json:
        print_json(as_json)
    else:
        for section in sections:
            print(f"\n{section.title}")
            print_section(section)
    charts = [chart for section in sections for chart in section.charts]
    if output and output.suffix.lower() in PAGES:
        from annmark.report.page import write_page

        write_page(sections[0].title, sections, output)
    elif output and charts:
        from annmark.report.drawing import draw

        draw(charts, output)
    else:
        return
    print(f"Wrote {output}", file=sys.stderr)
