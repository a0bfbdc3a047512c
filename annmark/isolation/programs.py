"""Programs that are no Python packages: the host's own, or conda-forge's in an image."""

import shutil
import subprocess
from pathlib import Path

from annmark.isolation.sandbox import install_error, processor
from annmark.model import Environment

FETCHER = "micromamba"
IMAGE_PREFIX = "/opt/annmark-programs"  # as in install/Dockerfile


def host_files(wanted: Environment) -> dict[str, Path | None]:
    """Each program and plug-in, or None where it is missing."""
    found = {name: shutil.which(name) for name in wanted.programs}
    files = {name: Path(path).resolve() if path else None for name, path in found.items()}
    if first := next(iter(files.values()), None):
        prefix = first.parent.parent
        for name in wanted.plugins:
            places = [*prefix.glob(f"lib*/{name}"), *prefix.glob(f"lib*/*/{name}")]
            files[name] = min(places, default=None)
    return files


def host_obstacle(wanted: Environment) -> str | None:
    missing = [name for name, path in host_files(wanted).items() if not path]
    if not missing:
        return None
    place = "on PATH" if missing[0] in wanted.programs else f"beside {wanted.programs[0]}"
    packages = " ".join(wanted.conda_packages)
    return f"it needs {' and '.join(missing)} {place}" + (
        packages and f" (conda-forge: {packages})"
    )


def fetch(wanted: Environment, folder: Path) -> None:
    """Make a folder that works once it stands at IMAGE_PREFIX."""
    if not wanted.conda_packages:
        folder.mkdir()
        return
    command = [
        *(FETCHER, "create", "--yes", "--quiet", "--always-copy", "--prefix", str(folder)),
        *("--relocate-prefix", IMAGE_PREFIX, "--override-channels", "--channel", "conda-forge"),
        *("--platform", f"linux-{processor().removeprefix('x86_')}", *wanted.conda_packages),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise install_error(wanted.library, done.stdout + done.stderr)
