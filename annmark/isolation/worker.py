"""The host's end of the line to one worker."""

import json
import queue
import re
import shutil
import signal
import threading
import time
import uuid
from pathlib import Path
from typing import Any

import msgspec
import threadpoolctl
from humanfriendly import format_size

from annmark.files import cache_folder, refuse_full_disk, writing
from annmark.isolation.sandbox import Job, Sandbox
from annmark.model import TrialError
from annmark.owners import end_processes, is_gone, this_owner

WORKER_SOURCE = Path(__file__).parents[1] / "worker"
WATCH_SECONDS = 0.25
LOG_TAIL = 8000
LONGEST_REPLY = 1 << 20
MOST_UNREAD = 100


class Worker:
    def __init__(
        self,
        sandbox: Sandbox,
        sources: dict[str, bytes],
        reads: tuple[Path, ...],
        cpus: tuple[int, ...],
        memory_limit: int | None,
    ) -> None:
        folder = cache_folder("jobs") / f"{this_owner()}.{uuid.uuid4().hex[:12]}"
        self.job = Job(folder, reads, cpus, memory_limit)
        self.alive = True
        self.replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        try:
            with writing(folder):
                _furnish(folder, sources)
            self.process = sandbox.launch(self.job)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, command: str, timeout: float | None, shape: Any = Any, **arguments: Any) -> Any:
        """The command's result, which must convert to the type `shape`."""
        request = json.dumps({"command": command, **arguments}).encode() + b"\n"
        self.process.watch()  # quick commands would never be watched otherwise
        try:
            self.process.send(request)
        except (OSError, ValueError):  # the channel is broken, or closed
            raise self._death(command) from None
        line = self._await_reply(command, timeout)
        try:
            reply = msgspec.json.decode(line, type=dict[str, Any])
            if "result" in reply:
                return msgspec.convert(reply["result"], shape)
            status, message = reply["status"], str(reply["message"])
        except (msgspec.DecodeError, ValueError, KeyError, RecursionError):
            raise self.garbled(command) from None
        if status == "out-of-memory":
            raise self._closed(self._out_of_memory(command))
        refuse_full_disk(self.job.folder)  # that is no fault of the algorithm
        raise TrialError("error", f"{command} raised {message}", self._log())

    def garbled(self, command: str) -> TrialError:
        """Ends the worker, since nothing more that it says can be trusted."""
        return self._closed(TrialError("crash", f"a garbled reply to {command}", self._log()))

    def close(self) -> None:
        if self.alive:
            self.process.end()
            shutil.rmtree(self.job.folder, ignore_errors=True)
            self.alive = False

    def _listen(self) -> None:
        pending = b""
        for data in self.process.output():
            *lines, pending = (pending + data).split(b"\n")
            for line in lines:
                self.replies.put(line)
            if len(pending) > LONGEST_REPLY or self.replies.qsize() > MOST_UNREAD:
                self.replies.put(b"")
                return
        self.replies.put(None)

    def _await_reply(self, command: str, timeout: float | None) -> bytes:
        began = time.monotonic()
        while timeout is None or time.monotonic() - began < timeout:
            try:
                line = self.replies.get(timeout=WATCH_SECONDS)
            except queue.Empty:
                self.process.watch()
                continue
            if line is None:
                raise self._death(command)
            return line
        message = f"{command} took longer than the timeout of {timeout:g} s"
        raise self._closed(TrialError("timeout", message, self._log()))

    def _death(self, command: str) -> TrialError:
        code, out_of_memory = self.process.ending()
        if out_of_memory:
            return self._closed(self._out_of_memory(command))
        cause = f"exited with code {code}"
        if code and -code in signal.valid_signals():
            cause = f"was ended by signal {-code} ({signal.strsignal(-code)})"
        if code == -signal.SIGKILL:
            cause += ", as happens when the machine runs out of memory,"
        message, log = f"the worker {cause} during {command}", self._log()
        if uncaught := re.search(r"^\w+Error: .{,200}(?=\n\Z)", log, re.MULTILINE):
            message += f", after {uncaught[0]}"
        return self._closed(TrialError("crash", message, log))

    def _out_of_memory(self, command: str) -> TrialError:
        limit = self.job.memory_limit
        cap = f"the cap is {format_size(limit, binary=True)}" if limit else "no cap was set"
        return TrialError("out-of-memory", f"out of memory during {command}; {cap}", self._log())

    def _closed(self, error: TrialError) -> TrialError:
        self.close()
        return error

    def _log(self) -> str:
        if not self.job.log.is_file() or self.job.log.is_symlink():
            return ""
        with self.job.log.open("rb") as log:
            log.seek(max(0, self.job.log.stat().st_size - LOG_TAIL))
            return log.read().decode(errors="replace")


def remove_orphaned_jobs() -> None:
    for folder in cache_folder("jobs").iterdir():
        if is_gone(folder.name.rpartition(".")[0]):
            end_processes(folder.name)
            shutil.rmtree(folder, ignore_errors=True)


def _furnish(folder: Path, sources: dict[str, bytes]) -> None:
    """The code travels with the job, so editing an adapter rebuilds no environment."""
    code = folder / "code"
    shutil.copytree(WORKER_SOURCE, code / "annmark_worker")
    shutil.copy(threadpoolctl.__file__, code)
    for name, source in sources.items():
        path = code / "annmark_algorithm" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source)
    (folder / "input").mkdir()
    (folder / "work").mkdir()
