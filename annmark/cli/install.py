import sys
from typing import Annotated

from typer import Argument, Exit, Option

from annmark.cli.options import Catalogs, IsolationWish, Json, print_json


def command(
    algorithms: Annotated[list[str] | None, Argument(help="Default: all.")] = None,
    isolation: IsolationWish = None,
    base_image: Annotated[
        str | None, Option(help="Build the images from this one. Default: python:3.11-bookworm.")
    ] = None,
    catalog: Catalogs = None,
    as_json: Json = False,
) -> None:
    """Prepare the libraries' containers or virtual environments."""
    from annmark.studies.inventory import install

    errors = install(
        algorithms or (), isolation or "auto", base_image=base_image, catalogs=catalog or ()
    )
    for log in {error.log for error in errors.values() if error}:
        print(log, file=sys.stderr)
    states = {name: error.message if error else "ready" for name, error in errors.items()}
    if as_json:
        print_json({"algorithms": states})
    else:
        print("\n".join(f"{name}: {state}" for name, state in states.items()))
    raise Exit(1 if any(errors.values()) else 0)
