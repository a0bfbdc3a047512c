"""The report page, in a real browser, and the charts that it shares with image files."""

import csv
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import brief_sweep, run_in, small_dataset, write_algorithm
from playwright.sync_api import expect, sync_playwright

import annmark
from annmark.model import Estimate, Faults, Memory
from annmark.report.charts import Axis, Chart, Dot, Rule, Series
from annmark.report.drawing import draw
from annmark.report.figures import Figures
from annmark.report.outputs import write_outputs, write_report
from annmark.report.page import Highlight, Section, Table, Verbatim, write_page
from annmark.report.plot import Fronts
from annmark.report.sections import printed_sections, report_sections
from annmark.report.selectivity import crossing_charts
from annmark.report.tables import tables

MARKUP = "</script><img src=x onerror=hit=1>{{7*7}}&lt;"
FORMULA = "=1+1<b>&"
COMMANDS = ["annmark run first.yml", "annmark run second.yml"]
GRID = {"faiss-ivf": {"build": {"nlist": 16}, "search": {"nprobe": [1, 2, 16]}}}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Two runs at k=10, of which the second has a failure, and one at k=1."""
    folder = tmp_path_factory.mktemp("swept")
    write_algorithm(folder, FORMULA)
    failing = f"def build(self, vectors): print({MARKUP!r}); raise ValueError('@SUM(1)')"
    write_algorithm(folder, "broken", failing)
    dataset = shutil.move(small_dataset(folder), folder / "+<i>set.hdf5")
    sweeps = [
        brief_sweep(dataset, GRID, modes=["serial", "batch"], target_qps=100),
        brief_sweep(
            dataset, {FORMULA: {"search": {"tag": MARKUP}}, "broken": None}, target_qps=100
        ),
        brief_sweep(dataset, GRID, k=1),
    ]
    for sweep, command in zip(sweeps, [*COMMANDS, ""], strict=True):
        annmark.run(sweep, folder / "results", catalogs=[folder], command=command)
    return folder / "results"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Open a file. It may ask for nothing else, and may log no error, such as a refused load."""
    context, requests, opened, errors = browser.new_context(offline=True), [], [], []
    context.on("request", lambda request: requests.append(request.url))
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", lambda line: line.type == "error" and errors.append(line.text))

    def open_page(path, width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        opened.append(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert (requests, errors) == (opened, [])


@pytest.fixture(scope="module")
def report(results):
    write_report(results, results.parent / "ten.html", k=10)
    return results.parent / "ten.html"


def point_at(figure, marker):
    """Move the mouse to a marker, and give the label that appears."""
    figure.scroll_into_view_if_needed()
    box = marker.bounding_box()
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    figure.page.mouse.move(*centre)
    label = figure.locator(".hovertext")
    expect(label).to_be_visible()
    figure.page.mouse.click(*centre)
    return label


def squeezed(text):
    return "".join(text.split())


def test_the_answer_comes_first_and_the_evidence_follows(visit, report, results):
    page = visit(report)
    assert page.locator("h2").all_inner_texts() == [
        *("The answer", "Speed", "Latency", "Build time and memory"),
        *("Failures", "Provenance", "Reproduce"),
    ]
    (experiment,) = annmark.read_results(results, k=10)
    serial = [point for point in experiment.points if point.mode == "serial"]
    cards = page.locator(".highlights div").all_inner_texts()
    for level, card in zip(experiment.run.goals.levels, cards[:3], strict=True):
        best = max((p for p in serial if p.recall.value >= level - 1e-9), key=lambda p: p.qps)
        assert f"{best.curve}\n{best.qps:,.0f} QPS" in card
    assert "Operating point: 100 QPS" in cards[3]
    assert "recall@10 1.000" in cards[3]
    assert "broken failed" in page.locator(".alert").first.inner_text()
    assert "faiss-cpu" in page.get_by_role("table", name="Software").inner_text()
    assert page.locator("pre").last.inner_text().splitlines() == COMMANDS


def test_a_point_shows_its_configuration_and_a_name_hides_its_curve(visit, report, results):
    (experiment,) = annmark.read_results(results, k=10)
    serial = [point for point in experiment.points if point.mode == "serial"]
    figure = visit(report).locator("figure").first
    figure.scroll_into_view_if_needed()
    markers = figure.locator(".point")
    expect(markers).to_have_count(len(serial))
    leftmost = min(markers.all(), key=lambda marker: marker.bounding_box()["x"])
    label, least = point_at(figure, leftmost), min(serial, key=lambda p: p.recall.value)
    for words in ("nlist=16", "nprobe=1", f"{least.recall.value:.3f}", f"{least.qps:,.0f} QPS"):
        expect(label).to_contain_text(words)
        expect(figure.locator("output")).to_contain_text(words)
    figure.get_by_role("button", name="faiss-ivf").click()
    expect(markers).to_have_count(1)
    assert squeezed(MARKUP) in squeezed(point_at(figure, markers).text_content())


def test_several_experiments_have_an_overview_and_links_and_fit_a_phone(visit, results, tmp_path):
    names = [experiment.name for experiment in write_report(results, tmp_path / "all.html")]
    page = visit(tmp_path / "all.html", width=360)
    assert page.locator("h1").inner_text() == "+<i>set"
    assert page.locator(".scroll").first.evaluate("e => e.scrollWidth == e.clientWidth")
    assert page.locator("h2").all_inner_texts() == ["Overview", *names]
    page.get_by_role("link", name=names[1], exact=True).click()
    expect(page.locator("h2").last).to_be_in_viewport()
    assert "started from Python" in page.locator("section").last.inner_text()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("figure:has(.point)")).to_have_count(page.locator("figure").count())
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_leak_is_an_alert_in_the_overview_and_in_its_experiment(results):
    clean, other = annmark.read_results(results)
    point = other.points[0]
    answers = msgspec.structs.replace(point.answers, faults=Faults(leaked=3))
    leaky = replace(other, points=[replace(point, answers=answers)])
    overview, *own = report_sections([clean, leaky])
    sections = [overview, *(section.parts[0] for section in own)]
    assert [any("LEAK" in alert for alert in s.alerts) for s in sections] == [True, False, True]


def test_a_missed_level_says_how_near_it_was_and_never_rounds_up_to_it(results):
    (experiment,) = annmark.read_results(results, k=1)
    point = replace(experiment.points[0], recall=Estimate(0.9496, 0.9, 0.97))
    (table,) = tables(annmark.summarise(replace(experiment, points=[point])))
    assert table.rows[0][2:] == ["not reached (best 0.9496)", "not reached"]


def test_an_algorithm_that_the_budget_left_out_is_an_alert(results):
    (experiment,) = annmark.read_results(results, k=10)
    assert not annmark.summarise(experiment).alerts  # `broken` was tried
    asked = experiment.run.implementations | {"late": ""}
    run = msgspec.structs.replace(experiment.run, implementations=asked, untried=("late",))
    (alert,) = annmark.summarise(replace(experiment, run=run)).alerts
    assert alert.startswith("Not measured within the budget: late.")


def test_memory_counts_mapped_files_and_starts_at_zero(results):
    (experiment,) = annmark.read_results(results, k=1)
    point = experiment.points[0]
    build = msgspec.structs.replace(point.build, memory=Memory(0, 1_000_000, 40_000_000))
    fronts = Fronts(replace(experiment, points=[replace(point, build=build)]))
    (chart,) = fronts.charts(y="memory", y_scale="linear")
    assert (chart.values("y"), chart.y.from_zero) == ([41], True)
    assert "memory 41.0 MB" in chart.series[0].dots[0].hover


def test_a_line_breaks_where_its_level_is_missed_and_no_chart_is_empty(results):
    (experiment,) = annmark.read_results(results, k=1)

    def band(matching, recall):
        point = replace(experiment.points[0], recall=Estimate(recall, 0, 1))
        facts = SimpleNamespace(selectivity=Estimate(matching, 0, 1))
        return facts, annmark.summarise(replace(experiment, points=[point]))

    charts = crossing_charts([band(0.01, 0.96), band(0.1, 0.91), band(0.5, 0.96)])
    lines = [[[dot.x for dot in series.dots] for series in chart.series] for chart in charts]
    assert lines == [[[1, 10, 50]], [[1], [50]]]


def test_a_note_that_all_experiments_share_is_printed_once(results):
    (experiment,) = annmark.read_results(results, k=1)
    runs = [
        msgspec.structs.replace(experiment.run, caveats={"all": "alike", name: "own"})
        for name in "ab"
    ]
    sections = printed_sections([annmark.summarise(replace(experiment, run=run)) for run in runs])
    assert [section.notes for section in sections[:2]] == [["a: own"], ["b: own"]]
    assert "all: alike" in sections[2].notes


def test_strata_are_named_and_leave_the_operating_point_its_plain_recall(tmp_path):
    mix = {"strata": "difficulty=0,0,0,1", "modes": ["batch"], "target_qps": 1, "levels": [0.1]}
    grid = {"faiss-ivf": {"build": {"nlist": 64}, "search": {"nprobe": 1}}}
    (experiment,) = run_in(tmp_path, small_dataset(tmp_path), grid, **mix).experiments
    summary, plain = annmark.summarise(experiment), f"{experiment.points[0].recall.value:.3f}"
    operating = tables(summary)[-1]
    assert [cell.startswith(plain) for cell in operating.rows[0][1:3]] == [True, False]
    assert "weighted" in operating.header[2]
    assert any("mix: difficulty" in note for note in summary.notes)


def test_a_point_without_labels_is_left_off_their_axis(results):
    (experiment,) = annmark.read_results(results, k=1)
    run = msgspec.structs.replace(experiment.run, ceiling={"ndcg@1": Estimate(1, 1, 1)})
    assert Fronts(replace(experiment, run=run)).charts(y="ndcg@1") == []


def hostile_chart(text):
    series = Series(text, [Dot(0.5, text, f"{text}\n{text}", x_interval=(0.4, 0.7))], "markers")
    return Chart(text, Axis(text), Axis(text), [series], [Rule(text, 0.45, "x")], text)


@pytest.mark.parametrize("text", [MARKUP, '"><a href="x">%{x}</a><!--$\\frac$'])
def test_every_string_of_a_section_stays_text(visit, tmp_path, text):
    section = Section(
        text,
        paragraphs=[text],
        alerts=[text],
        highlights=[Highlight(text, text, text)],
        tables=[Table(text, [text], [[text]])],
        charts=[hostile_chart(text)],
        blocks=[Verbatim(text, text)],
        notes=[text],
        parts=[Section(text)],
    )
    write_page(text, [section], tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    figure = page.locator("figure")
    label = point_at(figure, figure.locator(".point"))
    for shown, times in [
        (label, 2),
        (figure.locator("output"), 2),
        (figure.locator(".ytick"), 1),
        (figure.locator(".shape-label-text"), 1),
    ]:
        assert squeezed(shown.text_content()) == squeezed(text) * times
    assert page.title() == text
    places = "h1, h2, h3, section > p, dt, dd > b, .caption, th, td, small, .axis, summary, pre"
    assert page.locator(places).all_text_contents() == [text] * 16
    assert page.locator("img, main a").count() == 0


def test_the_page_refuses_scripts_and_loads_that_are_not_its_own(browser, report):
    page = browser.new_page(offline=True)
    page.goto(report.as_uri())
    refused = page.evaluate(
        """() => new Promise((done) => {
            const seen = [];
            document.addEventListener("securitypolicyviolation", (event) => {
                if (seen.push(event.effectiveDirective) === 2) done(seen.sort());
            });
            setTimeout(() => done(seen), 5000);
            const script = Object.assign(document.createElement("script"), {text: "1"});
            document.body.append(script, Object.assign(new Image(), {src: "beside.png"}));
        })"""
    )
    assert refused == ["img-src", "script-src-elem"]


def test_images_show_names_as_they_are(tmp_path):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        draw([hostile_chart("_<b>$\\frac$")], tmp_path / "a.svg")
    texts = list(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert texts.count("_<b>$\\frac$") == 7  # two titles, two axes, a tick, a series and a rule


def test_exported_csv_holds_no_formula(results, tmp_path):
    annmark.export(annmark.read_results(results), tmp_path / "all.csv")
    with (tmp_path / "all.csv").open(newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {f"'{FORMULA}", "'+<i>set"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@", "\t", "\r"))]


@pytest.mark.parametrize(("y", "sign"), [("qps", 1), ("p99", -1), ("build", -1)])
def test_a_chart_holds_every_point_once_and_joins_only_the_unbeaten(results, y, sign):
    (experiment,) = annmark.read_results(results, k=1)
    (chart,) = Fronts(experiment).charts(y=y)
    assert sorted(chart.values("x")) == sorted(point.recall.value for point in experiment.points)
    scores = {(dot.x, sign * dot.y) for series in chart.series for dot in series.dots}
    unbeaten = {a for a in scores if not any(b[0] >= a[0] and b[1] >= a[1] for b in scores - {a})}
    (line,) = (series for series in chart.series if series.style == "line")
    assert [(dot.x, sign * dot.y) for dot in line.dots] == sorted(unbeaten)


@given(st.lists(st.tuples(st.floats(), st.text()), min_size=1))
def test_any_values_become_strict_json_with_one_hover_each(pairs):
    figures = Figures()
    dots = [Dot(np.float64(x), name, name, x_interval=(x, x)) for x, name in pairs]
    figures.add(Chart("", Axis(""), Axis(""), [Series("", dots)]))
    data = json.loads(json.dumps(figures.to_json(), allow_nan=False))
    (trace,) = data["figures"][0]["traces"]
    assert trace["x"] == [x if np.isfinite(x) else None for x, _ in pairs]
    assert len(set(trace["y"])) == len({name for _, name in pairs})
    assert len([data["hovers"][number] for number in trace["hovers"]]) == len(pairs)


def test_times_in_any_zone_share_one_axis():
    noon, figures = datetime(2026, 1, 1, 12, tzinfo=UTC), Figures()
    dots = [Dot(noon.astimezone(timezone(timedelta(hours=h))), 1) for h in (0, 9)]
    figures.add(Chart("", Axis(""), Axis(""), [Series("", dots)]))
    assert figures.to_json()["figures"][0]["traces"][0]["x"] == [noon.isoformat()] * 2


def test_report_leaves_results_alone_and_prints_the_summaries(cli, results, tmp_path):
    def state():
        return {path: path.stat().st_mtime_ns for path in [results, *results.rglob("*")]}

    before = state()
    printed = json.loads(cli("report", "--results", results, "--json").stdout)
    assert [experiment["k"] for experiment in printed["experiments"]] == [10, 1]
    assert (tmp_path / printed["output"]).read_text("utf-8").startswith("<!doctype html>")
    record = next(results.rglob("*.json"))
    assert "must end in .html" in cli("report", "--results", results, "-o", record, code=2).stderr
    assert "holds no results" in cli("report", code=2).stderr
    assert state() == before


def test_a_rerun_draws_nothing_and_imports_no_renderer(cli, tmp_path):
    arguments = ["run", "--dataset", small_dataset(tmp_path), "--algorithm", "exact", "--local"]
    arguments += ["--mode", "serial", "--rounds", "3"]
    assert "report.html" in cli(*arguments).stderr
    page = tmp_path / "results" / "report.html"
    written = page.stat().st_mtime_ns
    command = [sys.executable, "-X", "importtime", "-m", "annmark", *arguments]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines()}
    assert "numpy" in imported
    assert not imported & {"matplotlib", "plotly", "jinja2"}
    assert page.stat().st_mtime_ns == written


def test_a_page_older_than_the_records_is_replaced_by_one_of_the_whole_folder(results, tmp_path):
    copy = shutil.copytree(results, tmp_path / "results")
    (copy / "report.html").write_text("from before a run that was cut short")
    os.utime(copy / "report.html", (0, 0))
    page, _ = write_outputs(annmark.read_results(copy, k=1), copy, replace=False)
    assert all(f"set, k={k}</h2>" in page.read_text("utf-8") for k in (1, 10))
