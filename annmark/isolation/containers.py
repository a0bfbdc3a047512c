"""One container per build: the caller's user, no network, a CPU set, one writable folder."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import docker
import docker.errors
from docker.types import LogConfig, Mount
from docker.utils.socket import STDOUT, frames_iter

from annmark.isolation.sandbox import Job
from annmark.model import Environment, InputError, TrialError
from annmark.owners import is_gone, this_owner

OWNER_LABEL = "annmark.owner"
SIGNAL_BASE = 128
NOBODY = 65534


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


def _ordinary_user(job: Job) -> str:
    """The caller, or nobody in place of root, with an entry in the job's own `passwd`."""
    uid, gid = (os.getuid(), os.getgid()) if os.getuid() else (NOBODY, NOBODY)
    (job.folder / "passwd").write_text(f"annmark:x:{uid}:{gid}::/:/bin/sh\n")
    job.log.touch()
    for path in (job.log.parent, job.log):
        os.chown(path, uid, gid)
    return f"{uid}:{gid}"


class Container:
    def __init__(self, image: str, job: Job, wanted: Environment) -> None:
        self.job = job
        self.name = f"annmark-{job.folder.name.rpartition('.')[2]}"
        try:
            self._start(image, wanted)
        except BaseException as error:
            remove(self.name)
            if isinstance(error, docker.errors.APIError):
                raise TrialError("unavailable", f"no container: {error.explanation}") from error
            raise

    def _start(self, image: str, wanted: Environment) -> None:
        job, work = self.job, str(self.job.folder / "work")
        user, accounts = f"{os.getuid()}:{os.getgid()}", []
        if wanted.ordinary_user:
            user = _ordinary_user(job)
            accounts = [Mount("/etc/passwd", str(job.folder / "passwd"), "bind", read_only=True)]
        self.container = engine().containers.create(
            image,
            job.arguments,
            name=self.name,
            entrypoint="python3" if wanted.image else "/opt/annmark/bin/python",
            working_dir=str(job.folder / "code"),  # Python imports from it
            environment=job.variables,
            labels={OWNER_LABEL: this_owner()},
            user=user,
            mounts=[
                *(Mount(str(p), str(p), "bind", read_only=True) for p in (job.folder, *job.reads)),
                Mount(work, work, "bind"),
                *accounts,
            ],
            read_only=True,
            network_mode="none",
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            cpuset_cpus=",".join(map(str, job.cpus)),
            mem_limit=job.memory_limit,
            memswap_limit=job.memory_limit,
            shm_size=wanted.shared_memory,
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
