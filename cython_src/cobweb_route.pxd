# Sends a row down a tree by best child, without changing the tree.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from arena cimport allocate
from cobweb_items cimport Row
from cobweb_nodes cimport NONE, Tree
from cobweb_planes cimport overlap
from cobweb_search cimport (
    Search, best_candidate, equals_rows_of, find_candidates, load_row, lowest_tie, mark_rare,
    rare_at, score_gains, sum_common
)
from common cimport RowsView, item_at, mix


cdef inline int32_t* line_up_twins(Tree* tree) except NULL nogil:
    """Each set of twins side by side, from its `start`, so that one can be drawn at random."""
    cdef int32_t* members = <int32_t*>allocate(&tree.arena, 4 * tree.n_nodes)
    cdef int32_t i, node, count = 0
    for i in range(tree.n_twins):
        tree.twins[i].start, node = count, tree.twins[i].head
        while node != NONE:
            members[count] = node
            count += 1
            node = tree.extras[node].next_twin
    return members


cdef inline int32_t draw_tie(
    const Tree* tree, const Search* search, const int32_t* members, double lowest,
    uint64_t lot
) noexcept nogil:
    """One of the tied children, each as likely as the others."""
    cdef int32_t i, child, twins, ties, count = 0
    cdef int32_t drawn = NONE
    for i in range(search.n_candidates):
        child = search.candidates[i]
        if search.gains[i] < lowest:
            continue
        twins, ties = tree.extras[child].twins, 1
        if twins != NONE and not rare_at(search, child):
            ties = tree.twins[twins].size
            child = members[tree.twins[twins].start + lot % ties]
        count += ties
        lot = mix(lot)
        if lot % count < <uint64_t>ties:
            drawn = child
    return drawn


cdef inline int32_t route(
    const Tree* tree, Search* search, const RowsView* rows, int64_t index, const int32_t* members,
    uint8_t* equal
) noexcept nogil:
    """The row's leaf. With `members`, a hash of the row's items settles ties."""
    cdef Row row = load_row(tree, search, rows, index)
    cdef int32_t i, ties, best, node = tree.root
    cdef int64_t entry
    cdef uint64_t lot = 0
    cdef double lowest
    if tree.items.n_rare:
        mark_rare(tree, search, &row)
    while tree.nodes[node].n_children:
        find_candidates(tree, search, node)
        sum_common(tree, search, &row)
        lowest, ties, best = lowest_tie(score_gains(tree, search, &row), &row), 0, 0
        for i in range(search.n_candidates):
            ties += search.gains[i] >= lowest
            best += i & -<int32_t>(search.gains[i] >= lowest)
        if ties == 1:
            node = search.candidates[best]
        elif members == NULL:
            node = search.candidates[best_candidate(tree, search, lowest)]
        else:
            if lot == 0:
                for entry in range(rows.offsets[index], rows.offsets[index + 1]):
                    lot = mix(lot + item_at(rows, entry))
            node = draw_tie(tree, search, members, lowest, mix(lot + node))
    equal[0] = equals_rows_of(
        &tree.nodes[node], &row,
        overlap(&tree.planes.shape, tree.nodes[node].counts, row.bits) + rare_at(search, node),
    )
    return node
