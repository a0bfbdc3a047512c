"""Run a server that cannot outlive its worker: keeper.py WORKER_PID COMMAND...

Root's command runs as nobody. The worker's death is announced by SIGCONT, the one signal that
also reaches a paused process.
"""

import ctypes
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

NOBODY = 65534
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
NEWS = {signal.SIGCONT, signal.SIGCHLD}


def keep(worker: int, command: list[str]) -> int:
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    prctl(PR_SET_PDEATHSIG, signal.SIGCONT, 0, 0, 0)
    user = {} if os.getuid() else {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    server = subprocess.Popen(command, close_fds=False, cwd="/", **user)
    signal.pthread_sigmask(signal.SIG_BLOCK, NEWS)
    while server.poll() is None and os.getppid() == worker:
        signal.sigwait(NEWS)
    # The children of each one killed are adopted, and killed in the next turn.
    while children := Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        for child in map(int, children):
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
    return int(server.returncode != 0)


if __name__ == "__main__":
    sys.exit(keep(int(sys.argv[1]), sys.argv[2:]))
