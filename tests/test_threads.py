"""What annmark does on several threads must survive a switch at the worst moment."""

import ast
import gc
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from annmark.catalog.parameters import evaluate
from annmark.data.delimited import read_delimited
from annmark.store.arrays import read_arrays


@pytest.fixture
def switching():
    """Let other threads run in the middle of each parse, as a finaliser can by chance."""

    def give_way(*_):
        if sys._getframe().f_back.f_code is ast.parse.__code__:
            time.sleep(1e-4)

    thresholds = gc.get_threshold()
    gc.callbacks.append(give_way)
    gc.set_threshold(1, 10**6, 10**6)
    yield
    gc.set_threshold(*thresholds)
    gc.callbacks.remove(give_way)


def test_formulas_and_answers_are_read_side_by_side(tmp_path, switching):
    np.savez(tmp_path / "answers.npz", ids=np.arange(3))

    def read(k):
        return evaluate("= max(k, 8)", {"k": k}), read_arrays(tmp_path / "answers.npz")["ids"].sum()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, range(40))) == [(max(k, 8), 3) for k in range(40)]


def test_columns_of_python_lists_are_read_side_by_side(tmp_path, switching):
    path = tmp_path / "attributes.csv"
    path.write_text("tags,authors\n" + "\"['a', None]\",\"[None, 'b']\"\n" * 50)
    assert read_delimited(path).to_pylist() == [{"tags": ["a", None], "authors": [None, "b"]}] * 50
