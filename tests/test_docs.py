"""The manual's commands parse and run, and what it names exists."""

import json
import pkgutil
import re
import shlex
import shutil
from datetime import datetime, timedelta
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import ROOT
from making import brief_sweep, clustered
from typer.main import get_command
from typer.testing import CliRunner

import annmark
from annmark.cli import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = get_command(app).commands
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
ROWS, QUERIES = 500, 40

# These only parse: they need a download, an installation, a server, or minutes.
# test_contract.py runs `check` on the manual's adapters.
NEEDS_MORE = re.compile(
    r"^install|^check|glove-|fashion-|sift|--scheduler|==|scann|diskann|pgvector|--ndcg-within"
)
QUICK = {
    "run": "--rounds 1 --queries 20 --mode serial --budget 1s",
    "tune": "--queries 40",
    "compare": "--builds 2 --rounds 3 --queries 20 --level 0.9",
    "verify": "--builds 1",
    "shards": "--queries 20",
    "churn": "--steps 2 --queries 20",
}
QUICK_IN_PYTHON = {
    "Sweep": {"rounds": 1, "queries": 20, "modes": ("serial",), "budget": "1s"},
    "tune": {"algorithms": ["exact"], "queries": 40},
    "compare": {"builds": 2, "rounds": 3, "queries": 20},
}
MAY_MISS_A_TARGET = ("tune", "compare", "audit")


def pages_where(condition=lambda page: True):
    chosen = filter(condition, PAGES)
    return pytest.mark.parametrize("page", list(chosen), ids=lambda page: page.name)


def blocks(page):
    return FENCE.findall(page.read_text())


def prose(page):
    return FENCE.sub("", page.read_text())


def spans(page):
    return re.findall(r"`([^`]+)`", prose(page))


def calls(language, block):
    """The words after `annmark` in each line of a shell block."""
    lines = block.replace("\\\n", " ").splitlines() if language in ("sh", "cron") else []
    for words in (shlex.split(line, comments=True) for line in lines):
        if "annmark" in words[:-1]:
            after = words[words.index("annmark") + 1 :]
            yield list(takewhile(lambda word: word not in (">", "|", "||", "&&"), after))


def flags(*commands):
    options = [option for command in commands for option in command.params]
    return {"--help", *(flag for one in options for flag in one.opts + one.secondary_opts)}


@pages_where()
def test_commands_parse(page):
    for name, *words in (call for block in blocks(page) for call in calls(*block)):
        COMMANDS[name].make_context(name, words)
    # In running text a command may be cut short, and a flag may stand alone.
    scripts = " ".join(script.read_text() for script in (ROOT / "benchmarks").glob("*.py"))
    for span in spans(page):
        first, *rest = span.removeprefix("annmark ").split()
        named = set(re.findall(r"(?<!\S)(?:--[\w-]+|-[a-zA-Z]\b)", span))
        if first.startswith("-"):
            assert named <= flags(*COMMANDS.values()) | set(re.findall(r'"(--.+?)"', scripts)), span
        elif span.startswith("annmark ") or (first in COMMANDS and rest):
            assert named <= flags(COMMANDS[first]), span


@pages_where()
def test_python_names_and_files_exist(page):
    text = page.read_text()
    names = re.findall(r"(?<![\w/.-])annmark(?:\.[A-Za-z_]\w*)+", text)
    for module, imported in re.findall(r"^from (annmark\S*) import (.+)$", text, re.MULTILINE):
        names += [f"{module}:{name}" for name in imported.split(", ")]
    for name in names:
        pkgutil.resolve_name(name)
    for path in re.findall(r"(?<![\w/-])(?:benchmarks|install|configs|tests)/[\w/-]+\.\w+", text):
        assert (ROOT / path).exists(), path


