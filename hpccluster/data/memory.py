"""From the containers of Python to Arrow, and on through the encoder that files use.

pandas, Polars and SciPy are never imported here: whoever holds their objects has done that.
"""

import sys
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from operator import methodcaller
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hpccluster.data import arrow
from hpccluster.data.blocks import is_list
from hpccluster.data.dataset import Dataset
from hpccluster.data.options import ReadOptions
from hpccluster.data.read import from_baskets, from_table
from hpccluster.data.rows import offsets_of
from hpccluster.data.schema import Schema, default_names
from hpccluster.errors import InputError
from hpccluster.parallel.group import Group
from hpccluster.run import Run

ACCEPTED = (
    "X must be a pandas, Polars or Arrow table, a 2-D array, a list of dicts, "
    "a SciPy sparse matrix, or a list of sets or lists"
)
_UNNAMED = {b"hpccluster": b"columns without names"}
# The one column of dicts without keys, since a table without columns has no length.
_NO_KEYS = "(no keys)"
_NO_ARROW_TYPE = (pa.ArrowException, TypeError, OverflowError, UnicodeError)


def read_memory(X: Any, options: ReadOptions, run: Run, schema: Schema | None = None) -> Dataset:
    """Collective: X is this rank's rows. A rank without rows may pass an empty list."""
    with run.group.together():
        data = to_arrow(X, (schema or options).format in ("table", "long"))
    loose = isinstance(X, Sequence) and len(X) > 0 and isinstance(X[0], Mapping)
    data, named = _agreed(data, loose, run.group)
    if not isinstance(data, pa.Table):
        return from_baskets(data, options, run, schema)
    if schema and schema.features and data.column_names == [_NO_KEYS]:
        data = data.rename_columns(schema.features[:1])
    return from_table(data, replace(options, header=named), run, schema)


def to_arrow(X: Any, lists_are_rows: bool) -> pa.Table | pa.Array | None:
    """A table, or an array of baskets, or None if X is empty and does not say which."""
    if is_from("scipy.sparse", X, "sparray") or is_from("scipy.sparse", X, "spmatrix"):
        return _from_sparse(X)
    if is_from("pandas", X, "DataFrame"):
        return _from_pandas(X)
    if is_from("polars", X, "DataFrame") or is_from("polars", X, "Series"):
        X = X.to_arrow()
    if isinstance(X, pa.Array | pa.ChunkedArray):
        if is_list(X.type):
            return X
        if not pa.types.is_struct(X.type):
            raise InputError(f"{ACCEPTED}, not one column of {X.type}")
        return pa.Table.from_struct_array(X)
    if isinstance(X, pa.Table | pa.RecordBatch):
        return pa.table(X) if isinstance(X, pa.RecordBatch) else X
    if hasattr(X, "__array__"):
        return _from_array(np.asanyarray(X), lists_are_rows)
    if hasattr(X, "__arrow_c_stream__"):
        return pa.table(X)
    if isinstance(X, str | bytes | PathLike | Mapping | Set) or not isinstance(X, Iterable):
        raise InputError(f"{ACCEPTED}, not {type(X).__name__}")
    return _from_sequence(list(X), lists_are_rows)


