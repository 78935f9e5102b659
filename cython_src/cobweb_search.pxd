# Scores a node's children for a row. Nothing here changes the tree, so threads can share it.

from libc.stdint cimport INT64_MIN, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from arena cimport allocate, allocate_zeros
from cobweb_items cimport Entries, Row, pack_row
from cobweb_nodes cimport FEW, NONE, Node, Tree, Twins
from cobweb_planes cimport LANES, Counts, Shape, four_overlaps, four_wide_overlaps, layers_for
from cobweb_quads cimport (
    Reals, Wholes, bits_of, four_reals, four_wholes, from_bits, signs_of, sum_reals, to_reals,
    turned, turned_wholes
)
from common cimport RowsView, likely, prefetch, trailing_zeros, unlikely

cdef enum:
    ABREAST = 8

cdef struct Four:
    const Node* a
    const Node* b
    const Node* c
    const Node* d
    int64_t last  # the place of the last candidate, counted from a

cdef struct Scored:
    Reals gains
    Wholes ranks
    double values

# One thread's working space.
cdef struct Search:
    const int32_t* candidates
    int32_t n_candidates, layers
    int32_t best, second  # places among the candidates
    double values  # the candidates' sum of Q / n
    int64_t* common  # by candidate: its counts of the row's common items, summed
    double* gains  # by candidate: how its Q / n would rise with the row
    int64_t* ranks  # by candidate: the higher wins a tie
    int64_t* rare  # by node: its counts of the row's rare items, summed; zeros between rows
    int32_t* marked  # the nodes where `rare` is not zero
    int32_t n_marked
    int32_t* spare_nodes
    uint32_t* rare_items
    uint64_t* bits
    uint8_t[64] podiums  # by who wins the six pairs of the first four: best + 4 * second


cdef inline int64_t rows_abreast(const Tree* tree) noexcept nogil:
    # The marks of rare items are for one row at a time.
    return 1 if tree.items.n_rare else ABREAST


