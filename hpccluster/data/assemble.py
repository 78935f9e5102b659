"""From the encoders' blocks to a Dataset. Files and tables in memory share all of this."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpccluster.data import arrow, items, kinds, notes, placement
from hpccluster.data.blocks import Block, Encoder
from hpccluster.data.columns import assign_roles, find_names
from hpccluster.data.dataset import Dataset
from hpccluster.data.entries import Entries, Part
from hpccluster.data.formats.source import Source
from hpccluster.data.limits import MAX_COLUMNS, check_limit
from hpccluster.data.options import ReadOptions
from hpccluster.data.rows import MAX_ROWS
from hpccluster.data.schema import Schema
from hpccluster.data.wording import quoted
from hpccluster.errors import InputError
from hpccluster.parallel.group import Group

T = TypeVar("T")

# Joins the parts of a key without ambiguity; it is shown as KEY_JOINT.
_UNIT_SEPARATOR = "\x1f"
KEY_JOINT = "|"


class Assembly:
    """Make it, have `encoders` filled, then call `dataset`. Both steps are collective."""

    def __init__(
        self,
        sources: Sequence[Source],
        options: ReadOptions,
        known: Schema | None,
        group: Group,
        keep_cells: bool = False,
    ) -> None:
        first = sources[0]
        self.sources, self.options, self.known = sources, options, known
        self.group, self.keep_cells = group, keep_cells
        if known and (known.format == "table") != (first.format == "table"):
            made = "a table" if known.format == "table" else "baskets"
            raise InputError(f"the model was fitted on {made}, and cannot take {first.format}")
        schema = assign_roles(first.format, first.columns, first.item, options, known)
        self.schema = schema if known else replace(schema, header=first.header)
        # A wrong name is refused before a long read.
        asked = [name for name in options.nominal if name.casefold() != "all"]
        find_names([*asked, *options.numeric], first.columns)
        needed = {schema.class_column, schema.item, *schema.ids, *schema.features}
        grows, ignored = (
            first.open_ended and first.format == "table" and not known,
            set(schema.ignored),
        )

        def wanted(name: str) -> bool:
            return keep_cells or name in needed or (grows and name not in ignored)

        self.encoders = [Encoder(wanted, first.item) for _ in range(group.threads)]

    def dataset(self) -> Dataset:
        group, source = self.group, self.sources[0]
        entries = self._entries()
        self.parts = entries.parts
        numbered = [(n, block) for n, part in enumerate(self.parts) for block in part.blocks]
        self.blocks = sorted(numbered, key=lambda pair: pair[1].key)
        sizes = [block.n_rows for _, block in self.blocks]
        starts, lines = placement.block_starts([b.key for _, b in self.blocks], sizes, group)
        check_limit(lines, MAX_ROWS, "rows")
        if not lines:
            raise InputError(f"{source.name} holds no rows")

        meanings, feature_of, findings = self._meanings(entries)
        schema, vocabulary = self.schema, meanings.vocabulary
        if not len(vocabulary) and not self.known:
            raise InputError(f"{source.name} holds no items: every cell is missing or left out")
        classes, class_names = self._classes(entries)
        with group.together():
            ids = self._ids()
        cells = self._cells() if self.keep_cells else None
        missing = self._missing_cells(entries, feature_of, lines)
        rows = items.rows_of(self.blocks, self.parts, meanings, feature_of, group)
        shard = placement.Shard(rows, ids, classes, cells)
        counts = meanings.counts
        del entries, meanings, rows, ids, classes, cells, self.parts

        first, _ = group.locate(sum(sizes))
        scattered = not np.array_equal(starts, first + np.cumsum(sizes) - sizes)
        if schema.format == "long" or group.total(scattered):
            arrange = placement.into_orders if schema.format == "long" else placement.in_order
            shard = arrange(placement.with_positions(shard, starts, sizes), lines, group)
        pa.default_memory_pool().release_unused()

        total, held = group.sum(np.array([len(shard.rows), len(shard.rows.items)])).tolist()
        told = [
            notes.format_note(self.sources, schema),
            notes.size_note(schema, total, lines, len(vocabulary), held, missing),
        ]
        if not self.known:
            told += notes.column_notes(schema, findings)
            told += notes.value_notes(vocabulary, group.sum(counts), total)
        ids = shard.ids
        if len(schema.ids) > 1:
            ids = pc.replace_substring(ids, _UNIT_SEPARATOR, KEY_JOINT)
        cells = None if shard.cells is None else self._cell_table(shard.cells)
        return Dataset(shard.rows, vocabulary, schema, ids, shard.classes, class_names, told, cells)

    def _entries(self) -> Entries:
        schema, group = self.schema, self.group
        encoders = [encoder for encoder in self.encoders if encoder.blocks]
        self.encoders = []
        seen = {name for encoder in encoders for name in encoder.slot_of}.difference(schema.columns)
        if late := tuple(sorted(set().union(*group.all_objects(seen)))):
            check_limit(len(schema.columns) + len(late), MAX_COLUMNS, "columns")
            features = schema.features + (() if self.known else late)
            schema = self.schema = replace(schema, columns=schema.columns + late, features=features)
        self.position = {name: place for place, name in enumerate(schema.columns)}
        missing = [*schema.missing, *(mark for source in self.sources for mark in source.marks)]
        missing += [""] if schema.format != "table" else []
        parts = [Part(encoder, self.position) for encoder in encoders]
        workers = group if len(parts) > 1 else group.alone(1)
        workers.map(lambda p: p.turn_to_pages(missing, schema.ignore_case, self.keep_cells), parts)
        return Entries(parts, len(schema.columns), group)

    def _meanings(self, entries: Entries) -> tuple[items.Meanings, np.ndarray, kinds.Findings]:
        schema, source, findings = self.schema, self.sources[0], kinds.Findings()
        if schema.format != "table":
            place = self.position[str(schema.item)]
            feature_of = np.where(np.arange(len(schema.columns)) == place, 0, -1)
            pairs = items.one_column(place, schema.ignore_case)
        else:
            unsettled = kinds.settle_decimals(entries, source, self.options.decimal)
            if not self.known:
                schema, findings = kinds.settle_kinds(
                    entries, schema, source, self.options, unsettled
                )
            self.schema, feature_of = schema, items.feature_numbers(schema)
            pairs = items.table_cells(schema, feature_of)
        return items.agree(entries, schema.features, pairs), feature_of, findings

    def _missing_cells(self, entries: Entries, feature_of: np.ndarray, lines: int) -> int:
        if self.schema.format == "baskets":
            # The padding of a basket is no cell.
            marks = ("", *self.sources[0].marks)
            (gaps,) = entries.sums(lambda p: [p.counts * ~(p.present | p.is_in(marks, False))], 1)
            return int(gaps[feature_of >= 0].sum())
        (filled,) = entries.sums(lambda page: [page.counts * page.present], 1)
        return lines * max(len(self.schema.features), 1) - int(filled[feature_of >= 0].sum())

    def _per_block(
        self, names: Sequence[str], work: Callable[[int, Block, np.ndarray], T]
    ) -> list[T]:
        """Calls `work` with each block's part, the block, and its entries in these columns."""
        slots = [part.slots(names) for part in self.parts]

        def call(pair: tuple[int, Block]) -> T:
            number, block = pair
            return work(number, block, block.entries(slots[number], self.parts[number].firsts))

        return (self.group if len(self.blocks) > 2 else self.group.alone(1)).map(call, self.blocks)

    def _classes(self, entries: Entries) -> tuple[np.ndarray | None, list[str]]:
        name = self.schema.class_column
        if name is None:
            return None, []
        found = items.agree(
            entries, (), items.one_column(self.position[name], self.schema.ignore_case)
        )
        classes = self._per_block([name], lambda part, _, at: found.of_parts[part][at[0]])
        return np.concatenate(
            [np.empty(0, np.int32), *classes]
        ), found.vocabulary.values.to_pylist()

    def _ids(self) -> pa.Array | None:
        names = self.schema.ids
        if not names:
            return None
        texts = [[part.column_texts(name) for name in names] for part in self.parts]
        present = [
            np.concatenate([*(p.present for p in part.pages), [False]]) for part in self.parts
        ]

        def keys(part: int, block: Block, at: np.ndarray) -> pa.Array:
            if self.schema.format == "long" and not present[part][at].all():
                row, column = np.argwhere(~present[part][at].T)[0]
                raise InputError(
                    f"{block.origin.of(row)}: there is no order id in the column "
                    f"{quoted(names[column])}. Fill it in, or remove the line"
                )
            columns = [
                arrow.take(values, np.maximum(found - first, 0))
                for (values, first), found in zip(texts[part], at, strict=True)
            ]
            if len(columns) == 1:
                return columns[0]
            return pc.binary_join_element_wise(*columns, arrow.text(_UNIT_SEPARATOR))

        return arrow.joined(self._per_block(names, keys))

    def _cells(self) -> pa.Array:
        columns = self.schema.columns
        written = [
            arrow.joined(
                [
                    arrow.texts([""]),
                    *(p.texts(np.ones(len(p), bool), p.written) for p in part.pages),
                ]
            )
            for part in self.parts
        ]
        cells = self._per_block(columns, lambda n, _, at: arrow.take(written[n], at.T.ravel() + 1))
        return pa.FixedSizeListArray.from_arrays(arrow.joined(cells), len(columns))

    def _cell_table(self, cells: pa.Array) -> pa.Table:
        columns, flat = self.schema.columns, cells.flatten()
        starts = np.arange(len(cells)) * len(columns)
        arrays = self.group.map(lambda place: arrow.take(flat, starts + place), range(len(columns)))
        return pa.Table.from_arrays(arrays, list(columns))
