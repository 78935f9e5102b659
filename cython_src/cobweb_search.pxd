# Scores a node's children for a row. Nothing here changes the tree, so threads can share it.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from arena cimport allocate, allocate_zeros
from cobweb_items cimport Entries, Row, pack_row
from cobweb_nodes cimport NONE, Node, Tree, Twins
from cobweb_planes cimport Shape, as_sibling, layers_for, overlap
from common cimport RowsView, prefetch, row_items, row_length

cdef struct Ranking:
    int64_t best, second  # places among the candidates
    double best_gain, second_gain
    double values  # the candidates' sum of Q / n

# One thread's working space.
cdef struct Search:
    const int32_t* candidates
    int32_t n_candidates, layers
    int64_t* common  # by candidate: its counts of the row's common items, summed
    int64_t* rare  # by node: its counts of the row's rare items, summed; zeros between rows
    int32_t* marked  # the nodes where `rare` is not zero
    int32_t n_marked
    int32_t* spare_nodes
    uint32_t* items
    uint32_t* rare_items
    uint64_t* bits


cdef inline int start_search(Search* search, Tree* tree, int64_t longest_row) except -1 nogil:
    cdef int64_t nodes = tree.capacity
    search.common = <int64_t*>allocate(&tree.arena, 8 * nodes)
    search.rare = <int64_t*>allocate_zeros(&tree.arena, 8 * nodes if tree.items.n_rare else 0)
    search.marked = <int32_t*>allocate(&tree.arena, 4 * nodes)
    search.spare_nodes = <int32_t*>allocate(&tree.arena, 4 * nodes)
    search.items = <uint32_t*>allocate(&tree.arena, 4 * longest_row)
    search.rare_items = <uint32_t*>allocate(&tree.arena, 4 * longest_row)
    search.bits = <uint64_t*>allocate(&tree.arena, 8 * tree.planes.shape.width)
    search.n_marked = 0
    return 0


cdef inline Row load_row(
    const Tree* tree, Search* search, const RowsView* rows, int64_t index
) noexcept nogil:
    return pack_row(&tree.items, row_items(rows, index, search.items), row_length(rows, index),
                    tree.planes.shape.width, search.bits, search.rare_items)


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
    return search.rare[node] if search.n_marked else 0


cdef inline void find_candidates(const Tree* tree, Search* search, int32_t parent) noexcept nogil:
    """The listed children; then of the others, all that could be one of the best two."""
    cdef const Node* node = &tree.nodes[parent]
    cdef const Twins* twins
    cdef int32_t i, j, child, count = node.n_listed
    cdef int32_t* found = search.spare_nodes
    search.candidates, search.n_candidates = node.listed, count
    search.layers = layers_for(&tree.planes.shape, node.size)
    if count == node.n_children:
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


cdef inline double gain_of(const Node* child, const Row* row, int64_t shared) noexcept nogil:
    """How much the child's Q / n would rise with the row."""
    return (2 * shared + row.length - child.value) * (1.0 / (child.size + 1))


cdef inline double rounding_of(double gain, const Row* row) noexcept nogil:
    """A gain's terms add up to no more than its magnitude and four times the row's length."""
    return 1e-12 * (fabs(gain) + 4.0 * row.length)


cdef inline int64_t pick(int64_t mask, int64_t a, int64_t b) noexcept nogil:
    return b ^ ((a ^ b) & mask)


cdef inline Ranking rank_candidates(
    const Tree* tree, const Search* search, const Row* row, bint summed
) noexcept nogil:
    """Fills the common sums, unless they are `summed`, and finds the best two candidates.

    Ties go to more rows, then to the earliest. No branch here depends on a score.
    """
    cdef int64_t i, common, rank, best = 0, second = 0, best_rank = 0, second_rank = 0
    cdef int64_t beats_best, beats_second
    cdef double gain, low, high, best_gain = -INFINITY, second_gain = -INFINITY, values = 0
    cdef const Node* child
    cdef const Shape* shape = &tree.planes.shape
    for i in range(search.n_candidates):
        child = &tree.nodes[search.candidates[i]]
        prefetch(child.listed)
        common = search.common[i] if summed else overlap(
            shape, as_sibling(shape, child.counts, search.layers), row.bits
        )
        search.common[i] = common
        gain = gain_of(child, row, common + rare_at(search, search.candidates[i]))
        low, high = gain - rounding_of(gain, row), gain + rounding_of(gain, row)
        rank = (<int64_t>child.size << 32) - child.first
        beats_best = -<int64_t>((low > best_gain) | ((high >= best_gain) & (rank > best_rank)))
        beats_second = -<int64_t>(
            (low > second_gain) | ((high >= second_gain) & (rank > second_rank))
        )
        second = pick(beats_best, best, pick(beats_second, i, second))
        second_rank = pick(beats_best, best_rank, pick(beats_second, rank, second_rank))
        best, best_rank = pick(beats_best, i, best), pick(beats_best, rank, best_rank)
        second_gain = max(second_gain, min(gain, best_gain))
        best_gain = max(gain, best_gain)
        values += child.value
    return Ranking(best, second, best_gain, second_gain, values)


cdef inline bint equals_rows_of(const Node* node, const Row* row, int64_t shared) noexcept nogil:
    cdef int64_t entries = <int64_t>row.length * node.size
    # Were there one more item, Q would be larger by at least 1.
    return shared == entries and node.square <= <double>entries * node.size * (1 + 1e-15)
