"""One container per build: the caller's user, no network, a CPU set, one writable folder."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import docker
import docker.errors
from docker.types import LogConfig, Mount
from docker.utils.socket import STDOUT, frames_iter

from annmark.isolation.owners import is_gone, this_owner
from annmark.isolation.sandbox import Job
from annmark.model import InputError, TrialError

OWNER_LABEL = "annmark.owner"
SIGNAL_BASE = 128


@cache
def engine() -> docker.DockerClient:
    try:
        client = docker.from_env(timeout=600)
        client.ping()
    except (docker.errors.DockerException, OSError) as error:
        raise InputError(
            f"the Docker engine does not answer ({error}). Start it, or use --isolation venv"
        ) from error
    return client


def remove_orphans() -> None:
    for container in engine().api.containers(all=True, filters={"label": OWNER_LABEL}):
        if is_gone(container["Labels"][OWNER_LABEL]):
            remove(container["Id"])


def remove(container: str) -> None:
    with suppress(docker.errors.APIError):  # it is gone, or going
        engine().api.remove_container(container, force=True)


class Container:
    def __init__(self, image: str, job: Job, shared_memory: str | None) -> None:
        self.job = job
        self.name = f"annmark-{job.folder.name.rpartition('.')[2]}"
        try:
            self._start(image, shared_memory)
        except BaseException as error:
            remove(self.name)
            if isinstance(error, docker.errors.APIError):
                raise TrialError("unavailable", f"no container: {error.explanation}") from error
            raise

    def _start(self, image: str, shared_memory: str | None) -> None:
        job, work = self.job, str(self.job.folder / "work")
        self.container = engine().containers.create(
            image,
            job.arguments,
            name=self.name,
            entrypoint="/opt/annmark/bin/python",
            environment=job.variables,
            labels={OWNER_LABEL: this_owner()},
            user=f"{os.getuid()}:{os.getgid()}",
            mounts=[
                *(Mount(str(p), str(p), "bind", read_only=True) for p in (job.folder, *job.reads)),
                Mount(work, work, "bind"),
            ],
            read_only=True,
            network_mode="none",
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            cpuset_cpus=",".join(map(str, job.cpus)),
            mem_limit=job.memory_limit,
            memswap_limit=job.memory_limit,
            shm_size=shared_memory,
            log_config=LogConfig(type="none"),
            init=True,
            stdin_open=True,
        )
        self.stream = self.container.attach_socket(
            params={"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        )
        self.container.start()
        # The engine drops, with only a warning, a limit that the kernel cannot enforce.
        granted = self.container.attrs["HostConfig"]
        self.limits = {
            "memory": f"{granted['Memory']} bytes" if granted["Memory"] else None,
            "network": granted["NetworkMode"],
            "files": "one writable folder",
        }

    def send(self, line: bytes) -> None:
        getattr(self.stream, "_sock", self.stream).sendall(line)

    def output(self) -> Iterator[bytes]:
        with suppress(OSError, ValueError):  # the stream was closed under us
            for channel, data in frames_iter(self.stream, tty=False):
                if channel == STDOUT:
                    yield data
                else:
                    with self.job.log.open("ab") as log:
                        log.write(data)

    def watch(self) -> None:
        """The kernel enforces a container's limits."""

    def ending(self) -> tuple[int | None, bool]:
        try:
            code = self.container.wait(timeout=10)["StatusCode"]
            self.container.reload()
        except (docker.errors.APIError, OSError):
            return None, False
        signalled = code > SIGNAL_BASE
        return SIGNAL_BASE - code if signalled else code, self.container.attrs["State"]["OOMKilled"]

    def pause(self) -> None:
        with suppress(docker.errors.APIError):  # a dead worker shows at its next command
            self.container.pause()

    def resume(self) -> None:
        with suppress(docker.errors.APIError):
            self.container.unpause()

    def end(self) -> None:
        remove(self.name)
        self.stream.close()
