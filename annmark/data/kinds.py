"""Families of Arrow types."""

import pyarrow as pa


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string())


def in_words(kind: pa.DataType) -> str:
    if is_list(kind):
        return f"list of {in_words(kind.value_type)}"
    if pa.types.is_dictionary(kind):
        return in_words(kind.value_type)
    families = {
        "integer": pa.types.is_integer,
        "number": is_numeric,
        "text": is_text,
        "boolean": pa.types.is_boolean,
        "date": pa.types.is_date,
        "time": pa.types.is_timestamp,
        "empty": pa.types.is_null,
    }
    return next((word for word, holds in families.items() if holds(kind)), str(kind))
