"""Gives each entry its item in the vocabulary that all ranks share, and writes out the rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpccluster.data import arrow
from hpccluster.data.blocks import Block, Ragged
from hpccluster.data.entries import Entries, Page, Part, runs_of
from hpccluster.data.kinds import FALSE_WORDS, mask_of
from hpccluster.data.limits import MAX_ITEMS, check_limit
from hpccluster.data.rows import Rows, item_dtype, offsets_of
from hpccluster.data.schema import Schema
from hpccluster.data.vocabulary import Vocabulary
from hpccluster.kernels import codes as kernel
from hpccluster.kernels.texts import Spelling
from hpccluster.parallel.group import Group

# A page's (columns, values), and for each of its entries the index of its pair, or -1.
Pairs = tuple[np.ndarray, pa.Array, np.ndarray]


@dataclass
class Meanings:
    vocabulary: Vocabulary
    of_parts: list[np.ndarray]  # for each part, the item of each entry, or -1
    counts: np.ndarray  # how many of this rank's cells gave each item


def agree(entries: Entries, columns: tuple[str, ...], pairs: Callable[[Page], Pairs]) -> Meanings:
    """Collective."""
    group, found = entries.group, entries.map(pairs)
    column_of = np.concatenate([np.empty(0, np.int32), *(some for some, _, _ in found)])
    values = arrow.joined([some for _, some, _ in found])
    with group.together():
        values.validate(full=True)
    vocabulary, numbers = Vocabulary.of(columns, column_of, values)
    check_limit(int(group.each(len(vocabulary)).max()), MAX_ITEMS, "distinct items")
    if group.size > 1:
        vocabulary, shared = _united(vocabulary, group)
        numbers = shared[numbers]
        check_limit(len(vocabulary), MAX_ITEMS, "distinct items")
    items, first, counts = [], 0, np.zeros(len(vocabulary) + 1, np.int64)
    for page, (some, _, index) in zip(entries.pages, found, strict=True):
        items.append(np.append(numbers[first : first + len(some)], np.int32(-1))[index])
        np.add.at(counts, items[-1], page.counts.astype(np.int64))
        first += len(some)
    return Meanings(vocabulary, entries.by_part(items), counts[:-1])


def _united(mine: Vocabulary, group: Group) -> tuple[Vocabulary, np.ndarray]:
    """All ranks' items, and the new numbers of this rank's. Each rank merges one range of them."""
    # Every rank offers evenly spaced items, and the ranges are cut at some of those.
    picked = np.arange(len(mine))[:: len(mine) // (4 * group.size) + 1]
    offered = _joined(group.all_objects(_taken(mine, picked)))
    marks, _ = Vocabulary.of(mine.columns, *offered)
    bounds = np.arange(1, group.size) * len(marks) // group.size
    _, numbers, mark_numbers = mine.union(marks)
    cuts = np.searchsorted(numbers, np.append(mark_numbers, 0)[bounds])
    came = group.exchange_objects(
        [_taken(mine, span) for span in np.split(np.arange(len(mine)), cuts)]
    )
    merged, numbers = Vocabulary.of(mine.columns, *_joined(came))
    first, _ = group.locate(len(merged))
    numbers, _ = group.exchange(numbers + first, np.array([len(some) for some, _ in came]))
    whole = _joined(group.all_objects((merged.column_of, merged.values)))
    return Vocabulary(mine.columns, *whole), numbers


def _taken(vocabulary: Vocabulary, items: np.ndarray) -> tuple[np.ndarray, pa.Array]:
    return vocabulary.column_of[items], arrow.take(vocabulary.values, items)


def _joined(parts: list[tuple[np.ndarray, pa.Array]]) -> tuple[np.ndarray, pa.Array]:
    return np.concatenate([some for some, _ in parts]), arrow.joined([some for _, some in parts])


def _index_of(chosen: np.ndarray) -> np.ndarray:
    return np.where(chosen, np.cumsum(chosen, dtype=np.int32) - 1, np.int32(-1))


def one_column(place: int, ignore_case: bool) -> Callable[[Page], Pairs]:
    """The values of a column of classes, or of the items of baskets."""

    def pairs(page: Page) -> Pairs:
        chosen = (page.column_of == place) & page.present
        values = pc.utf8_lower(page.texts(chosen)) if ignore_case else page.texts(chosen)
        return np.zeros(len(values), np.int32), values, _index_of(chosen)

    return pairs


def feature_numbers(schema: Schema) -> np.ndarray:
    """Each column's place among the features, or -1."""
    number = {name: index for index, name in enumerate(schema.features)}
    return np.array([number.get(name, -1) for name in schema.columns], np.int32)


