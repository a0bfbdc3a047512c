"""Every download here comes from this file's own server on the loopback address."""

import hashlib
import os
import shutil
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import yaml
from scipy.spatial.distance import cdist

from annmark.catalog.datasets import manifest_paths, read_manifests
from annmark.catalog.folders import Catalog
from annmark.data.opening import open_dataset
from annmark.measure.workloads import make_workload
from annmark.model import InputError
from annmark.studies.inventory import dataset_inventory

BASE, QUERIES = np.split(np.random.default_rng(0).normal(size=(1020, 8)).astype("f4"), [1000])
SLICE_BYTES = 8 + BASE[:100].nbytes


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.rpartition("/")[2]
        server.asked.append((self.path, self.headers["Range"]))
        if server.refusal or name not in server.files:
            self.send_error(server.refusal or 404)
            return
        body = whole = server.files[name]
        if server.ranges and self.headers["Range"]:
            first, last = self.headers["Range"].removeprefix("bytes=").split("-")
            first, last = int(first), min(int(last or len(whole)), len(whole) - 1)
            if first > last:
                self.send_error(416)
                return
            body = whole[first : last + 1]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(whole)}")
        else:
            self.send_response(200)
        if server.etags:
            self.send_header("ETag", f'"{hashlib.sha256(whole).hexdigest()}"')
        if server.lengths:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.cut])

    def log_message(self, *_):
        pass


def binary(array):
    return np.array(array.shape, "<u4").tobytes() + array.tobytes()


def true_ids(rows):
    return cdist(QUERIES, BASE[:rows]).argsort(axis=1)[:, :10].astype("<i4")


