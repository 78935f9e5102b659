"""Parquet, Arrow files, and Arrow data in memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from hpccluster.data import arrow
from hpccluster.data.blocks import Block, Encoder, Origin, is_list
from hpccluster.data.columns import asked_format, find_column, settle_names
from hpccluster.data.formats import evidence
from hpccluster.data.formats.files import InputFile, reading
from hpccluster.data.formats.source import Source
from hpccluster.data.options import ReadOptions
from hpccluster.data.schema import Schema
from hpccluster.errors import InputError

BLOCK_CELLS = 2**20
MIN_BLOCK_ROWS = 1024
MAX_BLOCK_ROWS = 2**16


def typed_layout(
    name: str,
    types: pa.Schema,
    options: ReadOptions,
    known: Schema | None,
    named: bool = True,
    may_lack: bool = False,
) -> dict[str, Any]:
    """The fields of a Source with typed columns. A column of lists makes it baskets."""
    lists = [place for place, kind in enumerate(types.types) if is_list(kind)]
    format = asked_format(options, known)
    if lists and options.format is None and format == "long":
        format = "baskets"
    matched = None if format == "baskets" or (lists and not format) else known
    found = types.names if named else None
    columns = settle_names(name, found, len(types), options, matched, may_lack)
    if lists and format in (None, "baskets"):
        ignored = {find_column(one, columns) for one in options.ignore}
        lists = [place for place in lists if place not in ignored]
        lists = [find_column(options.item, columns)] if options.item else lists
    format = format or ("baskets" if lists else "table")
    if format == "baskets" and len(lists) != 1:
        advice = "Choose one with --item" if lists else "For a table of 0 and 1, give --true-only"
        raise InputError(f"baskets need one column of lists, and {name} has {len(lists)}. {advice}")
    item = columns[lists[0]] if format == "baskets" else None
    return {"name": name, "format": format, "columns": columns, "header": named, "item": item}


def refuse_till(source: Source, batch: pa.RecordBatch, options: ReadOptions) -> None:
    if batch.num_columns > evidence.MAX_TILL_COLUMNS or source.format != "table" or options.format:
        return
    if not any(map(pa.types.is_nested, batch.schema.types)):
        sample = batch.slice(0, evidence.SAMPLE_ROWS)
        texts = [column.cast(pa.binary() if _is_bytes(column) else arrow.TEXT) for column in sample]
        rows = list(zip(*(map(str, column.to_pylist()) for column in texts), strict=True))
        if found := evidence.till_question(source.columns, rows):
            raise InputError(f"{source.name}, row {found[0] + 1}: {found[1]}")


def _is_bytes(column: pa.Array) -> bool:
    return "binary" in str(column.type)


@dataclass(kw_only=True)
class Batches(Source):
    """Record batches that only this rank has, in memory or from a stream."""

    batches: Iterable[pa.RecordBatch] = ()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "batches": ()}

    @property
    def block_rows(self) -> int:
        return min(max(BLOCK_CELLS // max(len(self.columns), 1), MIN_BLOCK_ROWS), MAX_BLOCK_ROWS)

    def pieces(self, part: range, surveys: Sequence[Any]) -> Iterator[Any]:
        row = 1
        with reading(self.name):
            for batch in self.batches:
                for first in range(0, batch.num_rows, self.block_rows):
                    yield row + first, batch.slice(first, self.block_rows)
                row += batch.num_rows

    def encode(self, piece: Any, encoder: Encoder) -> Iterator[Block]:
        row, batch = piece
        yield encoder.table(batch, self.columns, Origin(self.name, "row", row))


@dataclass(kw_only=True)
class ColumnFile(Batches):
    """A file of row groups, which ranks and threads read side by side."""

    path: str
    group_rows: list[int]
    coded: list[int]  # the columns that Parquet should not expand from their dictionaries

    def pieces(self, part: range, surveys: Sequence[Any]) -> Iterator[Any]:
        total, first = sum(self.group_rows), 0
        start, stop = (total * place // self.size for place in (part.start, part.stop))
        for index, rows in enumerate(self.group_rows):
            if wanted := range(max(start - first, 0), min(stop - first, rows)):
                yield index, first, wanted
            first += rows

    def encode(self, piece: Any, encoder: Encoder) -> Iterator[Block]:
        index, first, wanted = piece
        row = 0
        with reading(self.name):
            for batch in self._read(index):
                stop = min(wanted.stop - row, batch.num_rows)
                for start in range(max(wanted.start - row, 0), stop, self.block_rows):
                    rows = batch.slice(start, min(self.block_rows, stop - start))
                    yield from super().encode((first + row + start + 1, rows), encoder)
                row += batch.num_rows
                if row >= wanted.stop:
                    break

    def progress(self, piece: Any) -> float:
        return self.size * len(piece[2]) / sum(self.group_rows)

    def _read(self, index: int) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(self.path) as file:
            if self.kind == "Parquet":
                reader = _parquet(file, read_dictionary=self.coded)
                yield from reader.iter_batches(self.block_rows, [index], use_threads=False)
            else:
                yield _checked(_arrow_file(file).get_batch(index))


def _parquet(file: pa.NativeFile, **options: Any) -> Any:
    from pyarrow import parquet

    return parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**16, **options)


def _arrow_file(file: pa.NativeFile) -> pa.ipc.RecordBatchFileReader:
    return pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))


def _checked(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Arrow maps a file's buffers unchecked, and our kernels trust them."""
    batch.validate(full=True)
    return batch


