import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from annmark import InputError
from annmark.model import Heat
from annmark.store import shelf
from annmark.store.records import Store

KILLED_WRITER = """
import os, sys
from annmark.model import Heat
from annmark.store.records import Store

lives = iter(range(int(sys.argv[2])))
os.fsync = lambda _: next(lives, None) is None and os.kill(os.getpid(), 9)
Store(sys.argv[1]).add(Heat, {"ids": [1]}, purpose="own", timings=())
"""


def add(folder):
    return Store(folder).add(Heat, {"ids": np.arange(5)}, purpose="own", timings=())


def test_records_come_back_in_order_with_their_arrays(tmp_path):
    heats = [add(tmp_path) for _ in range(5)]
    assert Store(tmp_path).all(Heat) == heats
    assert Store(tmp_path).arrays(heats[0])["ids"].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("finished_files", [0, 1])
def test_a_killed_write_is_never_visible(tmp_path, finished_files):
    done = subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path, str(finished_files)])
    assert done.returncode == -signal.SIGKILL
    assert len(list(tmp_path.glob("records/heats/*"))) == finished_files + 1
    assert not Store(tmp_path).all(Heat)


@pytest.mark.parametrize("content", [b"", b'{"format": 1, "rec', b"\xff\0", b"[]"])
def test_a_damaged_record_is_named_and_ignored(tmp_path, caplog, content):
    whole = add(tmp_path)
    (tmp_path / "records/heats/torn.json").write_bytes(content)
    assert Store(tmp_path).all(Heat) == [whole]
    assert "torn.json" in caplog.text


def test_a_newer_format_is_refused(tmp_path):
    add(tmp_path)
    (tmp_path / "records/heats/new.json").write_text('{"format": 99, "record": {}}')
    with pytest.raises(InputError, match=r"new\.json has format 99.*Upgrade"):
        Store(tmp_path)


def test_the_shelf_drops_the_least_recently_used(tmp_path, monkeypatch):
    monkeypatch.setenv("ANNMARK_CACHE", str(tmp_path))
    monkeypatch.setenv("ANNMARK_CACHE_LIMIT", "250")

    def put(name):
        (tmp_path / name).mkdir()
        (tmp_path / name / "index").write_bytes(bytes(100))
        return shelf.put(name, tmp_path / name)

    os.utime(put("used"), (1, 1))
    os.utime(put("idle"), (2, 2))
    shelf.find("used")
    put("new")
    assert [name for name in ("used", "idle", "new") if shelf.find(name)] == ["used", "new"]
