"""Choose between containers and virtual environments, and get them ready."""

import logging
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from annmark.isolation import containers, programs
from annmark.isolation.images import DEFAULT_BASE, Image
from annmark.isolation.sandbox import Sandbox, environment_key, platform_obstacle
from annmark.isolation.venvs import Venv
from annmark.isolation.worker import remove_orphaned_jobs
from annmark.model import Algorithm, InputError, Isolation, TrialError, Wish

NOTICES = {
    "docker": "containers. For virtual environments, add --isolation venv",
    "venv": "virtual environments. For containers: annmark install --isolation docker",
}
log = logging.getLogger(__name__)


def choose(wish: Wish, algorithms: Sequence[Algorithm]) -> Isolation:
    """All algorithms get the same kind of isolation, so that their speeds compare."""
    if wish == "docker":
        containers.engine()
    if wish != "auto":
        return wish
    wanted = [algorithm for algorithm in algorithms if not obstacle(algorithm, "docker")]
    with suppress(InputError):
        if wanted and all(Image(algorithm).is_ready() for algorithm in wanted):
            return "docker"
    return "venv"


def announce(wish: Wish, chosen: Isolation) -> None:
    if wish == "auto":
        log.info("Isolation: %s", NOTICES[chosen])


def obstacle(algorithm: Algorithm, isolation: Isolation) -> str | None:
    wanted = algorithm.environment
    if isolation == "venv":
        if wanted.image:
            return f"it runs in the image {wanted.image}, which needs --isolation docker"
        return platform_obstacle(algorithm) or programs.host_obstacle(wanted)
    return platform_obstacle(algorithm, "linux") or _image_obstacle(algorithm)


def _image_obstacle(algorithm: Algorithm) -> str | None:
    if not algorithm.environment.conda_packages or shutil.which(programs.FETCHER):
        return None
    with suppress(InputError):  # no engine
        if Image(algorithm).is_ready():
            return None
    return f"building its image needs {programs.FETCHER} on PATH"


def possible(algorithms: Sequence[Algorithm], isolation: Isolation) -> list[Algorithm]:
    """Those that can run here. The others are named in the log."""
    reasons = {algorithm.name: obstacle(algorithm, isolation) for algorithm in algorithms}
    for name in filter(reasons.get, reasons):
        log.warning("Leaving out %s: %s", name, reasons[name])
    return [algorithm for algorithm in algorithms if not reasons[algorithm.name]]


def prepare(
    algorithms: Sequence[Algorithm],
    isolation: Isolation,
    dockerfile: Path,
    base_image: str | None = None,
) -> dict[str, Sandbox | TrialError]:
    """Each algorithm's sandbox, installed if need be, or the reason that it has none."""

    def one(algorithm: Algorithm) -> Sandbox | TrialError:
        if reason := obstacle(algorithm, isolation):
            return TrialError("unavailable", reason)
        try:
            if isolation == "venv":
                venv = Venv(algorithm)
                venv.install()
                return venv
            image = Image(algorithm)
            if base_image or not image.is_ready():
                image.install(dockerfile, base_image or DEFAULT_BASE)
            return image
        except TrialError as error:
            return error

    def key(algorithm: Algorithm) -> object:
        return algorithm.environment, environment_key(algorithm)

    distinct = {key(algorithm): algorithm for algorithm in algorithms}
    with ThreadPoolExecutor() as pool:
        ready = dict(zip(distinct, pool.map(one, distinct.values()), strict=True))
    return {algorithm.name: ready[key(algorithm)] for algorithm in algorithms}


def reap_orphans() -> None:
    with suppress(InputError):  # no engine, so no containers
        containers.remove_orphans()
    remove_orphaned_jobs()
