"""The commands: arguments in, words out. Each imports its work on use, to start quickly."""

import logging
import signal
import sys
from collections.abc import Callable

import typer

from annmark.cli import (
    audit,
    check,
    churn,
    compare,
    evaluate,
    export,
    importing,
    install,
    listing,
    plot,
    report,
    run,
    score,
    shards,
    truth,
    tune,
    verify,
)

app = typer.Typer(
    help="Benchmark approximate nearest-neighbour search.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "run": run.command,
    "tune": tune.command,
    "verify": verify.command,
    "compare": compare.command,
    "plot": plot.command,
    "report": report.command,
    "export": export.command,
    "import": importing.command,
    "truth": truth.command,
    "score": score.command,
    "shards": shards.command,
    "churn": churn.command,
    "audit": audit.command,
    "evaluate": evaluate.command,
    "install": install.command,
    "list": listing.command,
    "check": check.command,
}
for name, command in COMMANDS.items():
    app.command(name)(command)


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
