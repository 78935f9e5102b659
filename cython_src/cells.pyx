"""Turns the cells of Arrow arrays into codes, with one dictionary per column.

Arrays come through Arrow's C data interface, so that a column costs no Python step. Whole numbers
and booleans are entered as their texts, and a null as the empty text.
"""

import numpy as np

from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport fabs, isinf, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from arrow_c cimport ArrowArray, ArrowSchema, bit, has_nulls, integer_at, is_known, same_texts
from common cimport resize
from dictionary cimport Dictionary, code_of, grow_slots, release

cdef enum:
    # Starts the 8 bytes of a fraction; no UTF-8 text holds it.
    FRACTION = 255
    SMALL = 1024
    # With this many texts, nearly all seen once, looking them up no longer saves memory.
    MANY = 32768

ctypedef fused index_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused offset_t:
    int32_t
    int64_t


cdef inline int64_t enter_word(
    Dictionary* d, const char* word, int length, uint32_t count
) except -1 nogil:
    return code_of(d, <const uint8_t*>word, length, length, count)


cdef int64_t enter_integer(Dictionary* d, char kind, int64_t value, uint32_t count) except -1 nogil:
    cdef char[32] digits
    cdef int at = 24
    cdef bint negative = value < 0 and kind != b"L"
    cdef uint64_t rest = -<uint64_t>value if negative else <uint64_t>value
    if kind == b"b":
        return enter_word(d, "True", 4, count) if value else enter_word(d, "False", 5, count)
    while rest or at == 24:
        at -= 1
        digits[at] = 48 + rest % 10
        rest //= 10
    digits[at - 1] = b"-"
    at -= negative
    return code_of(d, <uint8_t*>digits + at, 24 - at, 8, count)


cdef int64_t enter(
    Dictionary* d, const ArrowSchema* schema, const ArrowArray* array, int64_t at, uint32_t count
) except -1 nogil:
    """Counts one cell of any type."""
    cdef char kind = schema.format[0]
    cdef int64_t start, stop
    cdef double number
    cdef uint8_t[9] tagged
    at += array.offset
    if kind == b"n" or (has_nulls(array) and not bit(array.buffers[0], at)):
        return enter_word(d, "", 0, count)
    if kind in b"uU":
        kind = b"i" if kind == b"u" else b"l"
        start = integer_at(kind, array.buffers[1], at)
        stop = integer_at(kind, array.buffers[1], at + 1)
        return code_of(d, <const uint8_t*>array.buffers[2] + start, stop - start, 0, count)
    if kind in b"fg":
        if kind == b"f":
            number = (<const float*>array.buffers[1])[at]
        else:
            number = (<const double*>array.buffers[1])[at]
        if isnan(number):
            return enter_word(d, "", 0, count)
        if isinf(number):
            return enter_word(d, "inf", 3, count) if number > 0 else enter_word(d, "-inf", 4, count)
        if fabs(number) < 1e15 and number == <int64_t>number:
            return enter_integer(d, b"l", <int64_t>number, count)
        tagged[0] = FRACTION
        memcpy(tagged + 1, &number, 8)
        return code_of(d, tagged, 9, 9, count)
    start = integer_at(kind, array.buffers[1], at)
    if schema.dictionary == NULL:
        return enter_integer(d, kind, start, count)
    if not 0 <= start < array.dictionary.length:
        with gil:
            raise ValueError("an index lies outside its dictionary")
    return enter(d, schema.dictionary, array.dictionary, start, count)


cdef int enter_texts(
    Dictionary* d, const ArrowArray* array, const offset_t* offsets, int64_t first, int64_t step,
    int64_t n, uint32_t* codes,
) except -1 nogil:
    cdef const uint8_t* text = <const uint8_t*>array.buffers[2]
    cdef int64_t i, start, end = offsets[array.offset + array.length]
    offsets += array.offset + first
    for i in range(n):
        start = offsets[i * step]
        codes[i] = code_of(d, text + start, offsets[i * step + 1] - start, end - start, 1)
    return 0


