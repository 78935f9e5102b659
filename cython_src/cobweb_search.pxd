# Scores a node's children for a row. Nothing here changes the tree, so threads can share it.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from arena cimport allocate, allocate_zeros
from cobweb_items cimport Entries, Row, pack_row
from cobweb_nodes cimport NONE, Node, Tree
from cobweb_planes cimport overlap
from common cimport RowsView, row_items, row_length

# One thread's working space.
cdef struct Search:
    const int32_t* candidates
    int32_t n_candidates
    int64_t* common  # by candidate: its counts of the row's common items, summed
    double* gains  # by candidate: how its value would rise with the row
    int64_t* rare  # by node: its counts of the row's rare items, summed; zeros between rows
    int32_t* marked  # the nodes where `rare` is not zero, leaves first
    int32_t n_marked, n_marked_leaves
    int32_t* spare_nodes
    uint32_t* items
    uint32_t* rare_items
    uint64_t* bits


cdef inline int start_search(Search* search, Tree* tree, int64_t longest_row) except -1 nogil:
    cdef int64_t nodes = tree.capacity
    search.common = <int64_t*>allocate(&tree.arena, 8 * nodes)
    search.gains = <double*>allocate(&tree.arena, 8 * nodes)
    search.rare = <int64_t*>allocate_zeros(&tree.arena, 8 * nodes if tree.items.n_rare else 0)
    search.marked = <int32_t*>allocate(&tree.arena, 4 * nodes)
    search.spare_nodes = <int32_t*>allocate(&tree.arena, 4 * nodes)
    search.items = <uint32_t*>allocate(&tree.arena, 4 * longest_row)
    search.rare_items = <uint32_t*>allocate(&tree.arena, 4 * longest_row)
    search.bits = <uint64_t*>allocate(&tree.arena, 8 * tree.planes.shape.width)
    search.n_marked, search.n_marked_leaves = 0, 0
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
    search.n_marked_leaves = count
    # List each ancestor once, after its parent, with a 1 that says so.
    for i in range(search.n_marked_leaves):
        low, node = count, parents[marked[i]]
        while node != NONE and rare[node] == 0:
            rare[node], marked[count] = 1, node
            count += 1
            node = parents[node]
        for j in range((count - low) // 2):
            marked[low + j], marked[count - 1 - j] = marked[count - 1 - j], marked[low + j]
        if parents[marked[i]] != NONE:
            rare[parents[marked[i]]] += rare[marked[i]]
    for i in range(count - 1, search.n_marked_leaves - 1, -1):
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
    cdef int32_t i, child, count = node.n_listed
    cdef int32_t* found = search.spare_nodes
    search.candidates, search.n_candidates = node.listed, count
    if count == node.n_children:
        return
    for i in range(node.n_listed):
        found[i] = node.listed[i]
        child = tree.extras[node.listed[i]].next_twin
        if child != NONE and not rare_at(search, child):
            found[count] = child
            count += 1
    for i in range(search.n_marked_leaves):
        child = search.marked[i]
        if tree.parents[child] == parent and tree.extras[child].previous_twin != NONE:
            found[count] = child
            count += 1
    search.candidates, search.n_candidates = found, count


cdef inline void sum_common(const Tree* tree, Search* search, const Row* row) noexcept nogil:
    cdef int32_t i
    for i in range(search.n_candidates):
        search.common[i] = overlap(
            &tree.planes.shape, tree.nodes[search.candidates[i]].counts, row.bits
        )


cdef inline double score_gains(const Tree* tree, Search* search, const Row* row) noexcept nogil:
    """Fills the gains, and returns the highest."""
    cdef int32_t i
    cdef const Node* child
    cdef int64_t shared
    cdef double gain, highest = -INFINITY
    for i in range(search.n_candidates):
        child = &tree.nodes[search.candidates[i]]
        shared = search.common[i] + rare_at(search, search.candidates[i])
        gain = (2 * shared + row.length - child.value) * (1.0 / (child.size + 1))
        search.gains[i] = gain
        highest = max(gain, highest)
    return highest


cdef inline double lowest_tie(double gain, const Row* row) noexcept nogil:
    """A gain's terms add up to no more than its magnitude and four times the row's length."""
    return gain - 1e-12 * (fabs(gain) + 4.0 * row.length)


cdef inline int32_t best_candidate(
    const Tree* tree, const Search* search, double lowest
) noexcept nogil:
    """Of the candidates that gain this much: the one with most rows, then the earliest."""
    cdef int32_t i, best = 0
    cdef int64_t rank, best_rank = 0
    cdef const Node* child
    for i in range(search.n_candidates):
        child = &tree.nodes[search.candidates[i]]
        rank = ((<int64_t>child.size << 32) - child.first) & -<int64_t>(search.gains[i] >= lowest)
        best = i if rank > best_rank else best
        best_rank = max(rank, best_rank)
    return best


cdef inline int32_t runner_up(
    const Tree* tree, Search* search, const Row* row, int32_t best
) noexcept nogil:
    cdef int32_t i
    cdef double highest = -INFINITY
    search.gains[best] = -INFINITY
    for i in range(search.n_candidates):
        highest = max(search.gains[i], highest)
    return best_candidate(tree, search, lowest_tie(highest, row))


cdef inline bint equals_rows_of(const Node* node, const Row* row, int64_t shared) noexcept nogil:
    cdef int64_t entries = <int64_t>row.length * node.size
    # Were there one more item, Q would be larger by at least 1.
    return shared == entries and node.square <= <double>entries * node.size * (1 + 1e-15)
