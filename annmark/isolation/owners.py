"""Who started a job. A paused worker cannot notice that its host died, so others must."""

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


def end_processes(job_name: str) -> None:
    """Kill whatever carries a job's mark in its environment, daemons included."""
    for _ in range(3):  # a process may fork while it is being found
        marked = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("ANNMARK_JOB") == job_name:
                    process.kill()
                    marked.append(process)
        if not marked:
            return
