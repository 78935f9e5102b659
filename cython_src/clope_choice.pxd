# Where a row gains most. Nothing here changes the clusters, so threads may share them.
#
# A gain is known to within ROUNDING of its larger term. The `bar` is the highest gain that some
# candidate has for certain; of those that may reach it, staying goes first, then the oldest
# cluster, then a new one. That does not depend on the order in which candidates are met.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from clope_bounds cimport FEW_BANDS, NEVER, ROUNDING, margin_of, worth_with
from clope_cluster cimport Cluster, items_counted
from clope_index cimport BLOCK, COMMON, Holders, Index, list_of
from clope_lanes cimport (
    count_bits, count_in_binary, lanes, lanes_all, lanes_at_least, lanes_from_binary, lanes_load,
    lanes_store, lanes_sum,
)
from clope_state cimport State
from common cimport item_t, leading_zeros, popcount, resize, trailing_zeros

cdef enum:
    NEW = -2

cdef struct Candidate:
    double most  # its gain, rounded up
    int32_t number
    int32_t lacking  # items of the row

# One thread's working space, and what it has found for the row at hand.
cdef struct Search:
    double bar
    int32_t own, length, n_candidates
    uint8_t margin  # of the bar at the start of an indexed search; 0 if margins are not kept
    bint reshapes  # whether the chosen move would change a cluster's set of items
    int64_t work  # in steps of about a nanosecond
    int64_t blocks
    Candidate* candidates
    const uint8_t* band_of  # by row length
    uint32_t* common  # where the bits of the row's common items start
    uint32_t* rare
    uint8_t* shared  # by slot, the rare items that it shares with the row; all 0 between rows
    uint64_t* promising  # one bit for each block
    uint8_t[128] padding  # against false sharing