cdef inline void list_podiums(uint8_t* podiums) noexcept nogil:
    """Bit i says that i beats the next of the four, and bit 4 + i the one after that."""
    cdef int outcome, pair, won, best, second
    cdef int[FEW] standing  # 4 * losses + place
    for outcome in range(64):
        standing[:] = [0, 1, 2, 3]
        for pair in range(6):
            won = outcome >> pair & 1
            standing[(pair + won * (1 + pair // 4)) & 3] += 4
        best = min(standing[0], standing[1], standing[2], standing[3]) & 3
        standing[best] = 64
        second = min(standing[0], standing[1], standing[2], standing[3]) & 3
        podiums[outcome] = best + 4 * second


cdef inline int start_search(Search* search, Tree* tree, int64_t longest_row) except -1 nogil:
    cdef int64_t nodes = tree.capacity + FEW
    search.gains = <double*>allocate(&tree.reserve, 8 * nodes)
    search.ranks = <int64_t*>allocate(&tree.reserve, 8 * nodes)
    search.common = <int64_t*>allocate(&tree.reserve, 8 * nodes)
    search.rare = <int64_t*>allocate_zeros(&tree.arena, 8 * nodes if tree.items.n_rare else 0)
    search.marked = <int32_t*>allocate(&tree.reserve, 4 * nodes)
    search.spare_nodes = <int32_t*>allocate(&tree.reserve, 4 * nodes)
    search.rare_items = <uint32_t*>allocate(&tree.arena, 4 * longest_row)
    search.bits = <uint64_t*>allocate(&tree.arena, 8 * tree.planes.shape.width * ABREAST)
    search.n_marked = 0
    memset(search.common, 0, 8 * FEW)
    list_podiums(search.podiums)
    return 0


cdef inline Row load_row(
    const Tree* tree, Search* search, const RowsView* rows, int64_t index, int64_t lane
) noexcept nogil:
    cdef int64_t width = tree.planes.shape.width
    return pack_row(&tree.items, rows, index, width, search.bits + lane * width, search.rare_items)


cdef inline void mark_rare(const Tree* tree, Search* search, const Row* row) noexcept nogil:
    """Finds the leaves that share a rare item with the row, and adds up toward the root."""
    cdef int64_t* rare = search.rare
    cdef int32_t* marked = search.marked
    cdef const int32_t* parents = tree.parents
    cdef int64_t i, j, low, count = 0
    cdef int32_t node
    cdef Entries holders
    for i in range(search.n_marked):
        rare[marked[i]] = 0
    for i in range(row.n_rare):
        holders = tree.items.holders[row.rare[i]]
        for j in range(holders.length):
            node = holders.at[j].key
            marked[count] = node
            count += rare[node] == 0
            rare[node] += holders.at[j].count
    cdef int64_t n_leaves = count
    # List each ancestor once, after its parent, with a 1 that says so.
    for i in range(n_leaves):
        low, node = count, parents[marked[i]]
        while node != NONE and rare[node] == 0:
            rare[node], marked[count] = 1, node
            count += 1
            node = parents[node]
        for j in range((count - low) // 2):
            marked[low + j], marked[count - 1 - j] = marked[count - 1 - j], marked[low + j]
        if parents[marked[i]] != NONE:
            rare[parents[marked[i]]] += rare[marked[i]]
    for i in range(count - 1, n_leaves - 1, -1):
        node = marked[i]
        rare[node] -= 1
        if parents[node] != NONE:
            rare[parents[node]] += rare[node]
    search.n_marked = count


cdef inline int64_t rare_at(const Search* search, int32_t node) noexcept nogil:
    return search.rare[node] if unlikely(search.n_marked) else 0


cdef inline void find_candidates(const Tree* tree, Search* search, int32_t parent) noexcept nogil:
    """The listed children; then of the others, all that could be one of the best two."""
    cdef const Node* node = &tree.nodes[parent]
    cdef const Twins* twins
    cdef int32_t i, j, child, count = node.n_listed
    cdef int32_t* found = search.spare_nodes
    search.candidates, search.n_candidates = node.listed, count
    search.layers = layers_for(&tree.planes.shape, node.size)
    if likely(count == node.n_children):
        return
    for i in range(node.n_listed):
        found[i] = node.listed[i]
        twins = tree.extras[node.listed[i]].twins
        # The two earliest of a heap are among its first three.
        for j in range(1, min(twins.size, 3) if twins else 0):
            found[count] = twins.heap[j]
            count += not rare_at(search, twins.heap[j])
    for i in range(search.n_marked):
        child = search.marked[i]
        if tree.parents[child] == parent and tree.extras[child].place_in_heap:
            found[count] = child
            count += 1
    search.candidates, search.n_candidates = found, count


cdef inline double rounding_of(const Row* row) noexcept nogil:
    """The terms of a gain are of the order of the row's length."""
    return 4e-12 * row.length


cdef inline bint beats(const Search* search, int64_t i, int64_t j, double rounding) noexcept nogil:
    cdef double lead = search.gains[i] - search.gains[j]
    return (lead > rounding) | ((lead >= -rounding) & (search.ranks[i] > search.ranks[j]))


cdef inline int64_t rank_of(const Node* node) noexcept nogil:
    return <int64_t>(<uint64_t><uint32_t>node.size << 32 | <uint32_t>node.first)


cdef inline Four four_of(const Tree* tree, const int32_t* found, int64_t count) noexcept nogil:
    """The last candidate fills the places after it."""
    cdef int64_t last = count - 1
    cdef Four four = Four(tree.nodes + found[0], tree.nodes + found[min(1, last)],
                          tree.nodes + found[min(2, last)], tree.nodes + found[min(3, last)], last)
    prefetch(four.a.listed)
    prefetch(four.b.listed)
    prefetch(four.c.listed)
    prefetch(four.d.listed)
    return four


cdef inline Wholes narrow_sums(
    const Shape* shape, Four four, int64_t layers, const Row* row
) noexcept nogil:
    return four_overlaps(shape, four.a.counts.words, four.b.counts.words, four.c.counts.words,
                         four.d.counts.words, layers, row.bits)


cdef inline Counts counts_if(const Node* node, bint present) noexcept nogil:
    return Counts(node.counts.words, node.counts.layers * present, node.counts.listed)


cdef inline Scored score_four(Four four, Wholes shared, const Row* row) noexcept nogil:
    """A place past the last gains next to minus infinity."""
    cdef Scored scored
    scored.ranks = four_wholes(
        rank_of(four.a), rank_of(four.b), rank_of(four.c), rank_of(four.d)
    ) ^ 0xFFFFFFFFLL
    cdef Wholes absent = four_wholes(0, 1, 2, 3) > four.last
    cdef Reals values = four_reals(four.a.value, four.b.value, four.c.value, four.d.value)
    values = from_bits(bits_of(values) & ~absent)
    scored.values = sum_reals(values)
    values = from_bits(bits_of(values) | absent & bits_of(four_reals(1e300, 1e300, 1e300, 1e300)))
    scored.gains = (to_reals(shared + shared + row.length) - values) * (
        four_reals(1, 1, 1, 1) / to_reals((scored.ranks >> 32) + 1)
    )
    return scored


cdef inline int wins(Reals lead, Wholes seniority, double rounding) noexcept nogil:
    """`beats`, for four pairs."""
    cdef Reals needed = four_reals(-rounding, -rounding, -rounding, -rounding)
    needed = from_bits(bits_of(needed) ^ (seniority & INT64_MIN))
    return signs_of(needed - lead)


cdef inline void rank_four(Search* search, Scored scored, const Row* row) noexcept nogil:
    """They meet in all pairs, without a branch."""
    cdef Reals gains = scored.gains
    cdef Wholes ranks = scored.ranks
    cdef double rounding = rounding_of(row)
    cdef int podium = search.podiums[
        wins(gains - turned(gains, 1), ranks - turned_wholes(ranks, 1), rounding)
        | (wins(gains - turned(gains, 2), ranks - turned_wholes(ranks, 2), rounding) & 3) << 4
    ]
    (<Reals*>search.gains)[0] = gains
    search.best, search.second, search.values = podium & 3, podium >> 2, scored.values


cdef inline bint is_plain(const Tree* tree) noexcept nogil:
    return tree.planes.shape.width <= LANES and not tree.items.n_rare


cdef inline void rank_few(
    const Tree* tree, Search* search, const Row* row, const Node* parent
) noexcept nogil:
    """`rank_candidates` for a node of a plain tree that has few children, and no twins."""
    cdef const Shape* shape = &tree.planes.shape
    cdef Four four = four_of(tree, parent.listed, parent.n_listed)
    cdef Wholes shared = narrow_sums(shape, four, layers_for(shape, parent.size), row)
    rank_four(search, score_four(four, shared, row), row)
    (<Wholes*>search.common)[0] = shared
    search.candidates, search.n_candidates = parent.listed, parent.n_listed


cdef inline void rank_candidates(
    const Tree* tree, Search* search, const Row* row, bint summed
) noexcept nogil:
    """Fills the gains, and the common sums unless they are `summed`, and finds the best two.

    Ties go to more rows, then to the earliest.
    """
    cdef const Shape* shape = &tree.planes.shape
    cdef int64_t i, near, start = 0
    cdef int64_t* common
    cdef Four four
    cdef Wholes shared
    cdef Scored scored
    cdef double rounding = rounding_of(row)
    while start < search.n_candidates:
        four = four_of(tree, search.candidates + start, search.n_candidates - start)
        common = search.common + start
        if summed:
            shared = four_wholes(common[0], common[min(1, four.last)], common[min(2, four.last)],
                                 common[min(3, four.last)])
        elif shape.width <= LANES:
            shared = narrow_sums(shape, four, search.layers, row)
        else:
            shared = four_wide_overlaps(
                shape, four.a.counts, counts_if(four.b, four.last > 0),
                counts_if(four.c, four.last > 1), counts_if(four.d, four.last > 2), row.bits,
            )
        (<Wholes*>common)[0] = shared
        if search.n_marked:
            shared = shared + four_wholes(
                search.rare[four.a - tree.nodes], search.rare[four.b - tree.nodes],
                search.rare[four.c - tree.nodes], search.rare[four.d - tree.nodes],
            )
        scored = score_four(four, shared, row)
        (<Wholes*>(search.ranks + start))[0] = scored.ranks
        if start == 0:
            rank_four(search, scored, row)
        else:
            (<Reals*>(search.gains + start))[0] = scored.gains
            search.values += scored.values
            # Among many children, few come near the best two.
            near = signs_of(search.gains[search.second] - 2 * rounding - scored.gains)
            while near:
                i, near = start + trailing_zeros(near), near & (near - 1)
                if beats(search, i, search.second, rounding):
                    search.second = i
                    if beats(search, i, search.best, rounding):
                        search.best, search.second = i, search.best
        start += FEW


cdef inline bint equals_rows_of(const Node* node, const Row* row, int64_t shared) noexcept nogil:
    cdef int64_t entries = <int64_t>row.length * node.size
    # Were there one more item, Q would be larger by at least 1.
    return shared == entries and node.square <= <double>entries * node.size * (1 + 1e-15)
