"""Read a user's YAML file into a typed value."""

import re
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from annmark.model import InputError

MAX_BYTES = 4 << 20
MAX_VALUES = 200_000
MAX_DEPTH = 100
T = TypeVar("T")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """Refuse a repeated key, where PyYAML would silently keep the last."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value!r} stands twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (LookupError, AttributeError) as error:  # as from `!!bool maybe`
            raise yaml.MarkedYAMLError(
                problem=f"the value is no {node.tag}", problem_mark=node.start_mark
            ) from error


# YAML 1.1 reads 1e-3 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)


def read_yaml(path: Path, shape: type[T]) -> T:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB for YAML")
        _refuse_sprawl(path)
        with path.open("rb") as file:
            loader = _Loader(file)
            root = loader.get_single_node()
        if root is None:
            raise InputError(f"{path}: the file is empty")
        _refuse_bomb(path, root)
        return msgspec.convert(loader.construct_document(root), shape, strict=False)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except RecursionError as error:
        raise InputError(f"{path}: nested deeper than the limit of {MAX_DEPTH} levels") from error
    except (yaml.YAMLError, ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from error


def _refuse_sprawl(path: Path) -> None:
    """A first pass in C, because the Python parser would take a minute to reach a limit."""
    depth = count = 0
    with path.open("rb") as file, suppress(yaml.YAMLError):  # the second pass words those better
        for event in yaml.parse(file, yaml.CSafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            count += isinstance(event, yaml.NodeEvent)
            if depth > MAX_DEPTH:
                raise RecursionError
            _check_size(path, count, 0)


def _refuse_bomb(path: Path, root: yaml.Node) -> None:
    """Count the values and their text as they stand once aliases are expanded."""
    pending, count, letters = [root], 1, 0
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            letters += len(node.value)
        else:
            is_mapping = isinstance(node, yaml.MappingNode)
            parts = [part for pair in node.value for part in pair] if is_mapping else node.value
            pending += parts
            count += len(parts)
        _check_size(path, count, letters)


def _check_size(path: Path, values: int, letters: int) -> None:
    if values > MAX_VALUES or letters > MAX_BYTES:
        raise InputError(
            f"{path}: expands to more than the limit of {MAX_VALUES:,} keys and values, or "
            f"{MAX_BYTES >> 20} MB of text; split the file, or use fewer aliases"
        )
