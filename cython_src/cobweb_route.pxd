# Sends a row down a tree by best child, without changing the tree.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from cobweb_items cimport Row
from cobweb_nodes cimport NONE, Tree, Twins
from cobweb_planes cimport overlap
from cobweb_search cimport (
    Search, equals_rows_of, find_candidates, load_row, mark_rare,
    rank_candidates, rare_at, rounding_of
)
from common cimport RowsView, item_at, mix


cdef inline int32_t draw_tie(
    const Tree* tree, const Search* search, double lowest, uint64_t lot
) noexcept nogil:
    """One of the children that gain at least `lowest`, or of the twins that they stand for."""
    cdef int32_t i, child, drawn = NONE
    cdef uint64_t ties, count = 0
    cdef const Twins* twins
    for i in range(search.n_candidates):
        child = search.candidates[i]
        if search.gains[i] < lowest:
            continue
        twins, ties = tree.extras[child].twins, 1
        if twins and not rare_at(search, child):
            ties = twins.size
            child = twins.heap[lot % ties]
        count += ties
        lot = mix(lot)
        if lot % count < ties:
            drawn = child
    return drawn


cdef inline int32_t route(
    const Tree* tree, Search* search, const RowsView* rows, int64_t index, bint spread_ties,
    uint8_t* equal
) noexcept nogil:
    """The row's leaf. To spread ties is to settle them by a hash of the row's items."""
    cdef Row row = load_row(tree, search, rows, index)
    cdef int32_t node = tree.root
    cdef int64_t entry
    cdef uint64_t lot = 0
    cdef double lowest
    if tree.items.n_rare:
        mark_rare(tree, search, &row)
    while tree.nodes[node].n_children:
        find_candidates(tree, search, node)
        rank_candidates(tree, search, &row, False)
        lowest = search.gains[search.best] - rounding_of(&row)
        if not spread_ties or search.gains[search.second] < lowest:
            node = search.candidates[search.best]
            continue
        if lot == 0:
            for entry in range(rows.offsets[index], rows.offsets[index + 1]):
                lot = mix(lot + item_at(rows, entry))
        node = draw_tie(tree, search, lowest, mix(lot + node))
    equal[0] = equals_rows_of(
        &tree.nodes[node], &row,
        overlap(&tree.planes.shape, tree.nodes[node].counts, row.bits) + rare_at(search, node),
    )
    return node