def open_columnar(kind: str, file: InputFile, options: ReadOptions, known: Schema | None) -> Source:
    """`kind` is "Parquet", "Arrow" or "Arrow stream"."""
    if file.is_plain:
        handle = pa.memory_map(file.path)
    else:
        with file.open() as stream:
            handle = pa.BufferReader(stream.read())
    coded = []
    if kind == "Parquet":
        reader = _parquet(handle)
        types, groups = reader.schema_arrow, range(reader.num_row_groups)
        group_rows = [reader.metadata.row_group(index).num_rows for index in groups]
        if groups:
            first = reader.metadata.row_group(0)
            columns = [first.column(index) for index in range(first.num_columns)]
            # A dictionary page that outgrew its limit gave way to plain values.
            coded = [
                index
                for index, column in enumerate(columns)
                if column.physical_type == "BYTE_ARRAY"
                and column.has_dictionary_page
                and column.total_uncompressed_size < 3 * column.num_values + 1000
            ]
        size = evidence.SAMPLE_ROWS if file.is_plain else MAX_BLOCK_ROWS
        batches = reader.iter_batches(size, use_threads=False)
    elif kind == "Arrow":
        reader = _arrow_file(handle)
        types, groups = reader.schema, range(reader.num_record_batches)
        counter = pa.ipc.IpcReadOptions(use_threads=False, included_fields=[0])
        narrow = pa.ipc.open_file(handle, options=counter)
        group_rows = [narrow.get_batch(index).num_rows for index in groups]
        batches = map(_checked, map(reader.get_batch, groups))
    else:
        reader = pa.ipc.open_stream(handle, options=pa.ipc.IpcReadOptions(use_threads=False))
        types, batches = reader.schema, map(_checked, reader)
    layout = typed_layout(file.name, types, options, known)
    source = Batches(kind=kind, batches=batches, **layout)
    if not known and len(types) <= evidence.MAX_TILL_COLUMNS:
        for batch in islice(batches, 1):
            refuse_till(source, batch, options)
            source.batches = chain([batch], batches)
    if kind == "Arrow stream" or not file.is_plain:
        return source
    layout |= {"size": file.size, "splittable": True, "path": file.path}
    return ColumnFile(kind=kind, group_rows=group_rows, coded=coded, **layout)
