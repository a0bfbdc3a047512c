"""Where an experiment's figures came from, and how to get them again."""

from collections.abc import Sequence

from annmark.model import Experiment, Run, label
from annmark.report.experiments import scene
from annmark.report.page import Section, Table, Verbatim
from annmark.report.wording import megabytes


def provenance(experiment: Experiment) -> Section:
    run, points = experiment.run, experiment.points
    corpus, conditions, machine = run.corpus, run.conditions, run.conditions.machine
    days = sorted(point.heat.created[:10] for point in points) or [run.created[:10]]
    cap = conditions.memory_limit
    facts = {
        "dataset": f"{corpus.name}: {corpus.rows:,} rows of {corpus.dtype}, {corpus.metric}",
        "dataset digest": corpus.digest,
        "queries": f"{run.task.queries:,}, k={run.task.k}, digest {run.task.digest}",
        "machine": f"{machine.cpu} ({machine.architecture}), {machine.cores} vCPUs, "
        f"{machine.memory_gib} GiB",
        "workers": f"{conditions.isolation}, threads: {conditions.threads}, "
        f"memory cap: {megabytes(cap) if cap else 'none'}",
        "seed": str(run.seed),
        "timed (UTC)": " to ".join(dict.fromkeys([days[0], days[-1]])),
    }
    software = {
        (
            build.recipe.algorithm,
            ", ".join(f"{name} {version}" for name, version in origin.packages.items()),
            origin.python,
            origin.annmark,
            build.recipe.implementation,
            origin.image or "none",
            label("", origin.limits),
        )
        for build in {point.build.id: point.build for point in points}.values()
        for origin in [build.provenance]
    }
    header = ["algorithm", "packages", "Python", "annmark", "digest", "image", "limits that held"]
    found = [Table("Conditions", ["what", "value"], [list(fact) for fact in facts.items()])]
    if software:
        found.append(Table("Software", header, [list(row) for row in sorted(software)]))
    return Section("Provenance", tables=found)


def reproduction(experiment: Experiment, runs: Sequence[Run]) -> Section:
    own = [run for run in [*runs, experiment.run] if scene(run) == scene(experiment.run)]
    # A repeated command keeps its last place, as the last run decides what is shown.
    commands = [*dict.fromkeys(run.command for run in reversed(own) if run.command)][::-1]
    paragraphs = []
    if commands:
        paragraphs.append(
            "A rerun reuses what its results folder holds; add --force to measure again."
        )
    if not all(run.command for run in own):
        paragraphs.append("A run was started from Python, so it has no command to show.")
    title = "Commands, in order" if len(commands) > 1 else "Command"
    blocks = [Verbatim(title, "\n".join(commands))] if commands else []
    return Section("Reproduce", paragraphs, blocks=blocks)
