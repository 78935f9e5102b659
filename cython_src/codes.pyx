"""From the codes that cells.pyx gives to rows of items.

A grid is a hpccluster.data.blocks.Grid. The code c of its column j means meanings[bases[j] + c]:
an item, or -1 for none.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.stdlib cimport qsort

from common cimport item_t

ctypedef fused code_t:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    # This many rows' items stay in cache while they are written column by column.
    TILE = 512
    SHORT = 48


cdef inline uint32_t code_at(const uint8_t* codes, int width, int64_t row) noexcept nogil:
    if width == 1:
        return codes[row]
    return (<const uint16_t*>codes)[row] if width == 2 else (<const uint32_t*>codes)[row]


def look_up(grid, const int64_t[::1] columns, const int64_t[::1] bases):
    """bases[j] + code for each of the columns (first axis) and each row."""
    cdef const uint8_t[::1] packed = grid.codes
    cdef const uint8_t* codes = &packed[0] if packed.shape[0] else NULL
    cdef const uint8_t[::1] widths = grid.widths
    cdef const int64_t[::1] starts = grid.starts
    cdef int64_t i, j, row, n = grid.n_rows
    result = np.empty((columns.shape[0], n), np.int64)
    cdef int64_t[:, ::1] found = result
    with nogil:
        for i in range(columns.shape[0]):
            j = columns[i]
            for row in range(n):
                found[i, row] = bases[j] + code_at(codes + starts[j], widths[j], row)
    return result


def count_gaps(
    grid, const int64_t[::1] columns, const int64_t[::1] bases, const int32_t[::1] meanings
):
    """For each row, how many of these columns give no item."""
    cdef const uint8_t[::1] packed = grid.codes
    cdef const uint8_t* codes = &packed[0] if packed.shape[0] else NULL
    cdef const uint8_t[::1] widths = grid.widths
    cdef const int64_t[::1] starts = grid.starts
    cdef int64_t i, row, n = grid.n_rows
    result = np.zeros(n, np.int32)
    cdef int32_t[::1] gaps = result
    cdef const int32_t* meaning
    cdef const uint8_t* column
    cdef int width
    with nogil:
        for i in range(columns.shape[0]):
            meaning, column = &meanings[bases[columns[i]]], codes + starts[columns[i]]
            width = widths[columns[i]]
            for row in range(n):
                gaps[row] += meaning[code_at(column, width, row)] < 0
    return result


cdef inline void write_column(
    const code_t* codes, int64_t n, const int32_t* meaning, item_t* out, int64_t stride,
    item_t** ends,
) noexcept nogil:
    cdef int64_t row
    cdef int32_t item
    cdef item_t unused
    cdef item_t* place
    if stride:
        for row in range(n):
            out[row * stride] = <item_t>meaning[codes[row]]
    else:
        for row in range(n):
            item, place = meaning[codes[row]], ends[row]
            ends[row] = place + (item >= 0)
            place = place if item >= 0 else &unused
            place[0] = <item_t>item


def fill(
    grid, const int64_t[::1] columns, const int64_t[::1] bases, const int32_t[::1] meanings,
    const int64_t[::1] offsets, item_t[::1] items,
):
    """Writes the items of these columns, in this order, from each row's offset on."""
    cdef const uint8_t[::1] packed = grid.codes
    cdef const uint8_t* codes = &packed[0] if packed.shape[0] else NULL
    cdef const uint8_t[::1] widths = grid.widths
    cdef const int64_t[::1] starts = grid.starts
    cdef int64_t i, j, row, rows, stride, first = 0, n = grid.n_rows, length = columns.shape[0]
    cdef item_t* ends[TILE]
    cdef item_t* out
    cdef const int32_t* meaning
    cdef const uint8_t* column
    if offsets[n] == offsets[0]:
        return
    cdef item_t* all_items = &items[0]
    with nogil:
        while first < n:
            rows = min(TILE, n - first)
            stride = length if offsets[first + rows] - offsets[first] == rows * length else 0
            for row in range(0 if stride else rows):
                ends[row] = all_items + offsets[first + row]
            for i in range(length):
                j = columns[i]
                meaning, column = &meanings[bases[j]], codes + starts[j] + first * widths[j]
                out = all_items + offsets[first] + (i if stride else 0)
                if widths[j] == 1:
                    write_column(column, rows, meaning, out, stride, ends)
                elif widths[j] == 2:
                    write_column(<const uint16_t*>column, rows, meaning, out, stride, ends)
                else:
                    write_column(<const uint32_t*>column, rows, meaning, out, stride, ends)
            first += rows


