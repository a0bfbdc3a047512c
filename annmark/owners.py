"""Who started a job or a draft. A killed process cannot clear up after itself, so others must."""

import os
import socket
from contextlib import suppress

import psutil


def this_owner() -> str:
    me = psutil.Process()
    return f"{socket.gethostname()}_{me.pid}_{me.create_time():.0f}"


def is_gone(owner: str) -> bool:
    """True only where it is certain: an owner on another machine is taken to be alive."""
    try:
        host, pid, started = owner.rsplit("_", 2)
        if host != socket.gethostname():
            return False
        process = psutil.Process(int(pid))
        # Start times are derived from the clock, which may have been stepped since.
        reused = abs(process.create_time() - int(started)) > 60
        return reused or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except ValueError:
        return False


def is_neighbour(owner: str) -> bool:
    """Another live process on this machine."""
    place = owner.rsplit("_", 2)[:2]
    return (
        place[0] == socket.gethostname() and place[1:] != [str(os.getpid())] and not is_gone(owner)
    )


def end_processes(job_name: str) -> None:
    """Kill whatever carries a job's mark in its environment, daemons included.

    Their descendants go too, since a server's processes may write their titles over the mark.
    """
    for _ in range(3):  # a process may fork while it is being found
        marked = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("ANNMARK_JOB") == job_name:
                    marked += [process, *process.children(recursive=True)]
        for process in marked:
            with suppress(psutil.Error):
                process.kill()
        if not marked:
            return
