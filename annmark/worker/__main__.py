"""The command loop: one JSON object a line, each way."""

import faulthandler
import json
import os
import sys
import traceback
from pathlib import Path

from .process import adopt_orphans
from .session import Session


def serve(job: Path) -> None:
    commands = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    # Native libraries print, and may read: keep both away from the channel.
    log = os.open(job / "work" / "log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(log, 1)
    os.dup2(log, 2)
    faulthandler.enable()
    adopt_orphans()

    session = Session(job)
    for line in commands:
        arguments = json.loads(line)
        try:
            reply = {"result": getattr(session, arguments.pop("command"))(**arguments)}
        except Exception as error:
            traceback.print_exc()
            reply = {
                "status": "out-of-memory" if isinstance(error, MemoryError) else "error",
                "message": f"{type(error).__name__}: {error}"[:1000],
            }
        replies.write(json.dumps(reply) + "\n")


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
    os._exit(0)  # a library's threads must not keep an abandoned worker alive
