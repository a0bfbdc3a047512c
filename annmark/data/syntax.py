"""Which parsed expressions may be predicates. A node is DuckDB's own, as JSON."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

Node = dict[str, Any]
QUERY = "query"
CLASSES = {
    *("BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION"),
    *("CONSTANT", "FUNCTION", "LAMBDA", "OPERATOR", "TYPE"),
}
# Their results are as large as an argument says, outside DuckDB's memory limit.
GROWING = {
    *("array_resize", "bar", "bitstring", "equi_width_bins", "format", "generate_series"),
    *("list_resize", "lpad", "printf", "range", "repeat", "rpad", "to_base"),
    *("array_reduce", "list_reduce", "reduce"),
}
# These multiply a length, so that nested they grow exponentially: by the argument at this place,
INSERTING = {"array_to_string": 1, "list_aggregate": 2, "regexp_replace": 2, "replace": 2}
# or about eightfold.
ENCODING = re.compile(
    r"(to_)?(hex|bin|binary|base64)|url_encode|regexp_escape|.*to_json|json_(quote|array|object)"
    r"|((list|array)_)?(apply|transform)"
)
MOST_GROWTH = 100


class Refusal(Exception):
    """Why a predicate cannot be used. The caller knows its line."""


def walk(node: Any) -> Iterator[Node]:
    """Every expression within `node`, outermost first."""
    waiting = [node]
    for item in waiting:
        if isinstance(item, dict) and "class" in item:
            yield item
        parts = item.values() if isinstance(item, dict) else item
        waiting += [part for part in parts if part and isinstance(part, dict | list)]


def references(node: Node) -> Iterator[list[str]]:
    """The names that stand for columns, such as `["query", "tenant"]`, in lower case."""
    for part in walk(node):
        names = part.get("column_names", ())
        if part["class"] == "FUNCTION":  # `name.lower()` is `lower(name)`
            names = part["qualified_name"]["path"][:-1]
        if names and (names != ["main"] or part["class"] != "FUNCTION"):
            yield [name.lower() for name in names]


def asks_query(names: list[str]) -> bool:
    return len(names) > 1 and names[0] == QUERY


def arguments(function: Node) -> list[Node]:
    return [argument["expression"] for argument in function.get("arguments", ())]


def unsteady(functions: Iterable[tuple[str, bool | None, str | None]]) -> set[str]:
    """From names, whether each is consistent, and its macro: those that read more than a row."""
    known = list(functions)
    names = {name for name, steady, _ in known if steady is False} | GROWING
    names |= {"select", "current_timestamp", "current_user"}
    macros = [(name, set(re.findall(r"\w+", macro.lower()))) for name, _, macro in known if macro]
    while more := {name for name, words in macros if words & names} - names:
        names |= more
    return names


def vet(node: Node, forbidden: set[str]) -> list[list[str]]:
    """Refuses all but a function of one row and one query. Gives the columns that it names."""
    parameters: set[str] = set()
    for part in walk(node):
        kind, name = part["class"], part.get("function_name", "").lower()
        if kind == "SUBQUERY":
            raise Refusal("it holds a subquery; test a list with list_contains(column, value)")
        if kind not in CLASSES:
            raise Refusal(f"it holds a {kind.lower().replace('_', ' ')} expression; leave it out")
        if name in GROWING:
            raise Refusal(f"{name}() can take any amount of memory; write its value out")
        if name in forbidden or (name == "age" and len(arguments(part)) == 1):
            raise Refusal(f"{name}() depends on more than the row; write its value out")
        if _growth(part) > 1 and math.prod(map(_growth, walk(part))) > MOST_GROWTH:
            raise Refusal(
                f"{name}() could make a value over {MOST_GROWTH} times as long, and take any "
                "amount of memory; nest fewer calls, and insert only short quoted text"
            )
        if kind == "LAMBDA":
            parameters |= {names[0] for names in references(part["lhs"])}
    return [names for names in references(node) if names[0] not in parameters or asks_query(names)]


def _growth(part: Node) -> float:
    """About how many times longer than its input a function's result can be."""
    name, given = part.get("function_name", "").lower(), arguments(part)
    if len(given) <= INSERTING.get(name, len(given)):
        return 8 if ENCODING.fullmatch(name) else 1
    if given[INSERTING[name]]["class"] != "CONSTANT":
        return math.inf
    lengths = [len(argument.get("literal", {}).get("text", "")) for argument in given]
    if name == "replace":
        return max(1, lengths[2] / max(1, lengths[1]))
    return 1 + lengths[INSERTING[name]]
