"""TREC's text files: fields with any white space between them, and no header."""

import io
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from annmark.model import InputError

BLOCK_LETTERS = 1 << 19
IDS = {"query", "document"}


def first_fields(path: Path) -> list[str]:
    """Of the first line that is neither empty nor a comment."""
    for _, block in _blocks(path):
        if line := re.search(rb"(?m)^[ \t]*([^#\s].*)", block):
            return [field.decode() for field in line[1].split()]
    raise InputError(f"{path} holds no rows")


def read_fields(path: Path, layout: list[str], wanted: list[str]) -> pa.Table:
    """The wanted fields, and `line`. Whatever follows the layout on a line is ignored.

    Ids are text. So is a field of numbers that holds anything else, for the caller to judge.
    """

    def read(start: tuple[int, bytes]) -> pa.Table:
        before, block = start
        pieces, firsts, widths, lines = _split(block)
        if len(short := np.flatnonzero(widths < len(layout))):
            raise InputError(
                f"{path}, line {before + lines[short[0]]}: {widths[short[0]]} fields where "
                f"`{' '.join(layout)}` are expected; fix or remove it"
            )
        columns = {name: pc.take(pieces, 2 * (firsts + layout.index(name))) for name in wanted}
        for name in columns.keys() - IDS:
            with suppress(pa.ArrowInvalid):
                columns[name] = columns[name].cast(pa.float64())
        return pa.table({**columns, "line": (before + lines).astype(np.uint32)})

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        parts = list(pool.map(read, _blocks(path)))
    if len({part.schema for part in parts}) > 1:
        text = pa.schema([*((name, pa.string()) for name in wanted), ("line", pa.uint32())])
        parts = [part.cast(text) for part in parts]
    return pa.concat_tables(parts)


def _blocks(path: Path) -> Iterator[tuple[int, bytes]]:
    """Whole lines of UTF-8, after the number of lines that came before. Reads .gz too."""
    lines = 0
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig") as file:
            while block := (file.read(BLOCK_LETTERS) + file.readline()).encode():
                yield lines, block
                lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def _split(block: bytes) -> tuple[pa.Array, NDArray, NDArray, NDArray]:
    """Fields and gaps in turn, uncopied; then each line's first field, width and number."""
    text = np.frombuffer(block, np.uint8)
    filled = np.concatenate([[False], text > ord(" "), [False]])
    edges = np.flatnonzero(filled[1:] != filled[:-1]).astype(np.int32)
    pieces = pa.StringArray.from_buffers(
        max(len(edges) - 1, 0), pa.py_buffer(np.append(edges, np.int32(0))), pa.py_buffer(block)
    )
    starts = np.ascontiguousarray(edges[::2])
    breaks = np.searchsorted(starts, np.flatnonzero(text == ord("\n")).astype(np.int32))
    bounds = np.concatenate([[0], breaks, [len(starts)]])
    lines = np.flatnonzero(np.diff(bounds))
    lines = lines[text[starts[bounds[lines]]] != ord("#")]
    return pieces, bounds[lines], np.diff(bounds)[lines], lines + 1
