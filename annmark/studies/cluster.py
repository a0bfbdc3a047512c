"""A sweep on a Dask cluster: a task for each algorithm and workload, then one for each heat."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec
from distributed import Client, KilledWorker, as_completed

from annmark.catalog.folders import Catalog
from annmark.data.opening import open_dataset
from annmark.isolation.machine import this_machine
from annmark.model import Answers, InputError
from annmark.store.records import Store
from annmark.store.transfer import gather_indexes
from annmark.studies import node
from annmark.studies.budget import Budget
from annmark.studies.config import Source, Sweep
from annmark.studies.node import Delivery, Job, Order
from annmark.studies.stages import SEARCH_SHARE

log = logging.getLogger(__name__)


def measure_on(
    address: str, sweep: Sweep, catalog: Catalog, store: Store, retired: set[str], command: str
) -> set[object]:
    """Gives the scenes that were measured: unlike machines each make their own."""
    with _connected(address) as client:
        log.info("Waiting for a worker at %s", address)
        client.wait_for_workers(1)
        budget = Budget.of(sweep.budget)
        jobs = [
            job
            for source in sweep.sources
            for job in _survey(
                client, Order(_on(source, sweep), catalog.folders[:-1], retired, command)
            )
        ]
        searched = _search(client, jobs, store, budget.part(SEARCH_SHARE))
        for (job, delivery), share in budget.shared_by(searched):
            _final(client, job, delivery, store, share)
    return {delivery.scene for _, delivery in searched}


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
    try:
        with client:
            yield client
    except KilledWorker as error:
        raise InputError(
            f"a task ended each Dask worker that tried it, the last {error.last_worker.address}; "
            "see their logs. What was finished is kept"
        ) from error


def _on(source: Source, sweep: Sweep) -> Sweep:
    """The sweep on one dataset, with paths that hold in any working folder."""

    def absolute(name: str) -> str:
        return str(Path(name).absolute()) if Path(name).exists() else name

    source = msgspec.structs.replace(source, name=absolute(source.name))
    filters = sweep.filters and absolute(sweep.filters)
    return msgspec.structs.replace(sweep, datasets=[source], filters=filters)


def _survey(client: Client, order: Order) -> list[Job]:
    jobs: list[Job] = client.submit(node.survey, order, pure=False).result()
    (source,) = order.sweep.sources
    if Path(source.name).exists():
        own = open_dataset(
            source.name, source.metric or order.sweep.metric, Catalog(order.catalogs)
        )
        if own.corpus.digest != jobs[0].corpus:
            raise InputError(f"{source.name} differs between this machine and the workers")
    return jobs


def _search(
    client: Client, jobs: Sequence[Job], store: Store, budget: Budget
) -> list[tuple[Job, Delivery]]:
    """For each workload and kind of machine, what its algorithms found."""
    tasks = [(number, name) for number, job in enumerate(jobs) for name in job.algorithms]
    seconds = budget.left / waves(len(tasks), len(client.nthreads()))
    futures = {}
    for number, name in tasks:
        job = replace(jobs[number], algorithms=(name,))
        files = store.send(job.corpus, job.algorithms)
        futures[client.submit(node.search, job, files, seconds, pure=False)] = number, name

    alike: dict[object, list[tuple[int, str, Delivery]]] = defaultdict(list)
    for done, future in enumerate(as_completed(futures, loop=client.loop), 1):
        (number, name), delivery = futures.pop(future), future.result()
        store.receive(delivery.files)
        alike[delivery.scene].append((number, name, replace(delivery, files={})))
        log.info("[%d/%d] %s is done", done, len(tasks), name)
    return [_merged(jobs, parts) for parts in alike.values()]


def waves(tasks: int, workers: int) -> int:
    """How many tasks the busiest worker runs, one after another."""
    return max(1, math.ceil(tasks / max(1, workers)))


def _merged(jobs: Sequence[Job], parts: list[tuple[int, str, Delivery]]) -> tuple[Job, Delivery]:
    numbers, names, deliveries = zip(*parts, strict=True)
    timed = {key: qps for delivery in deliveries for key, qps in delivery.timed.items()}
    untried = sorted(build for delivery in deliveries for build in delivery.untried)
    job = replace(jobs[numbers[0]], algorithms=tuple(sorted(names)))
    return job, replace(deliveries[0], timed=timed, untried=untried)


def _final(client: Client, job: Job, searched: Delivery, store: Store, budget: Budget) -> None:
    machines = client.run(this_machine, on_error="ignore")
    alike = [name for name, machine in machines.items() if machine == searched.conditions.machine]
    builds = {answers.build for answers in store.all(Answers) if answers.id in searched.timed}
    delivery = None
    if alike:
        worker = gather_indexes(client, builds, alike)
        log.info("Timing the contenders in shared rounds on %s", worker)
        arguments = job, store.send(job.corpus, job.algorithms), searched, budget.left
        delivery = client.submit(
            node.final, *arguments, workers=[worker], allow_other_workers=True, pure=False
        ).result()
    if delivery:
        store.receive(delivery.files)
    else:
        log.warning("No worker is left of the kind that measured %s", ", ".join(job.algorithms))