def hdf5(path, base):
    with h5py.File(path, "w") as file:
        file.attrs["distance"] = "euclidean"
        file["train"], file["test"], file["neighbors"] = base, QUERIES, true_ids(1000)
    return path.read_bytes()


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(asked=[], refusal=None, cut=None, ranges=True, etags=True, lengths=True)
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.files = {
            "whole.hdf5": hdf5(tmp_path / "source.hdf5", BASE),
            "base.fbin": binary(BASE),
            "queries.fbin": binary(QUERIES),
            "gt-100": binary(true_ids(100)) + bytes(true_ids(100).nbytes),
        }
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("ANNMARK_MIRROR", server.url)
        monkeypatch.setenv("ANNMARK_CACHE", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(tmp_path, server):
    """Open a set of a manifest whose URLs name the server."""
    files = {"base": f"{server.url}/base.fbin", "queries": f"{server.url}/queries.fbin"}
    sets = {
        "whole": {"rows": 1000, "file": server.url + "/{name}.hdf5"},
        "slice": {"rows": 100, "truth": f"{server.url}/gt-100", **files},
        "longer": {"rows": 500, **files},
    }

    def call(name, metric=None, **changes):
        sets[name].update(changes)
        shared = {"description": "", "terms": "", "metric": "L2", "dimension": 8}
        (tmp_path / "datasets").mkdir(exist_ok=True)
        (tmp_path / "datasets/toy.yml").write_text(yaml.safe_dump(shared | {"sets": sets}))
        return open_dataset(name, metric, Catalog([tmp_path]))

    return call


@pytest.fixture
def cache(tmp_path):
    (tmp_path / "cache/datasets/toy").mkdir(parents=True)
    return tmp_path / "cache/datasets"


def test_a_file_is_downloaded_once_from_its_own_url(server, fetch, monkeypatch):
    monkeypatch.delenv("ANNMARK_MIRROR")
    for _ in range(2):
        np.testing.assert_array_equal(fetch("whole").base, BASE)
    assert server.asked == [("/whole.hdf5", None)]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_slice_takes_only_its_bytes(server, fetch, cache, ranges):
    server.ranges = ranges
    dataset = fetch("slice")
    np.testing.assert_array_equal(dataset.base, BASE[:100])
    np.testing.assert_array_equal(make_workload(dataset, 10).truth.ids[:, :10], true_ids(100))
    assert server.asked[0] == ("/toy/base.fbin", f"bytes=0-{SLICE_BYTES - 1}")
    assert (cache / "toy/base.fbin.crop_nb_100").stat().st_size == SLICE_BYTES


def test_a_longer_slice_serves_a_shorter_but_not_the_reverse(server, fetch):
    fetch("longer")
    del server.files["base.fbin"]
    np.testing.assert_array_equal(fetch("slice").base, BASE[:100])
    with pytest.raises(InputError, match="404"):
        fetch("longer", rows=501)


def test_the_truth_of_another_slice_is_refused(server, fetch):
    server.files["gt-100"] = binary(true_ids(1000))
    with pytest.raises(InputError, match="larger base"):
        make_workload(fetch("slice"), 10)


@pytest.mark.parametrize("name", ["whole", "slice"])
@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_transfer_resumes(server, fetch, cache, name, ranges):
    server.cut, server.ranges = 2000, ranges
    with pytest.raises(InputError, match=r"cut off after 2,000 .* resume"):
        fetch(name)
    assert {path.suffix for path in cache.rglob("[!.]*.*")} == {".part", ".origin"}
    server.cut = None
    base = fetch(name).base
    np.testing.assert_array_equal(base, BASE[: len(base)])
    assert server.asked[1][1].startswith("bytes=1999-")


@pytest.mark.parametrize("etags", [True, False])
def test_two_versions_are_never_joined(server, fetch, etags):
    server.cut, server.etags = 2000, etags
    with pytest.raises(InputError, match="cut off"):
        fetch("slice")
    server.cut, server.files["base.fbin"] = None, binary(BASE + 1)
    np.testing.assert_array_equal(fetch("slice").base, BASE[:100] + 1)


def test_a_file_that_shrank_is_fetched_anew(server, fetch):
    whole = server.files["whole.hdf5"]
    server.cut, server.files["whole.hdf5"] = 2 * len(whole), 3 * whole
    with pytest.raises(InputError, match="cut off"):
        fetch("whole")
    server.files["whole.hdf5"] = whole
    np.testing.assert_array_equal(fetch("whole").base, BASE)


@pytest.mark.parametrize(
    ("faults", "changes", "words"),
    [
        ({"refusal": 403}, {}, "403"),
        ({"cut": 9000, "lengths": False}, {}, "not a whole HDF5"),
        ({"files": {"whole.hdf5": b"<html>Sign in</html>"}}, {}, "not a whole HDF5"),
        ({}, {"rows": 999}, r"shape \(1000, 8\)"),
        ({}, {"sha256": {"file": "a" * 64}}, "SHA-256"),
    ],
)
def test_a_failure_lands_nothing_and_says_how_to_supply_the_file(
    server, fetch, cache, faults, changes, words
):
    vars(server).update(faults)
    with pytest.raises(InputError, match=f"{words}.*yourself as {cache}/whole.hdf5.*MIRROR"):
        fetch("whole", **changes)
    assert not (cache / "whole.hdf5").exists()


@pytest.mark.parametrize(
    ("base", "words"), [(BASE[:99], "only 3,176 bytes"), (BASE.reshape(-1, 4), "2,000 x 4")]
)
def test_a_slice_of_the_wrong_file_is_refused(server, fetch, base, words):
    server.files["base.fbin"] = binary(base)
    with pytest.raises(InputError, match=words):
        fetch("slice")


def test_files_put_in_by_hand_are_used_and_checked(server, fetch, cache):
    for name, content in server.files.items():
        (cache / ("" if name == "whole.hdf5" else "toy") / name).write_bytes(content)
    checksum = hashlib.sha256(binary(BASE)[:SLICE_BYTES]).hexdigest()
    np.testing.assert_array_equal(fetch("slice", sha256={"base": checksum}).base, BASE[:100])
    np.testing.assert_array_equal(fetch("whole").base, BASE)
    with pytest.raises(InputError, match="SHA-256"):
        fetch("whole", sha256={"file": checksum})
    assert not server.asked


def test_too_little_disk_is_refused_before_writing(fetch, cache, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match=r"1 KB free.*ANNMARK_CACHE"):
        fetch("whole")
    assert not any(path.stat().st_size for path in cache.glob("whole*"))


def test_two_callers_share_one_download(server, fetch, cache, tmp_path):
    fetch("slice")
    server.asked.clear()
    with ThreadPoolExecutor() as pool:
        found = list(pool.map(lambda _: open_dataset("whole", None, Catalog([tmp_path])), range(4)))
    assert len(server.asked) == len({dataset.corpus.digest for dataset in found}) == 1


def test_a_proxy_is_honoured(server, fetch, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    fetch("whole")
    assert server.asked == [(f"{server.url}/whole.hdf5", None)]  # as only a proxy is asked


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_private_authority_is_trusted_only_when_named(server, fetch, tmp_path, monkeypatch):
    command = (
        "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out ca.pem -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    monkeypatch.setenv("ANNMARK_MIRROR", server.url.replace("http", "https"))
    with pytest.raises(InputError, match="CERTIFICATE_VERIFY_FAILED"):
        fetch("whole")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    np.testing.assert_array_equal(fetch("whole").base, BASE)


def test_mistakes_are_refused_before_any_request(server, fetch):
    with pytest.raises(InputError, match="leave out --metric"):
        fetch("whole", "cosine")
    with pytest.raises(InputError, match=r"two URLs end in base\.fbin"):
        fetch("slice", base=f"{server.url}/other/base.fbin")
    with pytest.raises(InputError, match=r"toy\.yml: slice: give either"):
        fetch("slice", queries=None)
    assert not server.asked


def test_the_bundled_sets_match_their_names_and_ask_the_mirror(server):
    paths = manifest_paths(Catalog())
    for name, path in paths.items():
        numbers = [int(word) for word in name.split("-") if word.isdigit()]
        assert numbers in ([], [read_manifests(path)[name].dimension])
    for name in ("sift-128-euclidean", "bigann-10M"):
        with pytest.raises(InputError, match="404"):
            open_dataset(name)
    assert server.asked == [
        ("/sift-128-euclidean.hdf5", None),
        ("/bigann/base.1B.u8bin", "bytes=0-1280000007"),
    ]


def test_the_inventory_gives_size_and_terms():
    found = {entry["name"]: entry for entry in dataset_inventory(Catalog())}
    assert (found["bigann-1B"]["vector_bytes"], found["bigann-1B"]["terms"]) == (128e9, "CC0")