cdef int compare(const void* a, const void* b) noexcept nogil:
    return (<const int32_t*>a)[0] - (<const int32_t*>b)[0]


cdef inline bint rises(const int32_t* items, int64_t n) noexcept nogil:
    """Whether the items other than -1 are in order already."""
    cdef int32_t highest = -1
    cdef int64_t i
    for i in range(n):
        if 0 <= items[i] < highest:
            return False
        highest = max(highest, items[i])
    return True


def make_sets(const int64_t[::1] offsets, int32_t[::1] items):
    """Sorts each row in place, drops repeats and -1, and closes the holes: (lengths, items)."""
    cdef int64_t row, i, j, n, start, place, kept = 0, n_rows = offsets.shape[0] - 1
    cdef int32_t item, last
    cdef int32_t[SHORT] few
    cdef const int32_t* ordered
    result = np.zeros(n_rows, np.int32)
    cdef int32_t[::1] lengths = result
    with nogil:
        for row in range(n_rows):
            start, n = offsets[row], offsets[row + 1] - offsets[row]
            if n > SHORT:
                if not rises(&items[start], n):
                    qsort(&items[start], n, sizeof(int32_t), compare)
                ordered = &items[start]
            else:
                # Counting the smaller items has no branch to mispredict. Repeats share a place.
                for i in range(n):
                    few[i] = -1
                for i in range(n):
                    item, place = items[start + i], 0
                    for j in range(n):
                        place += items[start + j] < item
                    few[place] = item
                ordered = few
            last, start = -1, kept
            for i in range(n):
                if ordered[i] > last:
                    last = items[kept] = ordered[i]
                    kept += 1
            lengths[row] = kept - start
    return result, np.asarray(items)[:kept]


def bin_of(const double[::1] edges, const double[::1] numbers):
    """How many of the rising edges lie below each number, without searchsorted's branches."""
    cdef int64_t i, low, left, half, n = numbers.shape[0]
    result = np.zeros(n, np.int64)
    cdef int64_t[::1] bins = result
    with nogil:
        for i in range(n if edges.shape[0] else 0):
            low, left = 0, edges.shape[0]
            while left > 1:
                half = left // 2
                low += half * (edges[low + half - 1] < numbers[i])
                left -= half
            bins[i] = low + (edges[low] < numbers[i])
    return result


def with_defaults(
    const int64_t[::1] offsets, const int32_t[::1] listed, const int64_t[::1] places,
    const int32_t[::1] defaults,
):
    """Each row as the defaults and then its listed items: (offsets, items).

    A listed item that has a place among the defaults, not -1, stands there and leaves -1 behind.
    """
    cdef int64_t row, i, at, width = defaults.shape[0], n = offsets.shape[0] - 1
    result = np.full(offsets[n] + n * width, -1, np.int32)
    cdef int32_t[::1] items = result
    with nogil:
        for row in range(n):
            at = offsets[row] + row * width
            for i in range(width):
                items[at + i] = defaults[i]
            for i in range(offsets[row], offsets[row + 1]):
                items[at + places[i] if places[i] >= 0 else i + (row + 1) * width] = listed[i]
    return np.asarray(offsets) + width * np.arange(n + 1), result