@pages_where()
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.+)$", prose(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """A folder with a small file under each name that the manual uses."""
    folder = tmp_path_factory.mktemp("examples")
    base, queries = clustered(ROWS), clustered(QUERIES, seed=1)
    nearest = np.argsort(((queries[:, None] - base) ** 2).sum(axis=2))[:, :10]
    dates = [datetime(2020, 1, 1) + timedelta(days=3 * row) for row in range(ROWS)]
    documents = [
        {"id": f"d{row}", "date": date, "year": date.year, "tenant": "ab"[row % 2]}
        for row, date in enumerate(dates)
    ]
    questions = [{"id": f"q{row}", "tenant": "ab"[row % 2]} for row in range(QUERIES)]
    log = [
        {"vector": query.tolist(), "ids": [f"d{row}" for row in rows], "time": "2025-01-31T09:30Z"}
        for query, rows in zip(queries, nearest, strict=True)
    ]
    for name, vectors, rows in (("corpus", base, documents), ("queries", queries, questions)):
        np.save(folder / f"{name}.npy", vectors)
        table = pa.Table.from_pylist(rows).append_column("vector", [vectors.tolist()])
        pq.write_table(table, folder / f"{name}.parquet")
        header = np.array(vectors.shape, "<u4").tobytes()
        (folder / f"{name}.fbin").write_bytes(header + vectors.tobytes())
    np.save(folder / "answers.npy", nearest)
    annmark.import_dataset(
        folder / "corpus.parquet", folder / "corpus.hdf5", "l2", hold_out=QUERIES
    )
    annmark.run(brief_sweep(folder / "corpus.hdf5", ["exact"]), folder / "results")

    judged = [(query, row) for query, rows in enumerate(nearest) for row in rows]
    sweep = "{datasets: [corpus.hdf5], algorithms: [exact]}"
    texts = {
        "corpus.jsonl": [json.dumps(row, default=str) for row in documents],
        "queries.jsonl": map(json.dumps, questions),
        "log.jsonl": map(json.dumps, log),
        "qrels.trec": [f"q{query} 0 d{row} 1" for query, row in judged[::3]],
        "run.trec": [f"q{query} Q0 d{row} 0 {-n} mine" for n, (query, row) in enumerate(judged)],
        "predicates.txt": ["tenant = query.tenant"] * QUERIES,
        **dict.fromkeys(("sweep.yml", "before.yml", "after.yml"), (sweep,)),
        "vendor.yml": [
            "{statement: It is exact., source: {by: The test, where: Here}, dataset: corpus.hdf5,",
            "k: 10, recall_definition: annmark, assertions: [{of: exact, recall: 0.5}]}",
        ],
    }
    for name, lines in texts.items():
        (folder / name).write_text("\n".join(lines))
    return folder


def run_shrunk(name, *words):
    quick = QUICK.get(name, "").split()
    if name in ("run", "tune") and "--algorithm" not in words:
        quick += ["--algorithm", "exact"]
    done = CliRunner().invoke(app, [name, *words, *quick], catch_exceptions=False)
    assert done.exit_code <= (name in MAY_MISS_A_TARGET), (name, words, done.output)
    assert "Failed:" not in done.output


def runnable(language, block):
    return [words for words in calls(language, block) if not NEEDS_MORE.search(" ".join(words))]


def has_examples(page):
    found = any(block[0] == "python" or runnable(*block) for block in blocks(page))
    return found and page.name != "performance.md"


@pages_where(has_examples)
def test_examples_run_in_order(page, examples, tmp_path, monkeypatch):
    shutil.copytree(examples, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")  # so `auto` takes environments
    for name, quick in QUICK_IN_PYTHON.items():
        monkeypatch.setattr(annmark, name, partial(getattr(annmark, name), **quick))
    for language, block in blocks(page):
        if named := re.match(r"# (\S+\.\w+)\n", block):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(block)
        elif language == "python":
            exec(block, {"annmark": annmark})
        for words in runnable(language, block):
            run_shrunk(*words)
