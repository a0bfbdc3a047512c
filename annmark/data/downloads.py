"""Fetch a file, or its first bytes, so that it appears whole and checked or not at all."""

import logging
import os
import re
import shutil
from collections.abc import Callable
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, build_opener

from filelock import FileLock, Timeout
from humanfriendly import format_size
from tqdm import tqdm

from annmark.digest import digest
from annmark.model import InputError

CHUNK_BYTES = 1 << 20
PATIENCE_SECONDS = 60
USER_AGENT = "Mozilla/5.0 (compatible; annmark)"  # ann-benchmarks.com turns urllib's away
log = logging.getLogger(__name__)


def download(
    url: str, target: Path, check: Callable[[Path], object], length: int | None = None
) -> None:
    """Make `target` from the first `length` bytes, or all. `check` may raise InputError."""
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info(f"Waiting for another process that downloads {target.name}")
        lock.acquire()
    try:
        if not target.exists():
            _Download(url, target, length).land(check)
    finally:
        lock.release()


class _Download:
    def __init__(self, url: str, target: Path, length: int | None) -> None:
        self.url, self.target, self.length = url, target, length
        self.part = target.with_name(f"{target.name}.part")
        self.origin = target.with_name(f"{target.name}.origin")  # the version that `part` is of

    def land(self, check: Callable[[Path], object]) -> None:
        log.info(f"Downloading {self.url}")
        try:
            self._transfer()
        except (OSError, HTTPException, ValueError) as error:
            kept = " What arrived is kept: run again to resume." if self._resume_at() else ""
            raise self._failure(f"{error}.{kept}") from error
        self.origin.unlink(missing_ok=True)
        try:
            check(self.part)
        except InputError as error:
            raise self._failure(f"it is not the expected file. {error}.") from error
        self.part.replace(self.target)

    def _transfer(self) -> None:
        start = self._resume_at()
        response = self._continuation(start) if start else None
        if response is None:
            start, response = 0, self._request(0)
        with response:
            first, total = _extent(response)
            if first not in (0, start):
                raise HTTPException(f"the server answered from byte {first:,}, not {start:,}")
            if self.length and total is not None and total < self.length:
                raise HTTPException(f"it has only {total:,} bytes of the {self.length:,} needed")
            self._receive(response, first, self.length or total)

    def _resume_at(self) -> int:
        """One byte is fetched again, so that there is something to ask for even at the end."""
        is_resumable = self.origin.exists() and self.part.exists()
        return max(0, self.part.stat().st_size - 1) if is_resumable else 0

    def _continuation(self, start: int) -> HTTPResponse | None:
        """The rest of the file, unless it has changed. Not every server obeys If-Range."""
        try:
            response = self._request(start)
        except HTTPError as error:
            if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return None
            raise
        if self._version(response) == self.origin.read_text():
            return response
        response.close()
        log.info("The remote file has changed; starting again")
        return None

    def _request(self, start: int) -> HTTPResponse:
        headers = {"User-Agent": USER_AGENT}
        if start or self.length:
            headers["Range"] = f"bytes={start}-{self.length - 1 if self.length else ''}"
        return build_opener().open(Request(self.url, headers=headers), timeout=PATIENCE_SECONDS)

    def _version(self, response: HTTPResponse) -> str | None:
        marks = [response.headers["ETag"], response.headers["Last-Modified"]]
        return digest(self.url, marks, _extent(response)[1]) if any(marks) else None

    def _receive(self, response: HTTPResponse, start: int, end: int | None) -> None:
        with self.part.open("ab") as file:
            free = shutil.disk_usage(self.part).free + file.tell()
            if end and end > free:
                raise InputError(
                    f"{self.target} needs {format_size(end)}, and its disk has "
                    f"{format_size(free)} free; make room, or set ANNMARK_CACHE to a larger disk"
                )
            file.truncate(start)
            self.origin.unlink(missing_ok=True)
            if version := self._version(response):
                self.origin.write_text(version)
            held = start
            with tqdm(total=end, initial=held, unit="B", unit_scale=True, disable=None) as bar:
                while chunk := response.read(min(CHUNK_BYTES, end - held) if end else CHUNK_BYTES):
                    held += file.write(chunk)
                    bar.update(len(chunk))
            file.flush()
            os.fsync(file.fileno())
        if end and held < end:
            raise HTTPException(f"the transfer was cut off after {held:,} of {end:,} bytes")

    def _failure(self, problem: str) -> InputError:
        what = f"its first {self.length:,} bytes" if self.length else "it"
        return InputError(
            f"Cannot download {self.url}: {problem} You can also save {what} yourself as "
            f"{self.target}, or set ANNMARK_MIRROR to a server that has it"
        )


def _extent(response: HTTPResponse) -> tuple[int, int | None]:
    """Where the body starts in the remote file, and the size of that file if it is told."""
    if response.status != HTTPStatus.PARTIAL_CONTENT:
        size = response.headers["Content-Length"]
        return 0, int(size) if size else None
    stated = re.fullmatch(r"bytes (\d+)-\d+/(?:(\d+)|\*)", response.headers["Content-Range"] or "")
    if not stated:
        raise HTTPException("the server sent a part of the file without saying which")
    return int(stated[1]), int(stated[2]) if stated[2] else None
