"""One image per library. Packages are fetched on the host, through its mirror and certificates."""

import logging
import os
import shutil
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import docker
import docker.errors

from annmark.digest import digest
from annmark.isolation import programs
from annmark.isolation.containers import Container, engine
from annmark.isolation.machine import this_machine
from annmark.isolation.sandbox import Job, environment_key, install_error, processor
from annmark.model import Algorithm, InputError

DEFAULT_BASE = "python:3.11-bookworm"
PROXIES = ("http_proxy", "https_proxy", "no_proxy")
DESCRIBE_PYTHON = "import platform as p; print(p.python_version(), p.libc_ver()[1])"
BASE_LABEL = "annmark.base"
log = logging.getLogger(__name__)


class Image:
    def __init__(self, algorithm: Algorithm) -> None:
        self.algorithm = algorithm
        self.library = algorithm.environment.library
        # The processor is part of the tag because hnswlib compiles for the one at hand.
        key = digest(environment_key(algorithm), this_machine().cpu)[:16]
        self.tag = algorithm.environment.image or f"annmark-{self.library.lower()}:{key}"

    def is_ready(self) -> bool:
        try:  # not from a listing, where a bare name stands for all its tags and an id for none
            return bool(engine().images.get(self.tag))
        except docker.errors.APIError:
            return False

    @property
    def identity(self) -> str:
        """The same wherever the image was built from the same pins and base."""
        built = engine().images.get(self.tag)
        base = not self.algorithm.environment.image and built.labels.get(BASE_LABEL)
        return digest(self.tag, base) if base else built.id

    @property
    def image(self) -> str:
        return f"{self.tag}@{engine().images.get(self.tag).id}"

    def install(self, dockerfile: Path, base: str = DEFAULT_BASE) -> None:
        if self.algorithm.environment.image:
            if self.is_ready():
                return
            raise install_error(
                self.library, f"the engine has no image {self.tag}; build or pull it"
            )
        log.info("Building the image %s from %s", self.tag, base)
        packages = " ".join(self.algorithm.environment.system_packages)
        proxies = {name: os.environ[name] for name in PROXIES if name in os.environ}
        with tempfile.TemporaryDirectory() as folder:
            context = Path(folder)
            shutil.copy(dockerfile, context / "Dockerfile")
            (context / "pins.txt").write_text(self.algorithm.pins)
            trusted = ssl.get_default_verify_paths().cafile
            (context / "trusted.pem").write_bytes(Path(trusted).read_bytes() if trusted else b"")
            python, glibc = _describe(base)
            self._download(context, base, python, glibc)
            programs.fetch(self.algorithm.environment, context / "programs")
            try:
                built, _ = engine().images.build(
                    path=folder,
                    tag=self.tag,
                    buildargs={"BASE": base, "SYSTEM_PACKAGES": packages} | proxies,
                    network_mode="host" if packages else "none",
                    labels={BASE_LABEL: f"{base}, Python {python}, glibc 2.{glibc}"},
                    rm=True,
                    forcerm=True,
                )
            except docker.errors.BuildError as error:
                steps = "".join(step.get("stream", "") for step in error.build_log)
                raise install_error(self.library, steps or error.msg) from error
        built.tag(self.tag.partition(":")[0], "latest")

    def launch(self, job: Job) -> Container:
        return Container(engine().images.get(self.tag).id, job, self.algorithm.environment)

    def _download(self, context: Path, base: str, python: str, glibc: int) -> None:
        wanted = self.algorithm.environment.python
        if wanted and not f"{python}.".startswith(f"{wanted}."):
            raise install_error(self.library, f"it needs Python {wanted}, but {base} has {python}")
        tags = ["manylinux2014"] + [f"manylinux_2_{minor}" for minor in range(5, glibc + 1)]
        command = [
            *(sys.executable, "-m", "pip", "download", "--no-deps", "--python-version", python),
            *(f"--platform={tag}_{processor()}" for tag in tags),
            *("--requirement", str(context / "pins.txt"), "--dest", str(context / "packages")),
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise install_error(self.library, done.stdout + done.stderr)


def _describe(base: str) -> tuple[str, int]:
    """The base image's Python version and the minor version of its glibc."""
    try:
        said = engine().containers.run(
            base,
            ["-c", DESCRIBE_PYTHON],
            entrypoint="python3",
            network_mode="none",
            remove=True,
            log_config={"type": "json-file"},  # under some other drivers, nothing is returned
        )
        python, glibc = said.decode().split()
        return python, int(glibc.split(".")[1])
    except (docker.errors.DockerException, ValueError) as error:
        raise InputError(
            f"the base image {base} cannot be pulled, or lacks python3 and glibc ({error}). Name "
            "another with --base-image; install/make-base-image.sh makes one without a registry"
        ) from error
