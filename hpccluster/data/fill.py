"""Puts inferred values into a copy of the user's own container."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hpccluster.data import arrow
from hpccluster.data.memory import is_from, to_arrow


class Patch(NamedTuple):
    place: int | None  # of the column in X, unless X lacks it
    name: str
    rows: np.ndarray
    values: pa.Array


def filled_copy(X: Any, names: Sequence[str], cells: pa.Table) -> Any:
    """`names` are the model's for X's columns; `cells` has each gap's row, column and value."""
    table: Any = to_arrow(X, lists_are_rows=True)
    patches = list(_patches(table.schema.types, names, cells))
    if is_from("pandas", X, "DataFrame"):
        return _filled_pandas(X, patches)
    if is_from("polars", X, "DataFrame"):
        return X.with_columns(type(X)(_filled_columns(table, patches)))
    if isinstance(X, np.ndarray) and X.ndim == 2:
        return _filled_array(X, patches)
    if isinstance(X, Sequence) and isinstance(X[0], Mapping):
        return _filled_dicts(X, patches)
    if isinstance(X, Sequence):
        return _filled_array(np.array(X, object), patches).tolist()
    columns = dict(zip(table.column_names, table.columns, strict=True))
    return pa.table(columns | _filled_columns(table, patches))


def _patches(types: list[pa.DataType], names: Sequence[str], cells: pa.Table) -> Iterator[Patch]:
    """Values take their column's type if they are exactly of it, which a bin's name is not."""
    place_of = {name: place for place, name in enumerate(names)}
    columns = arrow.whole(cells["column"]).dictionary_encode()
    codes, rows = arrow.to_numpy(columns.indices), arrow.to_numpy(cells["row"])
    texts = arrow.whole(cells["value"]).cast(arrow.TEXT)
    by_column = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))
    for name, chosen in zip(columns.dictionary.to_pylist(), by_column, strict=False):
        place, values = place_of.get(name), arrow.take(texts, chosen)
        kind = arrow.TEXT if place is None else types[place]
        with suppress(pa.ArrowException):
            typed = values.cast(kind.value_type if pa.types.is_dictionary(kind) else kind)
            values = typed if typed.cast(arrow.TEXT).equals(values) else values
        yield Patch(place, name, rows[chosen], values)


def _filled_pandas(frame: Any, patches: list[Patch]) -> Any:
    import pandas as pd

    columns, added = [column.array for _, column in frame.items()], []
    for place, name, rows, typed in patches:
        values = typed.to_numpy(zero_copy_only=False)
        if place is None:
            added.append(name)
            columns.append(values)
            continue
        column = columns[place].copy()
        if isinstance(column, pd.Categorical):
            column = column.add_categories(
                pd.Index(pd.unique(values)).difference(column.categories)
            )
        elif values.dtype == object and not isinstance(column.dtype, pd.StringDtype):
            column = np.array(column, object)
        column[rows] = values
        columns[place] = column
    filled = pd.DataFrame(dict(enumerate(columns)), frame.index)
    return filled.set_axis([*frame.columns, *added] if added else frame.columns, axis=1)


def _filled_columns(table: pa.Table, patches: list[Patch]) -> dict[str, pa.Array]:
    columns, own_names = {}, table.column_names
    for place, name, rows, values in patches:
        if place is None:
            columns[name] = values
            continue
        given, source = arrow.whole(table.column(place)), np.arange(len(table))
        source[rows] = len(table) + np.arange(len(rows))
        filled = arrow.take(pa.concat_arrays([given.cast(values.type), values]), source)
        is_coded = pa.types.is_dictionary(given.type)
        columns[own_names[place]] = filled.dictionary_encode() if is_coded else filled
    return columns


def _filled_array(array: np.ndarray, patches: list[Patch]) -> np.ndarray:
    filled = array.copy()
    for place, _, rows, typed in patches:
        values = typed.to_numpy(zero_copy_only=False)
        if values.dtype == object:
            # Also for an array of strings, whose fixed width could cut a value short.
            filled = filled.astype(object, copy=False)
        filled[rows, place] = values
    return filled


def _filled_dicts(dicts: Sequence[Mapping], patches: list[Patch]) -> list[dict]:
    filled, keys = list(map(dict, dicts)), list(dict.fromkeys(chain.from_iterable(dicts)))
    for place, name, rows, values in patches:
        key = name if place is None else keys[place]
        for row, value in zip(rows.tolist(), values.to_pylist(), strict=True):
            filled[row][key] = value
    return filled
