"""Damaged files and garbled workers. test_binary.py does the same for files of vectors."""

import io
import json
import struct
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from making import run_in, small_dataset, write_algorithm

from annmark.data.tags import read_tags
from annmark.isolation.worker import Worker
from annmark.measure.replies import Built, Pass
from annmark.model import InputError, TrialError
from annmark.store.arrays import read_arrays

SPMAT = struct.pack("<7q4i4f", 3, 5, 4, 0, 1, 1, 4, 2, 0, 3, 4, 1, 1, 1, 1)
REPLY = json.dumps({"result": {"seconds": 0.5, "memory": {"peak": 7}}}).encode()
PASS = {"ids": np.arange(1200).reshape(120, 10), "seconds": np.array(0.5), "surplus": np.array(0)}


def npz(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


@st.composite
def damaged(draw, content):
    """Mostly near the ends, where the headers are."""
    at = draw(st.integers(-400, 200)) % len(content)
    patch = draw(st.binary(max_size=4) | st.sampled_from([b"0", b"9", b"-", b"\xff" * 8]))
    cut = draw(st.sampled_from([len(patch), len(patch), 0, 1, len(content)]))
    return content[:at] + patch + content[at + cut :]


@settings(max_examples=300)
@given(damaged(SPMAT))
def test_damaged_tags_are_refused_or_valid(tmp_path, content):
    (path := tmp_path / "t.spmat").unlink(missing_ok=True)  # an earlier example may still map it
    path.write_bytes(content)
    try:
        table = read_tags(path)
    except InputError as error:
        assert "t.spmat" in str(error)
    else:
        table.validate(full=True)
        assert table.nbytes < len(content)


@settings(max_examples=500)
@given(damaged(npz(**PASS)))
def test_damaged_arrays_are_never_other_arrays(tmp_path, content):
    (tmp_path / "a.npz").write_bytes(content)
    if found := read_arrays(tmp_path / "a.npz"):
        np.testing.assert_equal(found, PASS)


@pytest.mark.parametrize("shape", [b"(110, 10), }       ", b"(99999999999, 9), }"])
def test_arrays_must_be_as_large_as_their_header_says(tmp_path, shape):
    np.save(buffer := io.BytesIO(), PASS["ids"])
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as file:
        file.writestr("ids.npy", buffer.getvalue().replace(b"(120, 10), }       ", shape))
    assert read_arrays(tmp_path / "a.npz") is None


@pytest.mark.parametrize(
    "change",
    [
        {"ids": PASS["ids"][1:]},
        {"ids": PASS["ids"] + 0.5},
        *({"seconds": np.array(value)} for value in (0.0, -1.0, np.nan, np.inf, "1", [1.0])),
        {"latencies": np.ones(120)},
        {"count": np.array(1)},
    ],
)
def test_an_impossible_pass_is_refused(change):
    assert Pass.of(PASS | {"latencies": np.ones(240)}, 120, 10, 2).qps == 480
    assert Pass.of(PASS | change, 120, 10, 2) is None


def worker_that_says(chunks):
    def nothing(*_):
        pass

    process = SimpleNamespace(
        output=lambda: chunks, ending=lambda: (0, False), send=nothing, watch=nothing, end=nothing
    )
    return Worker(SimpleNamespace(launch=lambda job: process), {}, (), (0,), None)


json_values = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["result", "error"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["result", "status", "message", "seconds"]), inner)
    ),
    max_leaves=5,
)


@settings(max_examples=200)
@given(
    damaged(REPLY) | json_values.map(lambda v: json.dumps(v).encode()) | st.just(b'{"a":' * 99_999),
    st.integers(0, 60),
)
def test_any_reply_is_a_result_or_a_failed_trial(monkeypatch, line, split):
    monkeypatch.setattr("annmark.isolation.worker._furnish", lambda *_: None)
    worker = worker_that_says([line[:split], line[split:] + b"\n"])
    try:
        built = worker.ask("build", 10, Built)
    except TrialError as error:
        assert error.status in ("crash", "error")
    else:
        assert built["seconds"] == json.loads(line.splitlines()[0])["result"]["seconds"] >= 0
    worker.close()


SCRIBBLING = r"""
def configure(self, kind=""):
    import sys
    channel, save = sys._getframe(2).f_locals["replies"], np.savez
    while kind == "endless":
        channel.write("x" * 4096)
    if kind == "noise":
        channel.write("\0 noise\n")

    def savez(path, **arrays):
        np.savez = save
        if kind == "torn":
            path.write_bytes(b"PK\3\4")
        elif kind == "short":
            save(path, **arrays | {"ids": arrays["ids"][1:]})
        elif kind != "stale":
            save(path, **arrays)

    np.savez = savez
"""


def test_a_garbled_worker_is_a_failure_and_never_a_figure(tmp_path):
    saving = "def save(self, folder): np.save(folder / 'v.npy', self.vectors)\n"
    saving += "def load(self, folder, dimension): self.vectors = np.load(folder / 'v.npy')\n"
    write_algorithm(tmp_path / "catalog", "own", SCRIBBLING + saving)
    kinds = ["", "stale", "torn", "short", "noise", "endless"]
    dataset = small_dataset(tmp_path, 100, 20)
    outcome = run_in(tmp_path, dataset, {"own": {"search": {"kind": kinds}}}, timeout=60)
    assert sorted(failure.setting.search["kind"] for failure in outcome.failures) == sorted(
        kinds[1:]
    )
    assert all("garbled" in failure.message for failure in outcome.failures)
    assert [point.recall.value for point in outcome.experiments[0].points] == [1]
