# All the clusters, and the changes that keep their histograms and the index in step.

from libc.math cimport pow
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free
from libc.string cimport memset

from clope_bounds cimport MOST_BANDS, Bands, bound_cluster, is_bounded
from clope_cluster cimport Cluster, cell_of, claim_cell, item_in, list_items, make_room
from clope_index cimport (
    BLOCK, Index, add_holder, clear_index, drop_holder, free_index, set_needs, vacate
)
from common cimport item_t, resize

cdef enum:
    WIDTH_KEYS = 64  # a rebuilt index sorts clusters by width, up to this one

# A cluster's number is never used again, so the lower number is the older cluster.
cdef struct State:
    Cluster* clusters
    int64_t born, room, alive, most_alive
    int32_t longest_row
    double* power  # w^-r, for every width that one more row can bring about
    uint32_t* listed  # scratch for the items of any one cluster
    int64_t widths
    Bands bands
    Index index


cdef inline void free_state(State* state) noexcept nogil:
    cdef int64_t number
    for number in range(state.born):
        free(state.clusters[number].counts)
    free(state.clusters)
    free(state.power)
    free(state.listed)
    free_index(&state.index)


cdef inline int allow_width(State* state, int64_t width) except -1 nogil:
    cdef int64_t w, widths = width + state.longest_row + 1
    if widths > state.widths:
        widths += widths // 4
        resize(&state.power, widths, 8)
        resize(&state.listed, widths, 4)
        for w in range(state.widths, widths):
            state.power[w] = pow(w, -state.bands.repulsion) if w else 0
        state.widths = widths
    return 0


cdef inline void bound(State* state, Cluster* cluster) noexcept nogil:
    cdef uint8_t[MOST_BANDS] needs, margins
    bound_cluster(&state.bands, cluster, state.power, needs, margins)
    set_needs(&state.index, cluster.slot, needs, margins)


cdef inline int seat(State* state, int32_t number) except -1 nogil:
    """Puts a cluster in the next slot. Its needs are left to be set."""
    cdef Cluster* cluster = state.clusters + number
    cdef int32_t i
    cluster.slot, cluster.bounded_width = state.index.slots, 0
    state.index.slots += 1
    state.index.cluster_in[cluster.slot] = number
    for i in range(list_items(cluster, state.listed)):
        add_holder(&state.index, state.listed[i], cluster.slot)
    return 0


cdef inline int sort_key(const State* state, int32_t slot) noexcept nogil:
    cdef int age = (slot >= state.index.last_pass) + (slot >= state.index.this_pass)
    cdef int32_t width = state.clusters[state.index.cluster_in[slot]].width
    return age * WIDTH_KEYS + min(width, WIDTH_KEYS - 1)