def table_cells(schema: Schema, feature_of: np.ndarray) -> Callable[[Page], Pairs]:
    flags, verbatim = (
        mask_of(schema.flags, schema.columns),
        mask_of(schema.verbatim, schema.columns),
    )
    binned = mask_of(tuple(schema.bins), schema.columns)

    def pairs(page: Page) -> Pairs:
        columns = page.column_of
        chosen = (feature_of[columns] >= 0) & page.present
        if schema.flags:
            false = page.is_in(FALSE_WORDS, any_case=True) | (page.numbers == 0)
            chosen &= ~(flags[columns] & false)
        in_bin = chosen & binned[columns] & ~np.isnan(page.numbers)
        chosen &= ~in_bin
        values, index = page.texts(chosen), _index_of(chosen)
        dotted = ((page.spellings > Spelling.CODE) & ~verbatim[columns])[chosen]
        dotted &= page.numbers[chosen] == np.floor(page.numbers[chosen])
        dotted &= np.abs(page.numbers[chosen]) < 1e15
        if dotted.any():
            # A column of whole numbers with gaps is often written as 1.0, 2.0.
            whole = arrow.to_arrow(page.numbers[chosen][dotted].astype(np.int64)).cast(arrow.TEXT)
            values = pc.replace_with_mask(values, arrow.to_arrow(dotted), whole)
        if schema.ignore_case:
            values = pc.utf8_lower(values)
        places = np.flatnonzero(in_bin)
        names: list[str] = []
        owners: list[int] = []
        for column, span in runs_of(columns[places]):
            bins = schema.bins[schema.columns[column]]
            found = np.searchsorted(bins.edges, page.numbers[places[span]])
            used = np.bincount(found) > 0
            index[places[span]] = (_index_of(used) + len(values) + len(names))[found]
            names += [bins.names[number] for number in np.flatnonzero(used)]
            owners += [column] * (len(names) - len(owners))
        features = feature_of[np.append(columns[chosen], np.array(owners, np.int32))]
        return features, arrow.joined([values, arrow.texts(names)]), index

    return pairs


def rows_of(
    blocks: list[tuple[int, Block]],
    parts: list[Part],
    meanings: Meanings,
    feature_of: np.ndarray,
    group: Group,
) -> Rows:
    """The rows of these blocks, each given with the number of its part. Empties the blocks."""
    n_items = len(meanings.vocabulary)
    dtype = item_dtype(n_items)
    writers = [
        _Writer(part, items, feature_of, dtype)
        for part, items in zip(parts, meanings.of_parts, strict=True)
    ]
    group = group if len(blocks) > 2 else group.alone(1)
    counted = group.map(lambda pair: writers[pair[0]].count(pair[1]), blocks)
    firsts = offsets_of(np.array([block.n_rows for _, block in blocks], np.int64))
    starts = offsets_of(np.array([total for total, _, _ in counted], np.int64))
    offsets, items = np.empty(firsts[-1] + 1, np.int64), np.empty(starts[-1], dtype)
    offsets[-1] = starts[-1]

    def write(index: int) -> None:
        (part, block), (_, lengths, ready) = blocks[index], counted[index]
        mine = offsets_of(lengths) + starts[index]
        offsets[firsts[index] : firsts[index + 1]] = mine[:-1]
        if ready is None:
            writers[part].fill(block, mine, items)
        else:
            items[mine[0] : mine[-1]] = ready
        block.grid, counted[index] = None, (0, lengths[:0].copy(), None)

    group.map(write, range(len(blocks)))
    return Rows(offsets, items, n_items)


class _Writer:
    def __init__(
        self, part: Part, items: np.ndarray, feature_of: np.ndarray, dtype: np.dtype
    ) -> None:
        self.firsts, self.items, self.dtype = part.firsts, items, dtype
        # With an extra element for the slot -1.
        self.feature_of = np.append(feature_of[part.columns], -1)
        self.has_gaps = np.append(np.diff(offsets_of(items < 0)[part.firsts]) > 0, False)

    def count(self, block: Block) -> tuple[int, np.ndarray, np.ndarray | None]:
        """The number of items, each row's share of them, and the items if they are known now."""
        lengths, ready = np.zeros(block.n_rows, np.int32), np.empty(0, self.dtype)
        if block.ragged:
            lengths, ready = kernel.make_sets(*self._ragged_items(block.ragged))
            block.ragged = None
            return len(ready), lengths, ready.astype(self.dtype)
        if not (grid := block.grid):
            return 0, lengths, ready
        columns = self._columns(grid.slots)
        gappy = columns[self.has_gaps[grid.slots[columns]]]
        if not len(gappy):
            return len(columns) * block.n_rows, np.broadcast_to(len(columns), block.n_rows), None
        lengths = len(columns) - kernel.count_gaps(grid, gappy, self.firsts[grid.slots], self.items)
        return int(lengths.sum()), lengths, None

    def fill(self, block: Block, offsets: np.ndarray, items: np.ndarray) -> None:
        assert block.grid
        slots = block.grid.slots
        kernel.fill(
            block.grid, self._columns(slots), self.firsts[slots], self.items, offsets, items
        )

    def _columns(self, slots: np.ndarray) -> np.ndarray:
        """A grid's feature columns, in the order of their items."""
        features = self.feature_of[slots]
        return np.argsort(features, kind="stable")[np.count_nonzero(features < 0) :]

    def _ragged_items(self, ragged: Ragged) -> tuple[np.ndarray, np.ndarray]:
        if ragged.omitted is None:
            return ragged.offsets, self.items[self.firsts[ragged.slots] :].take(ragged.codes)
        listed = self.items[self.firsts[ragged.slots] + ragged.codes]
        slots, codes = ragged.omitted
        defaults = self.items[self.firsts[slots] + codes]
        slots, defaults = slots[defaults >= 0], defaults[defaults >= 0]
        # Each row gets the defaults that are items, but for the columns that it lists.
        n_rows, width = len(ragged.offsets) - 1, len(slots)
        row = np.repeat(np.arange(n_rows), np.diff(ragged.offsets))
        offsets = ragged.offsets + width * np.arange(n_rows + 1)
        items = np.empty(offsets[-1], np.int32)
        items[np.arange(len(row)) + width * (row + 1)] = listed
        items[offsets[:-1, None] + np.arange(width)] = defaults
        place = np.full(len(self.firsts), -1)
        place[slots] = np.arange(width)
        overridden = place[ragged.slots] >= 0
        items[(offsets[row] + place[ragged.slots])[overridden]] = -1
        return offsets, items
