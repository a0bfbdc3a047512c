"""From a parsed predicate to a small tree, where one says exactly the same.

A tree is a tuple, such as `("<", "year", 1990)`; docs/adapters.md has the grammar. In a template,
a `Slot` stands for each value that DuckDB has yet to work out.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import numpy as np
import pyarrow as pa

from annmark.data.index import element_type, is_indexable, is_list
from annmark.data.syntax import Node, arguments, asks_query, references, walk

Tree = tuple[Any, ...]
Form = Literal["value", "member", "list"]
CONNECTIVES = ("and", "or", "not")
COMPARISONS = {
    "COMPARE_EQUAL": "=",
    "COMPARE_LESSTHAN": "<",
    "COMPARE_LESSTHANOREQUALTO": "<=",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_GREATERTHANOREQUALTO": ">=",
}
MIRRORED = str.maketrans("<>", "><")
LIST_TESTS = {
    **dict.fromkeys(
        ("contains", "list_contains", "list_has", "array_contains", "array_has"), "has"
    ),
    **dict.fromkeys(("list_has_all", "array_has_all", "@>"), "all"),
    **dict.fromkeys(("list_has_any", "array_has_any", "&&"), "any"),
}


class Unsayable(Exception):
    """No tree is sure to mean the same, so DuckDB must scan."""


@dataclass(frozen=True)
class Slot:
    column: str  # that the value is compared with
    form: Form
    node: bytes
    per_query: bool


class Templates:
    def __init__(self, schema: pa.Schema) -> None:
        self._types = dict(zip(schema.names, schema.types, strict=True))
        self._names = {name.lower(): name for name in schema.names}

    def of(self, node: Node) -> Tree:
        kind, children = node["type"], node.get("children", ())
        if kind in ("CONJUNCTION_AND", "CONJUNCTION_OR", "OPERATOR_NOT"):
            return (kind.partition("_")[2].lower(), *map(self.of, children))
        if kind == "OPERATOR_IS_NULL":
            return ("null", self._column(children[0]))
        if kind == "OPERATOR_IS_NOT_NULL":
            return ("not", ("null", self._column(children[0])))
        if kind == "COMPARE_NOTEQUAL":
            return ("not", self.of(node | {"type": "COMPARE_EQUAL"}))
        if kind in COMPARISONS:
            sign, left, right = COMPARISONS[kind], node["left"], node["right"]
            if all(map(asks_query, references(left))):
                sign, left, right = sign.translate(MIRRORED), right, left
            return (sign, *self._compared(left, right))
        if kind == "COMPARE_BETWEEN":
            column, low, high = self._compared(node["input"], node["lower"], node["upper"])
            return ("and", (">=", column, low), ("<=", column, high))
        if kind == "COMPARE_IN":
            column, *values = self._compared(*children)
            return ("in", column, tuple(values))
        if kind == "FUNCTION":
            return self._list_test(node)
        column = self._column(node)
        _require(self._types[column] == pa.bool_())
        return ("=", column, True)

    def _compared(self, subject: Node, *others: Node) -> Tree:
        column = self._column(subject)
        _require(not is_list(self._types[column]))
        # Quoted text takes the type of the values beside it, which may be finer than the column's.
        quotes = {other.get("literal", {}).get("kind") == "STRING" for other in others}
        _require(len(quotes) == 1 or not pa.types.is_temporal(self._types[column]))
        return (column, *(self._value(column, other, "value") for other in others))

    def _list_test(self, node: Node) -> Tree:
        test, given = LIST_TESTS.get(node["function_name"].lower()), arguments(node)
        plain = not any(node.get(key) for key in ("schema", "distinct", "filter", "export_state"))
        _require(bool(test) and plain and len(given) == 2)
        column = self._column(given[0])
        _require(is_list(self._types[column]))
        return (test, column, self._value(column, given[1], "member" if test == "has" else "list"))

    def _column(self, node: Node) -> str:
        names = node.get("column_names", ())
        _require(len(names) == 1 and names[0].lower() in self._names)
        column = self._names[names[0].lower()]
        _require(is_indexable(self._types[column]))
        return column

    def _value(self, column: str, node: Node, form: Form) -> Any:
        kind, literal = element_type(self._types[column]), node.get("literal", {})
        if form != "list" and literal.get("kind") == "STRING" and kind == pa.large_string():
            return literal.get("text", "")
        whole = literal.get("kind") == "INTEGER" and re.fullmatch(r"-?\d{1,20}", literal["text"])
        if form != "list" and whole and pa.types.is_integer(kind):
            held = np.iinfo(kind.to_pandas_dtype())
            _require(held.min <= int(literal["text"]) <= held.max)
            return int(literal["text"])
        names = list(references(node))
        _require(all(map(asks_query, names)))
        _require(
            not any(
                "COLLAT" in f"{part['class']}{part.get('type_expr')}".upper() for part in walk(node)
            )
        )
        return Slot(column, form, msgspec.json.encode(node), bool(names))


def leaves(tree: Tree) -> Iterator[Tree]:
    if tree[0] in CONNECTIVES:
        for child in tree[1:]:
            yield from leaves(child)
    else:
        yield tree


def slots(template: Tree) -> Iterator[Slot]:
    for test, _, *values in leaves(template):
        yield from (v for v in (values[0] if test == "in" else values) if isinstance(v, Slot))


def filled(template: Tree, value_of: Callable[[Slot], Any], negated: bool = False) -> Tree:
    test, *parts = template
    if test in CONNECTIVES:
        return (test, *(filled(part, value_of, negated or test == "not") for part in parts))
    column, *given = parts
    values = [
        value_of(v) if isinstance(v, Slot) else v for v in (given[0] if test == "in" else given)
    ]
    if test == "in":
        return (test, column, tuple(values))
    # To DuckDB it is false, not NULL, that an empty list contains NULL.
    _require(not (negated and test == "has" and values[0] is None))
    if test not in ("all", "any"):
        return (test, column, *values)
    if values[0] is None:
        return ("has", column, None)
    if members := [("has", column, member) for member in sorted(set(values[0]))]:
        return members[0] if len(members) == 1 else ("and" if test == "all" else "or", *members)
    # An empty list is in every list, and says nothing of a NULL.
    _require(test == "all")
    return ("or", ("not", ("null", column)), ("has", column, None))


def _require(condition: bool) -> None:
    if not condition:
        raise Unsayable
