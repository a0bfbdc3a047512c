import sys
from typing import Annotated

from typer import Exit, Option

from annmark.cli import options
from annmark.cli.options import given
from annmark.cli.printing import print_json


def command(
    algorithms: options.AlgorithmArguments = None,
    isolation: options.IsolationWish = None,
    base_image: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Build the images from this one. Default: python:3.11-bookworm."
        ),
    ] = None,
    catalog: options.Catalogs = None,
    as_json: options.Json = False,
) -> None:
    """Prepare the libraries' containers or virtual environments."""
    from annmark.studies.inventory import install

    errors = install(
        algorithms or (), **given(isolation=isolation, base_image=base_image, catalogs=catalog)
    )
    for log in {error.log for error in errors.values() if error}:
        print(log, file=sys.stderr)
    states = {name: error.message if error else "ready" for name, error in errors.items()}
    if as_json:
        print_json({"algorithms": states})
    else:
        print("\n".join(f"{name}: {state}" for name, state in states.items()))
    raise Exit(1 if any(errors.values()) else 0)
