"""Lays rows out in the order of a pass, so that every pass reads memory from front to back."""

import numpy as np

from hpccluster.kernels.pages import streamed

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from common cimport RowsView, prefetch, row_length, threads_for, view_rows

cdef enum:
    GUESSES = 4096


cdef inline void copy_row(uint8_t* target, const uint8_t* source, int64_t size) noexcept nogil:
    """Two overlapping copies of a fixed size are cheaper than a call."""
    if 16 <= size <= 32:
        memcpy(target, source, 16)
        memcpy(target + size - 16, source + size - 16, 16)
    else:
        memcpy(target, source, size)


cdef inline int64_t group_of(int32_t turn, const int64_t* edges, int64_t guess) noexcept nogil:
    while edges[guess + 1] <= turn:
        guess += 1
    return guess


cdef uint8_t* bytes_of(items) except? NULL:
    cdef uint8_t[::1] raw = items.view(np.uint8)
    return &raw[0] if raw.shape[0] else NULL


def in_turn(rows, const int32_t[::1] turns):
    """The offsets and items of the rows, with row i moved to place turns[i]."""
    cdef RowsView view = view_rows(rows)
    cdef int64_t row, width = view.item_bytes, filled = 0
    offsets_array, items_array = np.empty(view.n_rows + 1, np.int64), np.empty_like(rows.items)
    cdef int64_t[::1] offsets = offsets_array
    cdef uint8_t* items = bytes_of(items_array)
    with nogil:
        offsets[0] = 0
        for row in range(view.n_rows):
            offsets[turns[row] + 1] = row_length(&view, row)
        for row in range(view.n_rows):
            filled += offsets[row + 1]
            offsets[row + 1] = filled
        for row in range(view.n_rows):
            copy_row(
                items + offsets[turns[row]] * width,
                view.items + view.offsets[row] * width,
                row_length(&view, row) * width,
            )
    return offsets_array, items_array


def in_rounds(rows, int32_t[::1] turns, const int64_t[::1] edges, int threads):
    """Groups the rows by the edges between which their turn lies, in input order within a group.

    Returns the new offsets, items and turns, and the row at each edge. To save memory, `turns`
    is overwritten with each row's new place.
    """
    cdef RowsView view = view_rows(rows)
    cdef int64_t n = view.n_rows, n_groups = edges.shape[0] - 1, width = view.item_bytes
    cdef int64_t part, row, group, place, entry, length, shift = 0, placed = 0, filled = 0
    cdef int parts = threads_for(10 * n, threads)
    while edges[n_groups] >> shift >= GUESSES:
        shift += 1
    cdef int64_t[::1] guess = np.searchsorted(edges, np.arange(GUESSES) << shift, "right") - 1
    # Each part's rows and entries in each group; then where the next ones go.
    cdef int64_t[:, :, ::1] cursor = np.zeros((parts, n_groups + 8, 2), np.int64)
    offsets_array, turns_array = streamed(n + 1, np.int64), streamed(n, np.int32)
    items_array = streamed(len(rows.items), rows.items.dtype)
    starts_array = np.full(n_groups + 1, n, np.int64)
    cdef int64_t[::1] offsets = offsets_array, starts = starts_array
    cdef int32_t[::1] new_turns = turns_array
    cdef uint8_t* items = bytes_of(items_array)

    for part in prange(parts, nogil=True, num_threads=parts):
        for row in range(n * part // parts, n * (part + 1) // parts):
            group = group_of(turns[row], &edges[0], guess[turns[row] >> shift])
            cursor[part, group, 0] += 1
            cursor[part, group, 1] += row_length(&view, row)
    for group in range(n_groups):
        starts[group] = placed
        for part in range(parts):
            placed, cursor[part, group, 0] = placed + cursor[part, group, 0], placed
            filled, cursor[part, group, 1] = filled + cursor[part, group, 1], filled
    offsets[n] = filled
    for part in prange(parts, nogil=True, num_threads=parts):
        for row in range(n * part // parts, n * (part + 1) // parts):
            group = group_of(turns[row], &edges[0], guess[turns[row] >> shift])
            length = row_length(&view, row)
            place, entry = cursor[part, group, 0], cursor[part, group, 1]
            cursor[part, group, 0], cursor[part, group, 1] = place + 1, entry + length
            new_turns[place], turns[row], offsets[place] = turns[row], <int32_t>place, entry
            copy_row(items + entry * width, view.items + view.offsets[row] * width, length * width)
            # There are more streams here than the processor follows by itself.
            prefetch(items + entry * width + 128)
            prefetch(&offsets[place] + 8)
            prefetch(&new_turns[place] + 16)
    return offsets_array, items_array, turns_array, starts_array


def unplaced(int64_t n_rows, int threads):
    """The label -1 for each row."""
    result = streamed(n_rows, np.int32)
    cdef int32_t[::1] labels = result
    cdef int64_t row
    for row in prange(n_rows, nogil=True, num_threads=threads_for(n_rows, threads)):
        labels[row] = -1
    return result


def gather(const int32_t[::1] table, const int32_t[::1] places, int32_t[::1] found, int threads):
    """found = table[places], where the place -1 gives -1. `found` may be `places`."""
    cdef int64_t i, n = places.shape[0]
    for i in prange(n, nogil=True, num_threads=threads_for(n, threads)):
        found[i] = table[places[i]] if places[i] >= 0 else -1
