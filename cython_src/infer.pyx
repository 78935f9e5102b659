"""The likeliest value of a missing cell, from the concepts on a row's path."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport free

from cobweb_record cimport Seed, view_seed
from common cimport resize

cdef double NEGLIGIBLE = 1e-3

cdef struct Count:
    uint32_t item
    int32_t count

cdef struct Histogram:
    int64_t start, total
    int32_t length, column  # the column counts from 1, so that zeros mean none yet


cdef inline int64_t first_at_least(const int32_t* values, int64_t n, int64_t key) noexcept nogil:
    cdef int64_t low = 0
    while low < n:
        if values[(low + n) // 2] < key:
            low = (low + n) // 2 + 1
        else:
            n = (low + n) // 2
    return low


cdef class Guesser:
    """One thread's guesses. A node's histogram of a column is counted once, when first needed."""

    cdef object seed_arrays
    cdef Seed seed
    cdef const int32_t[::1] entries
    cdef const int64_t[::1] entry_starts
    cdef Histogram[::1] histograms
    cdef int32_t[::1] tally
    cdef double[::1] belief
    cdef uint32_t[::1] believed
    cdef Count* counts
    cdef int64_t n_counts, capacity, column

    def __init__(self, seed, int64_t n_items, entries, entry_starts):
        """entries[entry_starts[c]:entry_starts[c + 1]] are the seed's entries of column c."""
        self.seed_arrays, self.seed = seed, view_seed(seed)
        self.entries, self.entry_starts = entries, entry_starts
        fields = [("start", "i8"), ("total", "i8"), ("length", "i4"), ("column", "i4")]
        self.histograms = np.zeros(self.seed.n_nodes, fields)
        self.tally, self.belief = np.zeros(n_items, np.int32), np.zeros(n_items)
        self.believed = np.empty(n_items + 1, np.uint32)

    def __dealloc__(self):
        free(self.counts)

    cdef Histogram* histogram(self, int64_t node, int32_t column) except NULL nogil:
        cdef Histogram* histogram = &self.histograms[node]
        if histogram.column == column + 1:
            return histogram
        if column != self.column:
            self.column, self.n_counts = column, 0
        cdef const int32_t* entries = &self.entries[self.entry_starts[column]]
        cdef int64_t i, n = self.entry_starts[column + 1] - self.entry_starts[column]
        cdef int64_t low = first_at_least(entries, n, self.seed.offsets[node])
        cdef int64_t high = first_at_least(
            entries, n, self.seed.offsets[node + self.seed.records[node].extent]
        )
        cdef uint32_t item
        if self.n_counts + high - low > self.capacity:
            resize(&self.counts, 2 * (self.n_counts + high - low), sizeof(Count))
            self.capacity = 2 * (self.n_counts + high - low)
        histogram[0] = Histogram(self.n_counts, 0, 0, column + 1)
        for i in range(low, high):
            item = self.seed.items[entries[i]]
            if self.tally[item] == 0:
                self.counts[self.n_counts].item = item
                self.n_counts += 1
            self.tally[item] += self.seed.counts[entries[i]]
            histogram.total += self.seed.counts[entries[i]]
        histogram.length = self.n_counts - histogram.start
        for i in range(histogram.start, self.n_counts):
            self.counts[i].count = self.tally[self.counts[i].item]
            self.tally[self.counts[i].item] = 0
        return histogram

    cdef int64_t likeliest(
        self, int64_t node, int32_t column, double prior, double* probability
    ) except -1 nogil:
        """Each concept's counts are smoothed with `prior` rows' worth of its parent's estimate."""
        cdef Histogram* histogram
        cdef Count count
        cdef int64_t i, n_believed = 0, best = 0
        cdef double share, left = 1
        while True:
            histogram = self.histogram(node, column)
            share = left / (histogram.total + prior)
            for i in range(histogram.start, histogram.start + histogram.length):
                count = self.counts[i]
                self.believed[n_believed] = count.item
                n_believed += self.belief[count.item] == 0
                self.belief[count.item] += share * count.count
            left = share * prior
            if node == 0 or left < NEGLIGIBLE:
                break
            node -= self.seed.records[node].up
        probability[0] = 0
        for i in range(n_believed):
            share = self.belief[self.believed[i]] / (1 - left)
            if share > probability[0] or share == probability[0] and self.believed[i] < best:
                best, probability[0] = self.believed[i], share
            self.belief[self.believed[i]] = 0
        return best

    def guess(
        self,
        const int32_t[::1] cells,
        const int32_t[::1] leaves,
        const int32_t[::1] columns,
        double prior,
        int64_t[::1] items,
        double[::1] probabilities,
    ):
        """Fills the items and probabilities of these cells, which are sorted by column."""
        cdef int64_t i
        with nogil:
            for i in range(cells.shape[0]):
                items[cells[i]] = self.likeliest(
                    leaves[cells[i]], columns[cells[i]], prior, &probabilities[cells[i]]
                )
