"""The commands: arguments in, words out. Each imports its work on use, to start quickly."""

import importlib
import logging
import pkgutil
import signal
import sys

import typer

app = typer.Typer(
    help="Benchmark approximate nearest-neighbour search.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for found in pkgutil.iter_modules(__path__):
    module = importlib.import_module(f"{__name__}.{found.name}")
    if hasattr(module, "command"):
        app.command({"importing": "import", "listing": "list"}.get(found.name, found.name))(
            module.command
        )


def main(*first: str) -> None:
    """Exit code 0 means done, 1 that a trial failed or a target was missed, 2 bad input."""
    progress = logging.getLogger("annmark")
    progress.setLevel(logging.INFO)
    progress.addHandler(logging.StreamHandler())
    for ending in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that workers are ended
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        app([*first, *sys.argv[1:]], prog_name="annmark")
    except Exception as error:
        from annmark.model import InputError

        if not isinstance(error, InputError | OSError):
            raise
        print(f"annmark: {error}", file=sys.stderr)
        sys.exit(2)