def is_from(library: str, value: Any, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def column_from(values: Any, keep_lists: bool = False) -> pa.Array:
    """A list, 1-D array or pandas column, with None, NaN, pd.NA and NaT as nulls."""
    with suppress(*_NO_ARROW_TYPE):
        column = arrow.whole(pa.array(values, from_pandas=True))
        plain = column.dictionary.type if pa.types.is_dictionary(column.type) else column.type
        is_simple = not (pa.types.is_nested(plain) or isinstance(plain, pa.BaseExtensionType))
        if is_simple or (keep_lists and is_list(plain)):
            return column
    if hasattr(values, "codes"):
        codes = pa.array(values.codes, mask=values.codes < 0)
        return pa.DictionaryArray.from_arrays(codes, _mixed_texts(values.categories))
    return _mixed_texts(values)


def _mixed_texts(values: Any) -> pa.Array:
    """Each value gets the text that it would have in a column of its own type."""
    values = np.fromiter(values, object, len(values))
    types = np.fromiter(map(id, map(type, values)), np.intp, len(values))
    places = [np.flatnonzero(types == kind) for kind in np.unique(types)]
    parts = []
    for alike in places:
        try:
            parts.append(pa.array(values[alike], from_pandas=True).cast(arrow.TEXT))
        except _NO_ARROW_TYPE:
            parts.append(arrow.texts(map(str, values[alike])))
    order = np.argsort(np.concatenate(places), kind="stable") if places else types
    return arrow.take(arrow.joined(parts), order)


def _from_pandas(frame: Any) -> pa.Table | pa.Array:
    names = [str(name) for name in frame.columns]
    if names and all(is_from("pandas", dtype, "SparseDtype") for dtype in frame.dtypes):
        return _from_sparse(frame.sparse.to_coo(), arrow.texts(names))
    columns = [column_from(column.array, keep_lists=True) for _, column in frame.items()]
    return pa.Table.from_arrays(columns, names)


def _from_sparse(matrix: Any, names: pa.Array | None = None) -> pa.Array:
    """Each entry that is neither zero nor NaN is an item, named by its column."""
    if matrix.ndim != 2:
        raise InputError(f"a sparse X must have 2 dimensions, not {matrix.ndim}")
    matrix = matrix.tocsr()
    offsets, columns = matrix.indptr.astype(np.int64), matrix.indices[: matrix.nnz]
    entries = matrix.data[: matrix.nnz]
    present = (entries != 0) & (entries == entries)
    if not present.all():
        offsets, columns = offsets_of(present)[offsets], columns[present]
    items = arrow.to_arrow(columns)
    if names is not None:
        items = pa.DictionaryArray.from_arrays(items, names)
    return pa.LargeListArray.from_arrays(arrow.to_arrow(offsets), items)


def _from_array(array: np.ndarray, lists_are_rows: bool) -> pa.Table | pa.Array | None:
    if array.ndim == 1 and array.dtype.names:
        names = array.dtype.names
        return pa.Table.from_arrays([column_from(array[name]) for name in names], names)
    if array.ndim == 1 and (array.dtype == object or not len(array)):
        return _from_sequence(array.tolist(), lists_are_rows)
    if array.ndim != 2:
        raise InputError(
            f"Expected 2D array, got {array.ndim}D array instead. Reshape your data to one row "
            "per sample, or pass baskets as a list of sets"
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported: X must hold categories or real numbers")
    if not array.shape[1] and len(array):
        raise InputError(
            f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    columns = np.asarray(array).T if isinstance(array, np.matrix) else array.T
    names = default_names(len(columns))
    return pa.Table.from_arrays(list(map(column_from, columns)), names, metadata=_UNNAMED)


def _from_sequence(rows: list, lists_are_rows: bool) -> pa.Table | pa.Array | None:
    types = set(map(type, rows))
    if not types:
        return None
    if all(issubclass(kind, Mapping) for kind in types):
        keys = dict.fromkeys(chain.from_iterable(rows))
        columns = [column_from(list(map(methodcaller("get", key), rows))) for key in keys]
        names = list(map(str, keys)) or [_NO_KEYS]
        return pa.Table.from_arrays(columns or [pa.nulls(len(rows))], names)
    scalars = {kind for kind in types if not issubclass(kind, Sequence | Set | np.ndarray)}
    scalars |= {kind for kind in types if issubclass(kind, str | bytes)}
    if scalars:
        rows = _without_gaps(rows, scalars)
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    cells = np.fromiter(chain.from_iterable(rows), object, lengths.sum())
    if not lists_are_rows:
        return pa.LargeListArray.from_arrays(offsets_of(lengths), column_from(cells))
    if np.ptp(lengths) or any(issubclass(kind, Set) for kind in types):
        raise InputError("a table is expected here, so X's rows must be lists of equal length")
    return _from_array(cells.reshape(len(rows), lengths[0]), lists_are_rows)


def _without_gaps(rows: list, scalars: set[type]) -> list:
    """A missing value in place of a basket is an empty basket; any other scalar is a mistake."""
    places = np.flatnonzero(list(map(scalars.__contains__, map(type, rows))))
    mended = np.fromiter(rows, object, len(rows))
    given = np.flatnonzero(arrow.to_numpy(column_from(mended[places]).is_valid()))
    if len(given):
        row = places[given[0]]
        raise InputError(f"{ACCEPTED}, but its row {row} is of type {type(rows[row]).__name__}")
    mended[places] = np.fromiter([()], object)
    return mended.tolist()


class _Shape(NamedTuple):
    columns: list[str] | None  # None for baskets
    named: bool
    loose: bool  # columns may be absent, as keys may be from dicts


def _agreed(data: Any, loose: bool, group: Group) -> tuple[pa.Table | pa.Array, bool]:
    """Gives every rank's data one shape, and tells whether its columns have names of their own."""
    mine = None
    if isinstance(data, pa.Table) and len(data):
        mine = _Shape(data.column_names, data.schema.metadata != _UNNAMED, loose)
    elif data is not None and len(data):
        mine = _Shape(None, True, loose)
    shapes = group.all_objects(mine)
    filled = [shape for shape in shapes if shape]
    if not filled:
        raise InputError("X has 0 samples, while a minimum of 1 is required")
    first = filled[0]
    if any(
        (shape.columns is None, shape.named) != (first.columns is None, first.named)
        for shape in filled
    ):
        raise InputError("X must be of the same kind on every rank")
    if first.columns is None:
        return data if mine else pa.array([], pa.large_list(arrow.TEXT)), True
    if all(shape == first for shape in shapes):
        return data, first.named
    columns = list(dict.fromkeys(chain.from_iterable(shape.columns or () for shape in filled)))
    if len(columns) > 1 and _NO_KEYS in columns:
        columns.remove(_NO_KEYS)
    if any(sorted(shape.columns or ()) != sorted(columns) for shape in filled if not shape.loose):
        raise InputError("X must have the same columns, each named once, on every rank")
    held = dict(zip(data.column_names, data.columns, strict=True)) if mine else {}
    absent = pa.nulls(len(data) if mine else 0)
    return pa.Table.from_arrays([held.get(name, absent) for name in columns], columns), first.named