cdef int enter_small(
    Dictionary* d, const ArrowSchema* schema, const ArrowArray* array, const index_t* values,
    int64_t n, int64_t null, uint32_t* codes,
) except -1 nogil:
    """Counts small integers or indices first, and enters each once. 0 if they are not small."""
    cdef uint32_t[4][SMALL] tallies
    cdef uint32_t[SMALL] code
    cdef uint32_t count
    cdef int64_t i, lane
    cdef index_t bound = 0
    for i in range(n):
        bound |= values[i]
    if bound >= SMALL or <int64_t>bound >= 4 * n or (schema.format[0] == b"c" and bound > 127):
        return 0
    for lane in range(4):
        memset(tallies[lane], 0, (bound + 1) * sizeof(uint32_t))
    # Four tallies, so that equal neighbours do not wait for each other.
    for i in range(n // 4):
        for lane in range(4):
            tallies[lane][values[4 * i + lane]] += 1
    for i in range(n - n % 4, n):
        tallies[0][values[i]] += 1
    for i in range(<int64_t>bound + 1):
        count = tallies[0][i] + tallies[1][i] + tallies[2][i] + tallies[3][i]
        if count == 0:
            continue
        if i == null:
            code[i] = enter_word(d, "", 0, count)
        elif schema.dictionary == NULL:
            code[i] = enter_integer(d, schema.format[0], i - null - 1, count)
        elif i - null - 1 < array.dictionary.length:
            code[i] = enter(d, schema.dictionary, array.dictionary, i - null - 1, count)
        else:
            return 0
    for i in range(n):
        codes[i] = code[values[i]]
    return 1


cdef int enter_integers(
    Dictionary* d, const ArrowSchema* schema, const ArrowArray* array, int64_t first, int64_t n,
    uint32_t* codes,
) except -1 nogil:
    cdef char kind = schema.format[0]
    cdef const void* data = array.buffers[1]
    cdef int64_t i, at = array.offset + first
    cdef uint64_t value
    cdef bint nulls = has_nulls(array)
    if nulls or kind == b"b":
        for i in range(n):
            value = min(<uint64_t>integer_at(kind, data, at + i), <uint64_t>SMALL) + 1
            codes[i] = value if not nulls or bit(array.buffers[0], at + i) else 0
        return enter_small(d, schema, array, <const uint32_t*>codes, n, 0, codes)
    if kind in b"cC":
        return enter_small(d, schema, array, <const uint8_t*>data + at, n, -1, codes)
    if kind in b"sS":
        return enter_small(d, schema, array, <const uint16_t*>data + at, n, -1, codes)
    if kind in b"iI":
        return enter_small(d, schema, array, <const uint32_t*>data + at, n, -1, codes)
    return enter_small(d, schema, array, <const uint64_t*>data + at, n, -1, codes)


cdef int enter_indices(
    Dictionary* d, const ArrowSchema* schema, const ArrowArray* array, int64_t first, int64_t n,
    int64_t call, uint32_t* codes,
) except -1 nogil:
    """For a large dictionary, whose texts are looked up once while batches share it."""
    cdef int64_t i, index, code, size = array.dictionary.length, at = array.offset + first
    cdef char kind = schema.format[0], text_kind = schema.dictionary.format[0]
    cdef bint nulls = has_nulls(array)
    if not (
        text_kind in b"uU" and d.indexed_in == 256 * (call - 1) + text_kind and size
        and same_texts(<const ArrowArray*>d.indexed, array.dictionary, text_kind)
    ):
        resize(&d.codes_of_indices, size, sizeof(int32_t))
        memset(d.codes_of_indices, 255, size * sizeof(int32_t))
    d.indexed, d.indexed_in = array.dictionary, 256 * call + text_kind
    cdef int32_t* known = d.codes_of_indices
    cdef const int32_t* indices = <const int32_t*>array.buffers[1]
    for i in range(n):
        index = indices[at + i] if kind == b"i" else integer_at(kind, indices, at + i)
        if not 0 <= index < size or (nulls and not bit(array.buffers[0], at + i)):
            code = enter(d, schema, array, first + i, 1)
        elif known[index] < 0:
            code = known[index] = enter(d, schema, array, first + i, 1)
        else:
            code = known[index]
            d.counts[code] += 1
        codes[i] = code
    return 0


cdef int enter_column(
    Dictionary* d, const ArrowSchema* schema, const ArrowArray* array, int64_t first, int64_t step,
    int64_t n, int64_t call, uint32_t* codes,
) except -1 nogil:
    cdef char kind = schema.format[0]
    cdef int64_t i
    if n == 0:
        return 0
    if kind == b"u" and not has_nulls(array):
        return enter_texts(d, array, <const int32_t*>array.buffers[1], first, step, n, codes)
    if kind == b"U" and not has_nulls(array):
        return enter_texts(d, array, <const int64_t*>array.buffers[1], first, step, n, codes)
    if schema.dictionary != NULL and array.dictionary.length >= SMALL and step == 1:
        return enter_indices(d, schema, array, first, n, call, codes)
    if kind in b"uUfgn" or step > 1 or not enter_integers(d, schema, array, first, n, codes):
        for i in range(n):
            codes[i] = enter(d, schema, array, first + i * step, 1)
    return 0


cdef class Exported:
    """An Arrow array or record batch, held in its C form."""

    cdef object capsules
    cdef ArrowSchema* schema
    cdef ArrowArray* array

    def __cinit__(self, data):
        self.capsules = data.__arrow_c_array__()
        self.schema = <ArrowSchema*>PyCapsule_GetPointer(self.capsules[0], "arrow_schema")
        self.array = <ArrowArray*>PyCapsule_GetPointer(self.capsules[1], "arrow_array")

    def unknown_columns(self):
        """The columns of a batch that must be cast to text first."""
        return [i for i in range(self.schema.n_children) if not is_known(self.schema.children[i])]


cdef class Dictionaries:
    """One dictionary per slot. For one thread at a time."""

    cdef Dictionary* all
    cdef int64_t n_slots
    cdef uint32_t* codes
    cdef uint8_t* packed
    # grid and run each keep the cells of their latest call alive, for enter_indices.
    cdef Exported latest_grid, latest_run
    cdef int64_t grids, runs

    def __dealloc__(self):
        cdef int64_t slot
        for slot in range(self.n_slots):
            release(self.all + slot)
        free(self.all)
        free(self.codes)
        free(self.packed)

    def widen(self, int64_t n_slots):
        resize(&self.all, max(n_slots, self.n_slots), sizeof(Dictionary))
        while self.n_slots < n_slots:
            memset(self.all + self.n_slots, 0, sizeof(Dictionary))
            self.n_slots += 1
            grow_slots(self.all + self.n_slots - 1)

    def grid(self, Exported cells, const int32_t[::1] slots, int64_t n):
        """Enters n rows of a batch, or of an array that lists cells row by row; slot -1 is skipped.

        Returns a view, good until the next call, of the codes column by column; and each
        column's bytes per code.
        """
        cdef int64_t i, column, used = 0, width = slots.shape[0]
        widths_array = np.zeros(width, np.uint8)
        cdef uint8_t[::1] widths = widths_array
        cdef Dictionary* d
        cdef uint8_t* out
        resize(&self.codes, n, sizeof(uint32_t))
        resize(&self.packed, (n + 3) * width, sizeof(uint32_t))
        cdef uint32_t* codes = self.codes
        self.grids += 1
        with nogil:
            for column in range(width):
                if slots[column] < 0:
                    continue
                d = self.all + slots[column]
                if cells.schema.format[0] == b"+":
                    enter_column(
                        d, cells.schema.children[column], cells.array.children[column],
                        cells.array.offset, 1, n, self.grids, codes,
                    )
                else:
                    enter_column(d, cells.schema, cells.array, column, width, n, self.grids, codes)
                d.cells += n
                d.lists_only |= d.n > MANY and 10 * d.n > 9 * d.cells
                widths[column] = 1 if d.n <= 256 else 2 if d.n <= 65536 else 4
                out = self.packed + used
                if widths[column] == 1:
                    for i in range(n):
                        out[i] = <uint8_t>codes[i]
                elif widths[column] == 2:
                    for i in range(n):
                        (<uint16_t*>out)[i] = <uint16_t>codes[i]
                else:
                    memcpy(out, codes, 4 * n)
                used += (n + 3) // 4 * 4 * widths[column]
        self.latest_grid = cells
        return PyMemoryView_FromMemory(<char*>self.packed, used, PyBUF_READ), widths_array

    def run(self, Exported cells, int64_t slot):
        """The codes of a one-column batch, all in one slot."""
        cdef int64_t n = cells.array.length
        result = np.empty(n + 1, np.uint32)
        cdef uint32_t[::1] codes = result
        self.runs += 1
        with nogil:
            enter_column(
                self.all + slot, cells.schema.children[0], cells.array.children[0],
                cells.array.offset, 1, n, self.runs, &codes[0],
            )
        self.latest_run = cells
        return result[:n]

    def scattered(self, Exported cells, const int32_t[::1] slots, const int64_t[::1] counts):
        """Enters cell i counts[i] times into slots[i], and returns the codes."""
        cdef int64_t i
        result = np.zeros(slots.shape[0], np.uint32)
        cdef uint32_t[::1] codes = result
        with nogil:
            for i in range(slots.shape[0]):
                if slots[i] >= 0 and counts[i]:
                    codes[i] = enter(self.all + slots[i], cells.schema, cells.array, i, counts[i])
        return result

    def sizes(self):
        return np.array([self.all[slot].n for slot in range(self.n_slots)], np.int64)

    def drain(self, int64_t first, int64_t stop):
        """Empties these slots for good: (offsets, text, counts, fractions) of their entries.

        A fraction has the text "."; other entries have the fraction 0.
        """
        cdef int64_t slot, i, length, n = 0, size = 0
        cdef Dictionary* d
        for slot in range(first, stop):
            d = self.all + slot
            n += d.n
            size += d.offsets[d.n] if d.n else 0
        arrays = np.zeros(n + 1, np.int64), np.empty(size + 1, np.uint8), np.empty(n, np.uint32)
        fractions_array = np.zeros(n)
        cdef int64_t[::1] offsets = arrays[0]
        cdef uint8_t[::1] text = arrays[1]
        cdef uint32_t[::1] counts = arrays[2]
        cdef double[::1] fractions = fractions_array
        n = size = 0
        self.latest_grid = self.latest_run = None
        with nogil:
            for slot in range(first, stop):
                d = self.all + slot
                for i in range(d.n):
                    length = d.offsets[i + 1] - d.offsets[i]
                    if length == 9 and d.text[d.offsets[i]] == FRACTION:
                        memcpy(&fractions[n], d.text + d.offsets[i] + 1, 8)
                        text[size], length = b".", 1
                    else:
                        memcpy(&text[size], d.text + d.offsets[i], length)
                    size += length
                    counts[n] = d.counts[i]
                    n += 1
                    offsets[n] = size
                release(d)
        return (*arrays, fractions_array)
