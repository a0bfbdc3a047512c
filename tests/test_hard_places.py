"""Full disks, closed folders, odd paths, neighbours and kills."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from making import clustered, small_dataset, write_algorithm

import annmark
from annmark.files import DRAFT, atomic, cache_folder, refuse_full_disk
from annmark.owners import this_owner

RUN = "run --dataset small.hdf5 --algorithm own --catalog catalog --local --mode serial --rounds 1"


@pytest.fixture
def place(tmp_path):
    folder = tmp_path / "Zoë's café [1], 100% 数据"
    (folder / "cache").mkdir(parents=True)
    (folder / "cache" / "environments").symlink_to(cache_folder("environments"))
    write_algorithm(folder / "catalog", "own")
    small_dataset(folder, 2000, 20)
    np.save(folder / "base.npy", clustered(2000))
    return folder


@pytest.fixture(scope="module")
def ordinary():
    """The words that run a command as a user whom permissions bind."""
    if os.getuid():
        return []
    words = ["unshare", "--user", "--map-user=4321", "--map-group=4321"]
    if not shutil.which("unshare") or subprocess.run([*words, "true"]).returncode:
        pytest.skip("root cannot become another user here")
    return words


def start(place, words, before=(), **options):
    """As cron does: with no terminal, no input and no locale."""
    return subprocess.Popen(
        [*before, sys.executable, "-m", "annmark", *words.split()],
        cwd=place,
        env=os.environ | {"ANNMARK_CACHE": str(place / "cache"), "LC_ALL": "C", "TERM": ""},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        text=True,
        **options,
    )


def finish(process, code):
    said, _ = process.communicate(timeout=300)
    assert process.returncode == code, said
    assert "Traceback" not in said and "\x1b" not in said
    return said


def assert_is_tidy(place):
    assert not [*place.rglob(f"{DRAFT}*"), *place.glob("cache/jobs/*")]


def test_two_ordinary_runs_share_an_odd_folder(place, ordinary):
    for process in [start(place, RUN, ordinary) for _ in range(2)]:
        finish(process, 0)
    (found,) = annmark.read_results(place / "results")
    assert [point.recall.value for point in found.points] == [1]
    assert_is_tidy(place)


@pytest.mark.parametrize(
    ("closed", "remedy"), [("cache", "set ANNMARK_CACHE"), ("results", "choose another folder")]
)
def test_a_read_only_folder_is_named_before_any_build(place, ordinary, closed, remedy):
    (place / closed).mkdir(exist_ok=True)
    (place / closed).chmod(0o555)
    said = finish(start(place, RUN, ordinary), 2)
    assert f"{closed}/" in said and "Permission denied" in said and remedy in said
    assert "Building" not in said


@pytest.mark.parametrize(
    "words",
    ["import base.npy --metric ip --hold-out 5 --output small.hdf5", RUN],
    ids=["import", "run"],
)
def test_a_write_that_finds_no_room_loses_nothing(place, words):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    before = (place / "small.hdf5").read_bytes()
    said = finish(start(place, words, preexec_fn=little_room), 2)
    assert "cannot write" in said and "Make room" in said
    assert (place / "small.hdf5").read_bytes() == before
    assert_is_tidy(place)


def test_what_a_library_wrote_to_a_full_disk_is_not_trusted(tmp_path, monkeypatch):
    refuse_full_disk(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**9, free=0))
    with pytest.raises(annmark.InputError, match="No space left"):
        refuse_full_disk(tmp_path)


def test_only_the_drafts_of_dead_processes_are_removed(tmp_path):
    host, pid, _ = this_owner().rsplit("_", 2)
    owners = [this_owner(), f"not-{host}_{pid}_0", f"{host}_{pid}_0"]
    drafts = [tmp_path / f"{DRAFT}{owner}~0.json" for owner in owners]
    for draft in drafts:
        draft.touch()
    with atomic(tmp_path / "new") as draft:
        draft.touch()
    assert [draft.exists() for draft in drafts] == [True, True, False]


def test_kills_at_random_moments_leave_no_trace():
    script = Path(__file__).parents[1] / "benchmarks" / "kills.py"
    done = subprocess.run([sys.executable, script, "--kills", "4"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(": ok") == 4