cdef inline int rebuild(State* state, int64_t coming) except -1 nogil:
    """Seats the clusters afresh, with room for more. Alike ones share blocks, to be skipped."""
    cdef Index* index = &state.index
    cdef int32_t[3 * WIDTH_KEYS + 1] starts
    cdef int32_t* order = NULL
    cdef int32_t i, key
    cdef int64_t wanted = state.alive + coming
    # Clearing the index costs as much as there are items, so with many it must be seldom.
    cdef int64_t growth = 8 if index.n_items > 2**19 else 3
    memset(starts, 0, sizeof(starts))
    resize(&order, state.alive, 4)
    for i in range(index.slots):
        if index.cluster_in[i] >= 0:
            starts[sort_key(state, i) + 1] += 1
    for key in range(3 * WIDTH_KEYS):
        starts[key + 1] += starts[key]
    for i in range(index.slots):
        if index.cluster_in[i] >= 0:
            key = sort_key(state, i)
            order[starts[key]] = index.cluster_in[i]
            starts[key] += 1
    index.last_pass, index.this_pass = starts[WIDTH_KEYS - 1], starts[2 * WIDTH_KEYS - 1]
    try:
        clear_index(index, 1 if wanted <= BLOCK - 8 else (growth * wanted // BLOCK) | 1)
        if index.blocks == 1:
            index.last_pass = index.this_pass = 0
        for i in range(state.alive):
            seat(state, order[i])
            bound(state, state.clusters + order[i])
    finally:
        free(order)
    return 0


cdef inline int begin_pass(State* state) except -1 nogil:
    cdef Index* index = &state.index
    if index.blocks > 1:
        index.last_pass, index.this_pass = index.this_pass, index.slots
        if 2 * index.slots > 3 * state.alive or state.alive <= BLOCK - 16:
            rebuild(state, 0)
    return 0


cdef inline int32_t found_cluster(State* state) except -1 nogil:
    """A new, empty cluster; it must get rows and be closed before the next is opened."""
    if state.born == state.room:
        resize(&state.clusters, 2 * state.room + BLOCK, sizeof(Cluster))
        state.room = 2 * state.room + BLOCK
    if state.index.slots == state.index.blocks * BLOCK:
        rebuild(state, 1)
    memset(state.clusters + state.born, 0, sizeof(Cluster))
    state.born += 1
    state.alive += 1
    seat(state, <int32_t>state.born - 1)
    return <int32_t>state.born - 1


cdef inline Cluster* open_cluster(State* state, int32_t number, int64_t more) except NULL nogil:
    """Readies a cluster for a change that may bring this many items."""
    cdef Cluster* cluster = state.clusters + number
    cdef Index* index = &state.index
    if cluster.slot < index.this_pass:
        if index.slots == index.blocks * BLOCK:
            rebuild(state, 1)
        vacate(index, cluster.slot)
        seat(state, number)
    if more and (cluster.keys != NULL or cluster.cells == 0):
        make_room(cluster, more, index.n_items, number < BLOCK and index.n_items <= 2**15)
    return cluster


cdef inline int close_cluster(State* state, Cluster* cluster) except -1 nogil:
    if cluster.size == 0:
        vacate(&state.index, cluster.slot)
        free(cluster.counts)
        memset(cluster, 0, sizeof(Cluster))
        cluster.slot = -1
        state.alive -= 1
        return 0
    allow_width(state, cluster.width)
    cluster.worth = cluster.area * cluster.size * state.power[cluster.width]
    if not is_bounded(cluster):
        bound(state, cluster)
    return 0


cdef inline int recount(
    State* state, Cluster* cluster, uint32_t cell, int32_t change
) except -1 nogil:
    """Changes one count of an open cluster by anything but 0."""
    cdef int32_t before = cluster.counts[cell], after = before + change
    cluster.counts[cell] = after
    cluster.once += (after == 1) - (before == 1)
    if before == 0:
        cluster.width += 1
        add_holder(&state.index, item_in(cluster, cell), cluster.slot)
    elif after == 0:
        cluster.width -= 1
        drop_holder(&state.index, item_in(cluster, cell), cluster.slot)
    return 0


cdef inline int add_row(
    State* state, int32_t number, const item_t* items, int32_t length
) except -1 nogil:
    cdef Cluster* cluster = open_cluster(state, number, length)
    cdef int32_t* counts = cluster.counts
    cdef int32_t i
    if cluster.keys != NULL:
        for i in range(length):
            recount(state, cluster, claim_cell(cluster, items[i]), 1)
    else:
        for i in range(length):
            if counts[items[i]] > 1:
                counts[items[i]] += 1
            else:
                recount(state, cluster, items[i], 1)
    cluster.size += 1
    cluster.area += length
    return close_cluster(state, cluster)


cdef inline int remove_row(
    State* state, int32_t number, const item_t* items, int32_t length
) except -1 nogil:
    cdef Cluster* cluster = state.clusters + number
    cdef int32_t i
    if cluster.size > 1:
        open_cluster(state, number, 0)
        for i in range(length):
            recount(state, cluster, cell_of(cluster, items[i]), -1)
    cluster.size -= 1
    cluster.area -= length
    return close_cluster(state, cluster)
