"""A private PostgreSQL server in one folder. It listens on nothing but a socket there."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psycopg

from . import keeper

PAGE_BYTES = 8192
MEMORY_SHARE = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 3
SPARE_BYTES = 16 << 20
IPC_RMID = 0
SETTINGS = {
    "listen_addresses": "",
    # Files in its folder: a killed server leaves nothing in /dev/shm, which may also be small.
    "dynamic_shared_memory_type": "mmap",
    "huge_pages": "off",  # no meter counts them
    # Nothing here has to survive a crash.
    "fsync": "off",
    "wal_level": "minimal",
    "wal_skip_threshold": 0,
    "max_wal_senders": 0,
    "autovacuum": "off",
    # One plan a statement, which can be checked once, on one core.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "max_parallel_workers_per_gather": 0,
    "jit": "off",
    "work_mem": "256MB",
}


class Server:
    def __init__(self, folder: Path) -> None:
        for name in [name for name in os.environ if name.startswith("PG")]:
            del os.environ[name]  # these could lead to a database of the user's
        self.folder = folder
        folder.mkdir(mode=0o700)
        self.own(folder)
        # A path that is short enough for a socket, and that leads through no private folder.
        self.descriptor = os.open(folder, os.O_RDONLY)
        self.path = f"/proc/self/fd/{self.descriptor}"
        options = ["--no-sync", "--auth=trust", "--locale=C", "--encoding=UTF8", "--username=bench"]
        if self._run("initdb", *options).wait():
            hint = "" if os.getuid() else ". As root it runs as nobody, who must be able to read it"
            raise RuntimeError(f"initdb failed; see the log{hint}")

    def own(self, path: Path | str) -> None:
        if not os.getuid():
            os.chown(path, keeper.NOBODY, keeper.NOBODY)

    def start(self, threads: int, cached_bytes: int, building_bytes: int = 0) -> None:
        settings = SETTINGS | {
            "unix_socket_directories": self.path,
            "shared_buffers": memory_setting(cached_bytes),
            # What parallel build workers share would otherwise be files, which no meter counts.
            "min_dynamic_shared_memory": memory_setting(building_bytes, spares=2),
            "max_connections": threads + 8,
            "max_worker_processes": threads + 8,
            "max_parallel_workers": threads,
            "max_parallel_maintenance_workers": threads - 1,
        }
        self.keeper = self._run("postgres", *(f"--{name}={v}" for name, v in settings.items()))
        while (status := self._status())[-1:] != ["ready"]:
            if self.keeper.poll() is not None:
                raise RuntimeError("PostgreSQL did not start; see the log")
            time.sleep(0.005)
        self.pid = int(status[0])
        # Its System V segment would outlast a killed server. Now it goes with the last process.
        ctypes.CDLL(None).shmctl(int(status[-2].split()[1]), IPC_RMID, None)
        try:
            os.sched_setaffinity(self.pid, os.sched_getaffinity(0))
        except PermissionError as error:
            raise RuntimeError(
                "root without CAP_SYS_NICE cannot pin the server; run as an ordinary user"
            ) from error

    def stop(self) -> None:
        os.kill(self.pid, signal.SIGINT)
        self.keeper.wait()

    def connect(self) -> psycopg.Connection:
        return psycopg.connect(
            host=self.path, user="bench", dbname="postgres", autocommit=True, prepare_threshold=None
        )

    def _status(self) -> list[str]:
        file = self.folder / "postmaster.pid"
        return [line.strip() for line in file.read_text().splitlines()] if file.exists() else []

    def _run(self, program: str, *arguments: str) -> subprocess.Popen:
        command = [shutil.which(program) or program, "-D", self.path, *arguments]
        kept = [sys.executable, "-I", "-S", keeper.__file__, str(os.getpid()), *command]
        return subprocess.Popen(kept, pass_fds=[self.descriptor])


def memory_setting(wanted: int, spares: int = 1) -> str:
    return f"{(min(wanted, MEMORY_SHARE) + spares * SPARE_BYTES) >> 10}kB"
