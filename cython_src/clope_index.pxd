# From items to the clusters that hold them. Clusters sit in slots, 64 to a block.
#
# A common item has one bit for each slot, and a rare one a list of slots. With a single block,
# every item counts as common and is its own place in `bits`.
#
# A cluster that changes for the first time in a pass moves to a fresh slot at the end. So the
# clusters that changed since a row's last visit all lie past `last_pass`, also in every list.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from clope_bounds cimport FEW_BANDS, NEVER
from common cimport item_t, prefetch, resize, use_huge_pages

cdef enum:
    BLOCK = 64
    COMMON = -1

cdef struct Holders:
    int32_t count  # or COMMON
    uint32_t at  # where the bits or the list start; a list of one is the slot itself

cdef struct Index:
    int64_t n_items
    int64_t blocks  # allocated
    int64_t padded_blocks  # rounded up to whole vectors
    int32_t slots  # used, empty ones included
    int32_t last_pass, this_pass  # the first slot given out in each
    int32_t longest_list
    int bands
    int32_t* cluster_in  # by slot; -1 if empty
    uint8_t* needs  # by band, then slot; the band past the last lets every cluster through
    uint8_t* margins  # like needs, but only if the bands are few
    uint8_t* least_need  # by band, then block
    Holders* holders  # by item
    uint64_t* bits
    int64_t bits_used, bits_room
    int32_t* lists
    int64_t lists_used, lists_room


cdef inline void free_index(Index* index) noexcept nogil:
    free(index.cluster_in)
    free(index.needs)
    free(index.margins)
    free(index.least_need)
    free(index.holders)
    free(index.bits)
    free(index.lists)


cdef inline int clear_index(Index* index, int64_t blocks) except -1 nogil:
    cdef int64_t rows = index.bands + 1
    index.blocks, index.padded_blocks = blocks, (blocks // BLOCK + 1) * BLOCK
    index.slots = index.bits_used = index.lists_used = 0
    # Walking a longer list would cost more than scanning the item's bits.
    index.longest_list = <int32_t>(blocks // 4 + 1)
    resize(&index.cluster_in, blocks * BLOCK, 4)
    resize(&index.needs, rows * blocks, BLOCK)
    memset(index.needs, NEVER, rows * blocks * BLOCK)
    resize(&index.margins, rows * blocks * (index.bands <= FEW_BANDS), BLOCK)
    resize(&index.least_need, rows, index.padded_blocks)
    memset(index.least_need, NEVER, rows * index.padded_blocks)
    if blocks == 1:
        take_bits(index, index.n_items)
    else:
        resize(&index.holders, index.n_items, sizeof(Holders))
        if index.n_items > 2**19:
            use_huge_pages(index.holders, index.n_items * sizeof(Holders))
        memset(index.holders, 0, index.n_items * sizeof(Holders))
        take_bits(index, blocks)  # place 0 is that of no item, to pad sums with
    return 0


cdef inline int64_t take_from(
    void* pool_address, size_t size, int64_t* used, int64_t* room, int64_t count
) except -1 nogil:
    if used[0] + count > 0xFFFFFFFFLL:
        with gil:
            raise MemoryError("the clusters hold too many items for the index")
    if used[0] + count > room[0]:
        resize(pool_address, 2 * used[0] + count + 8, size)  # words are read eight at a time
        room[0] = 2 * used[0] + count
    used[0] += count
    return used[0] - count


cdef inline int64_t take_bits(Index* index, int64_t words) except -1 nogil:
    cdef int64_t at = take_from(&index.bits, 8, &index.bits_used, &index.bits_room, words)
    memset(index.bits + at, 0, 8 * words)
    return at


cdef inline int32_t* list_of(const Index* index, const Holders* holders) noexcept nogil:
    return <int32_t*>&holders.at if holders.count <= 1 else index.lists + holders.at


cdef inline void look_ahead(const Index* index, const item_t* items, int64_t count) noexcept nogil:
    """Starts to fetch a coming row's items, where there are too many to stay in the cache."""
    cdef int64_t i
    if item_t is uint32_t and index.blocks > 1:
        for i in range(count):
            prefetch(index.holders + items[i])


cdef inline void flip(uint64_t* bits, int32_t slot) noexcept nogil:
    bits[slot >> 6] ^= 1ULL << (slot & 63)


cdef inline int add_holder(Index* index, uint32_t item, int32_t slot) except -1 nogil:
    if index.blocks == 1:
        flip(index.bits + item, slot)
        return 0
    cdef Holders* holders = index.holders + item
    cdef int64_t i, at, count = holders.count
    if count >= index.longest_list:
        at = take_bits(index, index.blocks)
        for i in range(count):
            flip(index.bits + at, list_of(index, holders)[i])
        holders.count, holders.at = COMMON, <uint32_t>at
    if holders.count == COMMON:
        flip(index.bits + holders.at, slot)
        return 0
    # A list has room for 4, 8, 16, ... slots.
    if count == 1 or (count >= 4 and count & (count - 1) == 0):
        at = take_from(&index.lists, 4, &index.lists_used, &index.lists_room, max(2 * count, 4))
        memcpy(index.lists + at, list_of(index, holders), 4 * count)
        holders.at = <uint32_t>at
    holders.count += 1
    list_of(index, holders)[count] = slot
    return 0


cdef inline void drop_holder(Index* index, uint32_t item, int32_t slot) noexcept nogil:
    """The slot must be one of this pass."""
    if index.blocks == 1:
        flip(index.bits + item, slot)
        return
    cdef Holders* holders = index.holders + item
    if holders.count == COMMON:
        flip(index.bits + holders.at, slot)
        return
    cdef int32_t* slots = list_of(index, holders)
    cdef int32_t i = holders.count - 1
    while slots[i] != slot:
        i -= 1
    holders.count -= 1
    slots[i] = slots[holders.count]
    if holders.count == 1:
        holders.at = slots[0]


cdef inline void set_need(Index* index, int64_t band, int32_t slot, uint8_t need) noexcept nogil:
    cdef uint8_t* needs = index.needs + (band * index.blocks + (slot >> 6)) * BLOCK
    cdef uint8_t* least = index.least_need + band * index.padded_blocks + (slot >> 6)
    cdef uint8_t lowest = need, before = needs[slot & 63]
    cdef int lane
    needs[slot & 63] = need
    if need > before and before == least[0]:
        for lane in range(BLOCK):
            lowest = min(lowest, needs[lane])
        least[0] = lowest
    else:
        least[0] = min(least[0], need)


cdef inline void set_needs(
    Index* index, int32_t slot, const uint8_t* needs, const uint8_t* margins
) noexcept nogil:
    cdef int64_t band
    for band in range(index.bands):
        set_need(index, band, slot, needs[band])
        if index.bands <= FEW_BANDS:
            index.margins[band * index.blocks * BLOCK + slot] = margins[band]
    set_need(index, index.bands, slot, 0)


cdef inline void vacate(Index* index, int32_t slot) noexcept nogil:
    """The slot stays in its items' bits and lists until the index is rebuilt."""
    cdef int64_t band
    index.cluster_in[slot] = -1
    for band in range(index.bands + 1):
        set_need(index, band, slot, NEVER)
