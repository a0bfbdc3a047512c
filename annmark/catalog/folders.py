"""Find a file in the user's catalogs or the bundled one."""

import difflib
from collections.abc import Collection, Iterable
from pathlib import Path

from annmark.model import InputError

PACKAGE = Path(__file__).parents[1]
BUNDLED = PACKAGE / "_catalog" if (PACKAGE / "_catalog").is_dir() else PACKAGE.parent


class Catalog:
    """Folders of the same shape. The first that holds a name wins; the bundled one comes last."""

    def __init__(self, folders: Iterable[str | Path] = ()) -> None:
        self.folders = [*(Path(folder).resolve() for folder in folders), BUNDLED]
        for folder in self.folders:
            if not any(
                (folder / part).is_dir()
                for part in ("algorithms", "datasets", "configs", "install")
            ):
                raise InputError(
                    f"{folder} is not a catalog: it needs a folder named algorithms, datasets, "
                    "configs or install"
                )

    def find(self, relative: str) -> Path | None:
        return next((f / relative for f in self.folders if (f / relative).is_file()), None)

    def glob(self, pattern: str) -> list[Path]:
        found = {
            path.relative_to(folder): path
            for folder in reversed(self.folders)
            for path in folder.glob(pattern)
        }
        return [found[relative] for relative in sorted(found)]

    def named_or_file(self, kind: str, folder: str, name: str | Path) -> Path:
        """A user's YAML file, or one that a catalog holds in `folder` under that name."""
        path = Path(name)
        if path.is_file() or path.suffix in (".yml", ".yaml"):
            return path
        known = {file.stem: file for file in self.glob(f"{folder}/*.yml")}
        if str(name) not in known:
            raise unknown(kind, str(name), known)
        return known[str(name)]


def beside(document: Path, name: str) -> str:
    """A path in a document may start at that document."""
    return str(document.parent / name) if (document.parent / name).is_file() else name


def unknown(kind: str, name: str, known: Collection[str], place: str = "") -> InputError:
    close = difflib.get_close_matches(name.lower(), known, n=3, cutoff=0.7)
    hint = f"Did you mean {' or '.join(close)}? " if close else ""
    choices = f"Known: {', '.join(known) or 'none'}" if len(known) <= 20 else "See `annmark list`"
    return InputError(f"{place}{': ' if place else ''}unknown {kind} {name!r}. {hint}{choices}")
