# The dot product of two siblings' counts, which a merge needs, and a cache of the costly ones.

from libc.stdint cimport int32_t, int64_t

from arena cimport make_room
from cobweb_items cimport Entries, Row
from cobweb_nodes cimport NONE, Extra, Node, Pair, Tree, all_children
from cobweb_planes cimport planes_for
from cobweb_search cimport Search, rare_at
from cobweb_team cimport dot_product
from common cimport mix

cdef enum Sweep:
    SCATTER
    GATHER
    CLEAR


cdef inline double common_product(Tree* tree, const Node* a, const Node* b) except -1 nogil:
    if a.size < b.size:
        a, b = b, a
    return dot_product(&tree.planes, a.counts, b.counts, planes_for(b.size))


cdef inline double sweep_rare(Tree* tree, int32_t* stack, int32_t node, Sweep sweep) noexcept nogil:
    """Visits the rare items of the leaves below a node."""
    cdef int32_t* tally = tree.items.tally
    cdef int64_t i, height = 1
    cdef double product = 0
    cdef Entries rare
    stack[0] = node
    while height:
        height -= 1
        node = stack[height]
        height += all_children(tree, node, stack + height)
        rare = tree.extras[node].rare
        for i in range(rare.length):
            if sweep == GATHER:
                product += <double>tally[rare.at[i].key] * rare.at[i].count
            else:
                tally[rare.at[i].key] += rare.at[i].count if sweep == SCATTER else -rare.at[i].count
    return product


cdef inline double rare_product(Tree* tree, int32_t* stack, int32_t a, int32_t b) noexcept nogil:
    if tree.nodes[a].size > tree.nodes[b].size:
        a, b = b, a
    sweep_rare(tree, stack, a, SCATTER)
    cdef double product = sweep_rare(tree, stack, b, GATHER)
    sweep_rare(tree, stack, a, CLEAR)
    return product


cdef inline Pair* pair_of(
    Tree* tree, int32_t parent, int32_t a, int32_t b, const Row* row, Pair* uncached
) except NULL nogil:
    """Two children's pair, with its common part known."""
    cdef Extra* extra = &tree.extras[parent]
    cdef Pair* pair = uncached
    cdef int32_t i
    if a > b:
        a, b = b, a
    # Twins are left out: a cached pair is kept up from the sums of the listed children.
    if tree.keeps_pairs and tree.extras[a].twins == NONE and tree.extras[b].twins == NONE:
        for i in range(extra.n_pairs):
            if extra.pairs[i].first == a and extra.pairs[i].second == b:
                return &extra.pairs[i]
        if extra.n_pairs >= 2 * tree.nodes[parent].n_listed + 16:
            pair = &extra.pairs[mix(row.turn) % extra.n_pairs]
        elif tree.nodes[a].size + tree.nodes[b].size >= 8 or tree.planes.team:
            make_room(&tree.arena, &extra.pairs, extra.n_pairs * sizeof(Pair))
            pair = &extra.pairs[extra.n_pairs]
            extra.n_pairs += 1
    pair.first, pair.second = a, b
    pair.common = common_product(tree, &tree.nodes[a], &tree.nodes[b])
    pair.rare = -1 if tree.items.n_rare else 0
    return pair


cdef inline void update_pairs(
    Tree* tree, const Search* search, int64_t* common_of, int32_t parent, int32_t child,
    int32_t successor
) noexcept nogil:
    """The child takes the row, and from now on goes by the number `successor`."""
    cdef Extra* extra = &tree.extras[parent]
    cdef int32_t i, sibling
    cdef Pair* pair
    if extra.n_pairs == 0:
        return
    for i in range(search.n_candidates):
        common_of[search.candidates[i]] = search.common[i]
    for i in range(extra.n_pairs):
        pair = &extra.pairs[i]
        if pair.first == child or pair.second == child:
            sibling = pair.first + pair.second - child
            pair.first, pair.second = min(successor, sibling), max(successor, sibling)
            pair.common += common_of[sibling]
            if pair.rare >= 0:
                pair.rare += rare_at(search, sibling)


cdef inline void forget_pairs(Tree* tree, int32_t parent, int32_t child) noexcept nogil:
    cdef Extra* extra = &tree.extras[parent]
    cdef int32_t i
    for i in range(extra.n_pairs - 1, -1, -1):
        if extra.pairs[i].first == child or extra.pairs[i].second == child:
            extra.n_pairs -= 1
            extra.pairs[i] = extra.pairs[extra.n_pairs]
