import io
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annmark.data.binary import SUFFIXES, read_binary
from annmark.model import InputError

TYPES = {
    **dict.fromkeys([".npy", ".fvecs", ".fbin"], "<f4"),
    **dict.fromkeys([".ivecs", ".ibin"], "<i4"),
    **dict.fromkeys([".bvecs", ".u8bin"], "u1"),
    ".i8bin": "i1",
    ".f16bin": "<f2",
}
suffixes, sizes = st.sampled_from(SUFFIXES), st.integers(1, 9)


def table(suffix, rows, columns):
    return np.arange(rows * columns).reshape(rows, columns).astype(TYPES[suffix])


def encoded(suffix, array, header="<II"):
    if suffix == ".npy":
        np.save(buffer := io.BytesIO(), array)
        return buffer.getvalue()
    if suffix.endswith("vecs"):
        return b"".join(struct.pack("<i", len(row)) + row.tobytes() for row in array)
    return struct.pack(header, *array.shape) + array.tobytes()


@pytest.fixture
def read(tmp_path):
    def call(suffix, content):
        path = tmp_path / f"data{suffix}"
        path.unlink(missing_ok=True)  # an earlier example may still map it
        path.write_bytes(content)
        return read_binary(path)

    return call


@given(suffixes, sizes, sizes, st.sampled_from(["<II", "<QQ"]))
def test_every_format_is_mapped_as_written(read, suffix, rows, columns, header):
    array = table(suffix, rows, columns)
    found = read(suffix.upper(), encoded(suffix, array, header))
    np.testing.assert_array_equal(found, array, strict=True)
    assert isinstance(found, np.memmap) and not found.flags.writeable


def test_ibin_with_distances_gives_the_ids(read):
    ids = table(".ibin", 5, 3)
    content = encoded(".ibin", ids) + np.ones((5, 3), "<f4").tobytes()
    np.testing.assert_array_equal(read(".ibin", content), ids, strict=True)


def test_npy_in_column_order_and_big_endian(read):
    array = np.asfortranarray(table(".npy", 5, 3).astype(">f8"))
    np.testing.assert_array_equal(read(".npy", encoded(".npy", array)), array)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cut_file_names_the_row(read, suffix):
    with pytest.raises(InputError, match=rf"data{suffix}: .*ends in row 6 .*again"):
        read(suffix, encoded(suffix, table(suffix, 7, 4))[:-1])


@pytest.mark.parametrize(
    ("suffix", "content", "words"),
    [
        (".ivecs", struct.pack("<9i", 2, 0, 0, 1, 0, 3, 0, 0, 0), "row 1 .* claims 1 values"),
        (".fvecs", struct.pack("<2i", -1, 0), "row 0 .* claims -1"),
        (".fbin", struct.pack("<3I", 2**32 - 1, 2**32 - 1, 0), "ends in row 0"),
        (".u8bin", struct.pack("<2I", 1, 2) + bytes(4), "2 bytes follow row 0"),
        (".fbin", struct.pack("<2I", 0, 4), "no rows"),
        (".npy", b"", "no rows"),
        (".npy", encoded(".npy", np.zeros((0, 4))), "no rows"),
        (".npy", encoded(".npy", np.zeros((1, 4))) * 2, "bytes follow row 0"),
        (".npy", encoded(".npy", np.array([[1], [1, 2]], object)), "not rows of numbers"),
        (".npy", b"1,2,3\n4,5,6\n", "header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(read, suffix, content, words):
    with pytest.raises(InputError, match=words):
        read(suffix, content)


@settings(max_examples=500)
@given(suffixes, sizes, sizes, st.integers(0, 140), st.integers(0, 9), st.binary(max_size=9))
def test_damage_is_refused_or_read_within_the_file(read, suffix, rows, columns, at, cut, patch):
    content = bytearray(encoded(suffix, table(suffix, rows, columns)))
    at %= len(content)
    content[at : at + cut] = patch
    try:
        found = read(suffix, content)
    except InputError as error:
        assert f"data{suffix}" in str(error)
    else:
        assert 0 < len(found.tobytes()) < len(content)
