"""Moves rows between ranks, so that each holds one run of consecutive rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from hpccluster.data import arrow
from hpccluster.data.rows import Rows, item_dtype, offsets_of
from hpccluster.kernels import codes, texts
from hpccluster.kernels.rows import group_by
from hpccluster.parallel.group import Group


@dataclass(frozen=True)
class Shard:
    """This rank's rows, with all that runs beside them."""

    rows: Rows
    ids: pa.Array | None = None
    classes: np.ndarray | None = None
    cells: pa.Array | None = None  # a fixed-size list of texts for each row
    positions: np.ndarray | None = None  # in the whole input

    def take(self, chosen: np.ndarray, threads: int) -> "Shard":
        def taken(values: Any) -> Any:
            return arrow.take(values, chosen) if isinstance(values, pa.Array) else values[chosen]

        return self._changed(self.rows.take(chosen, threads), taken)

    def exchange(self, counts: np.ndarray, group: Group) -> "Shard":
        """Sends the next counts[r] rows to rank r."""

        def exchanged(values: Any) -> Any:
            if isinstance(values, np.ndarray):
                return group.exchange(values, counts)[0]
            # A slice would be pickled with all of its buffers.
            parts = [pa.concat_arrays([values[a:b]]) for a, b in pairwise(offsets_of(counts))]
            return arrow.joined(group.exchange_objects(parts))

        return (
            self if group.size == 1 else self._changed(self.rows.exchange(counts, group), exchanged)
        )

    def _changed(self, rows: Rows, change: Callable[[Any], Any]) -> "Shard":
        beside = (self.ids, self.classes, self.cells, self.positions)
        return Shard(rows, *(None if values is None else change(values) for values in beside))


def block_starts(
    keys: list[tuple[int, ...]], sizes: list[int], group: Group
) -> tuple[np.ndarray, int]:
    """Collective: where each of this rank's blocks starts in the input, and the input's length."""
    mine = np.array([(*key, size) for key, size in zip(keys, sizes, strict=True)], np.int64)
    table = group.concatenate(mine.reshape(-1, 5))
    order = np.lexsort(table.T[3::-1])
    starts = np.empty(len(table), np.int64)
    starts[order] = offsets_of(table[order, 4])[:-1]
    first, _ = group.locate(len(keys))
    return starts[first : first + len(keys)], int(table[:, 4].sum())


def with_positions(shard: Shard, starts: np.ndarray, sizes: list[int]) -> Shard:
    shifts = starts - offsets_of(np.array(sizes, np.int64))[:-1]
    return replace(shard, positions=np.repeat(shifts, sizes) + np.arange(len(shard.rows)))


def in_order(shard: Shard, total: int, group: Group) -> Shard:
    """Collective. The shard's positions, which are below `total`, must rise."""
    assert shard.positions is not None
    bounds = np.arange(group.size + 1) * total // group.size
    shard = shard.exchange(np.diff(np.searchsorted(shard.positions, bounds)), group)
    return _by_position(shard, group)


def _by_position(shard: Shard, group: Group) -> Shard:
    assert shard.positions is not None
    if np.all(shard.positions[1:] > shard.positions[:-1]):
        return shard
    return shard.take(np.argsort(shard.positions, kind="stable"), group.threads)


def into_orders(lines: Shard, total: int, group: Group) -> Shard:
    """Collective: one row for each id, with the place and the class of its first line."""
    orders = _merged(lines, group)
    if group.size == 1:
        return orders
    owners = texts.hashes(*arrow.bytes_of(orders.ids)) % np.uint64(group.size)
    by_owner, starts = group_by(owners.astype(np.int32), group.size, group.threads)
    came = orders.take(by_owner, group.threads).exchange(np.diff(starts), group)
    return in_order(_merged(_by_position(came, group), group), total, group)


def _merged(shard: Shard, group: Group) -> Shard:
    assert shard.ids is not None
    coded = shard.ids.dictionary_encode()
    lines, starts = group_by(arrow.to_numpy(coded.indices), len(coded.dictionary), group.threads)
    rows = shard.rows.take(lines, group.threads)
    lengths, items = codes.make_sets(rows.offsets[starts], rows.items.astype(np.int32))
    merged = Rows(offsets_of(lengths), items.astype(item_dtype(rows.n_items)), rows.n_items)
    return replace(shard.take(lines[starts[:-1]], group.threads), rows=merged)