cdef inline int fit_search(Search* search, const State* state) except -1 nogil:
    cdef int64_t blocks = state.index.blocks
    if blocks > search.blocks:
        resize(&search.common, state.longest_row + 32, 4)
        resize(&search.rare, state.longest_row + 32, 4)
        resize(&search.candidates, blocks * BLOCK + 8, sizeof(Candidate))
        resize(&search.promising, blocks // BLOCK + 16, 8)
        resize(&search.shared, blocks + 2, BLOCK)
        memset(search.shared, 0, blocks * BLOCK)
        search.blocks = blocks
    return 0


cdef inline void free_search(Search* search) noexcept nogil:
    free(search.common)
    free(search.rare)
    free(search.candidates)
    free(search.promising)
    free(search.shared)


cdef inline double sure_new_gain(const State* state, int32_t length) noexcept nogil:
    return length * state.power[length] * (1 - ROUNDING)


cdef inline double most_by_staying(
    const State* state, Search* search, const item_t* items, int32_t length, int32_t own
) noexcept nogil:
    search.reshapes = False
    if own < 0:
        return -INFINITY
    cdef const Cluster* cluster = state.clusters + own
    cdef int32_t lost = 0
    if cluster.size == 1:
        lost = length
    elif cluster.once:
        lost = items_counted(cluster, items, length, 1)
    search.reshapes = lost > 0
    return cluster.worth * (1 + ROUNDING) - (
        (cluster.area - length) * (cluster.size - 1) * state.power[cluster.width - lost]
    )


cdef inline void consider(
    const State* state, Search* search, int32_t number, int32_t lacking
) noexcept nogil:
    cdef const Cluster* cluster = state.clusters + number
    cdef double after = worth_with(cluster, state.power, search.length, lacking)
    cdef double gain = after - cluster.worth, most = gain + ROUNDING * after
    search.candidates[search.n_candidates] = Candidate(most, number, lacking)
    search.n_candidates += most >= search.bar
    search.bar = max(search.bar, gain - ROUNDING * after)
    search.work += 3


cdef inline void search_block(
    const State* state, Search* search, const uint8_t* needs, int64_t block, lanes shared
) noexcept nogil:
    cdef lanes needed = lanes_load(needs + block * BLOCK), margins
    cdef uint64_t barely, passing = lanes_at_least(shared, needed)
    cdef uint8_t[BLOCK] counts
    cdef const int32_t* numbers = state.index.cluster_in + block * BLOCK
    cdef int lane
    if search.margin:
        margins = lanes_load(state.index.margins + (needs - state.index.needs) + block * BLOCK)
        barely = lanes_at_least(needed, shared)
        passing &= ~barely | lanes_at_least(margins, lanes_all(search.margin))
    if search.own >> 6 == block:
        passing &= ~(1ULL << (search.own & 63))
    if not passing:
        return
    lanes_store(counts, shared)
    while passing:
        lane = trailing_zeros(passing)
        passing &= passing - 1
        consider(state, search, numbers[lane], search.length - counts[lane])


cdef inline void search_block_for_long_row(
    const State* state, Search* search, const uint8_t* needs, int64_t block,
    const item_t* items, int32_t n_common,
) noexcept nogil:
    """Where one-byte counts could overflow."""
    cdef int32_t[BLOCK] shared
    cdef uint8_t[BLOCK] counts
    cdef lanes part
    cdef int32_t lane, slot, number, start, count
    for lane in range(BLOCK):
        shared[lane] = search.shared[block * BLOCK + lane]
    for start in range(0, n_common, 255):
        count = min(n_common - start, 255)
        part = count_bits(lanes_all(0), state.index.bits + block, search.common + start, count)
        lanes_store(counts, part)
        for lane in range(BLOCK):
            shared[lane] += counts[lane]
    for lane in range(BLOCK):
        slot = <int32_t>block * BLOCK + lane
        if needs[slot] == NEVER or shared[lane] < needs[slot] or slot == search.own:
            continue
        number = state.index.cluster_in[slot]
        if search.shared[slot] == NEVER:
            shared[lane] = search.length - items_counted(
                state.clusters + number, items, search.length, 0
            )
        consider(state, search, number, search.length - shared[lane])


cdef inline void search_blocks(
    const State* state, Search* search, const uint8_t* needs, int64_t first_block,
    uint64_t chosen, const item_t* items, int32_t n_common,
) noexcept nogil:
    cdef const uint64_t* bits = state.index.bits
    cdef uint64_t[BLOCK] digits
    cdef int64_t block, summed = -8
    cdef int n_digits = 64 - leading_zeros(n_common | 2)
    cdef lanes shared
    search.work += popcount(chosen) * (n_common // 2 + 2)
    while chosen:
        block = first_block + trailing_zeros(chosen)
        if search.length >= NEVER:
            search_block_for_long_row(state, search, needs, block, items, n_common)
            chosen &= chosen - 1
            continue
        if n_common >= 8 and block >= summed + 8 and popcount(chosen >> (block & 63) & 255) > 2:
            summed = block
            count_in_binary(bits + block, search.common, (n_common + 3) & ~3, digits)
        shared = lanes_load(search.shared + block * BLOCK)
        if block < summed + 8:
            shared = lanes_sum(shared, lanes_from_binary(&digits[block - summed], n_digits))
        else:
            shared = count_bits(shared, bits + block, search.common, n_common)
        search_block(state, search, needs, block, shared)
        chosen &= chosen - 1


cdef inline void search_index(
    const State* state, Search* search, const item_t* items, int64_t band, int32_t first_slot
) noexcept nogil:
    """Considers the clusters from this slot on that share enough items with the row."""
    cdef const Index* index = &state.index
    cdef const uint8_t* needs = index.needs + band * index.blocks * BLOCK
    cdef const uint8_t* least = index.least_need + band * index.padded_blocks
    cdef const Holders* holders
    cdef const int32_t* slots
    cdef uint8_t* shared = search.shared
    cdef uint64_t* promising = search.promising
    cdef uint32_t* common = search.common
    cdef uint32_t* rare = search.rare
    cdef int32_t i, j, slot, count, n_common = 0, n_rare = 0, length = search.length
    cdef int64_t word, first_word = first_slot >> 12, words = (index.slots + 4095) >> 12
    cdef int64_t work = words
    cdef uint32_t own = search.own
    cdef const Holders* by_item = index.holders
    while n_common < length and by_item[items[n_common]].count == COMMON:
        common[n_common] = by_item[items[n_common]].at
        n_common += 1
    for i in range(n_common, length):
        count = by_item[items[i]].count
        common[n_common], rare[n_rare] = by_item[items[i]].at, items[i]
        n_common += count == COMMON
        n_rare += count > (by_item[items[i]].at == own)  # a list of the own cluster alone is idle
    memset(common + n_common, 0, 12)
    if band < index.bands <= FEW_BANDS:
        search.margin = <uint8_t>max(margin_of(search.bar, state.bands.new_gain[band]), 0.0)

    # A block is worth a scan if the common items alone, or with one slot's rare ones, may do.
    cdef lanes enough = lanes_all(min(n_common, NEVER - 1))
    for word in range(first_word, words):
        promising[word] = lanes_at_least(enough, lanes_load(least + word * BLOCK))
    promising[first_word] &= ~0ULL << (first_slot >> 6 & 63)
    for i in range(n_rare):
        holders = index.holders + rare[i]
        slots, j = list_of(index, holders), holders.count - 1
        while j >= 0 and slots[j] >= first_slot:
            slot = slots[j]
            count = shared[slot] + (shared[slot] < NEVER)
            shared[slot] = count
            promising[slot >> 12] |= <uint64_t>(count + n_common >= needs[slot]) << (slot >> 6 & 63)
            j -= 1
        work += holders.count - j

    for word in range(first_word, words):
        search_blocks(state, search, needs, word * BLOCK, promising[word], items, n_common)

    for i in range(n_rare):
        holders = index.holders + rare[i]
        slots, j = list_of(index, holders), holders.count - 1
        while j >= 0 and slots[j] >= first_slot:
            shared[slots[j]] = 0
            j -= 1
    search.margin = 0
    search.work += work


cdef inline void search_all(
    const State* state, Search* search, const item_t* items, int64_t band, double bar
) noexcept nogil:
    cdef const uint8_t* needs = state.index.needs + band * BLOCK
    cdef int32_t i, length = search.length
    search.bar, search.n_candidates = bar, 0
    if state.index.blocks > 1:
        search_index(state, search, items, band, 0)
    elif length < NEVER:
        search_block(
            state, search, needs, 0, count_bits(lanes_all(0), state.index.bits, items, length)
        )
    else:
        for i in range(length):
            search.common[i] = items[i]
        search_block_for_long_row(state, search, needs, 0, items, length)


cdef inline int32_t choose(
    const State* state, Search* search, const item_t* items, int32_t length, int32_t own,
    double* rival,
) noexcept nogil:
    """The best cluster for a row that is in `own`: that one, another, or NEW.

    `rival` keeps, from pass to pass, the bar that the other clusters set for a row that stayed.
    """
    cdef double staying = most_by_staying(state, search, items, length, own)
    cdef double new = sure_new_gain(state, length)
    cdef int64_t band = search.band_of[length]
    cdef bint indexed = state.index.blocks > 1, may_found = state.alive < state.most_alive
    search.length, search.own = length, state.clusters[own].slot if own >= 0 else -1
    search.work += length + 10
    if state.index.last_pass and own >= 0 and staying >= rival[0]:
        search.bar, search.n_candidates = rival[0], 0
        if state.index.last_pass < state.index.slots:
            search_index(state, search, items, band, state.index.last_pass)
        if staying >= search.bar:
            rival[0] = search.bar
            return own

    cdef double bar = new if may_found else -INFINITY
    if indexed and state.index.bands <= FEW_BANDS and staying > new:
        # A little below staying, so that as a rival it outlasts small changes to the cluster.
        bar = max(bar, staying - staying / 512)
    search_all(state, search, items, band, bar)
    if not may_found and max(search.bar, staying) < new:
        search_all(state, search, items, state.index.bands, search.bar)
    if indexed:
        rival[0] = max(search.bar, new) if staying >= search.bar else INFINITY
    if staying >= search.bar:
        return own

    cdef Candidate best = Candidate(0, INT32_MAX, length)
    cdef int32_t i
    for i in range(search.n_candidates):
        if search.candidates[i].most >= search.bar and search.candidates[i].number < best.number:
            best = search.candidates[i]
    search.reshapes |= best.lacking > 0
    return NEW if best.number == INT32_MAX else best.number
