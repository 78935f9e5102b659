# Fisher's procedure: the choice among the k + 3 candidates, and the four operations.
#
# A node takes a row when its parent sends the row down, before the decision among its children.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t

from arena cimport allocate
from cobweb_children cimport (
    adopt, hand_over_children, join_twins, place_of, single_out, stands_for, sum_of_values,
    unlist_child, widen_children
)
from cobweb_items cimport Row
from cobweb_nodes cimport (
    NONE, Node, Pair, Tree, add_counts, add_row_counts, copy_counts, drop_node, forget_pairs,
    layers_under, make_counts, new_leaf, new_node, repeat_rare, set_totals, widen
)
from cobweb_planes cimport layers_for, overlap
from cobweb_products cimport is_family, pair_of, rare_product, update_family, update_pairs
from cobweb_search cimport (
    Search, equals_rows_of, find_candidates, mark_rare, prefetch_children,
    rank_candidates, rare_at, start_search
)
from cobweb_team cimport ADD, catch_up, change_counts

# A row on its way down.
cdef struct Descent:
    Row row
    int32_t node  # where it decides next; once `done`, its leaf
    double value_before  # of that node, without the row; negative until the root has taken it
    bint done

cdef struct Inserter:
    Tree tree
    Search search
    int64_t* common_of  # by node


cdef inline int start_inserter(Inserter* self, int64_t longest_row) except -1 nogil:
    self.common_of = <int64_t*>allocate(&self.tree.arena, 8 * self.tree.capacity)
    return start_search(&self.search, &self.tree, longest_row)


cdef inline int count_row(Tree* tree, Node* node, const Row* row, int64_t shared) except -1 nogil:
    set_totals(node, node.size + 1, node.square + (2 * shared + row.length))
    if layers_for(&tree.planes.shape, node.size) > layers_for(&tree.planes.shape, node.size - 1):
        widen_children(tree, node, node.size)
    return 0


cdef inline int32_t new_parent(
    Tree* tree, const Row* row, int32_t a, int32_t b, int32_t size, double square
) except -1 nogil:
    """A node above a and b whose counts are a's and the row's; b is the row's leaf or a sibling."""
    cdef Node* first = &tree.nodes[a]
    cdef Node* second = &tree.nodes[b]
    cdef int32_t above = size if tree.parents[a] == NONE else tree.nodes[tree.parents[a]].size
    cdef int32_t node = new_node(tree, size, square, min(first.first, second.first))
    make_counts(tree, node, above)
    copy_counts(tree, node, first)
    change_counts(&tree.planes, ADD, tree.nodes[node].counts, row.bits, 1)
    tree.nodes[node].children_value = first.value + second.value
    tree.parents[node] = tree.parents[a]
    if tree.parents[a] == NONE:
        tree.root = node
    else:
        place_of(&tree.nodes[tree.parents[a]], a)[0] = node
    adopt(tree, node, a)
    adopt(tree, node, b)
    widen(tree, first, layers_under(tree, first.size, size))
    return node


cdef inline int32_t enter(
    Inserter* self, Descent* descent, int32_t child, int64_t common, int32_t parent_size
) except -1 nogil:
    """Gives the row to a child. Returns the node that then stands in the child's place."""
    cdef Tree* tree = &self.tree
    cdef const Row* row = &descent.row
    cdef Node* node = &tree.nodes[child]
    cdef int64_t rare = rare_at(&self.search, child)
    cdef int32_t taker = child
    descent.node, descent.done, descent.value_before = child, node.n_children == 0, node.value
    if descent.done and not equals_rows_of(node, row, common + rare):
        descent.node = new_leaf(tree, row, node.size + 1)
        taker = new_parent(tree, row, child, descent.node, node.size + 1,
                           node.square + (2 * (common + rare) + row.length))
    else:
        add_row_counts(tree, node, row, parent_size)
        count_row(tree, node, row, common + rare)
        if descent.done and row.n_rare:
            repeat_rare(tree, child)
    if tree.items.n_rare:
        tree.extras[taker].rare_square = tree.extras[child].rare_square + (2 * rare + row.n_rare)
    return taker


cdef inline int merge(
    Inserter* self, Descent* descent, const Pair* cached, double square, int64_t shared
) except -1 nogil:
    cdef Tree* tree = &self.tree
    cdef Pair pair = cached[0]
    cdef int32_t a = pair.first, b = pair.second, parent = descent.node
    cdef Node* node = &tree.nodes[parent]
    single_out(tree, node, a)
    single_out(tree, node, b)
    forget_pairs(tree, parent, a)
    forget_pairs(tree, parent, b)
    unlist_child(node, b)
    node.n_children -= 1
    cdef int32_t size = tree.nodes[a].size + tree.nodes[b].size
    descent.node = new_parent(tree, &descent.row, a, b, size + 1,
                              square + (2 * shared + descent.row.length))
    descent.value_before = square / size
    add_counts(tree, descent.node, &tree.nodes[b])
    tree.extras[descent.node].rare_square = (
        tree.extras[a].rare_square + tree.extras[b].rare_square + descent.row.n_rare
        + 2 * (pair.rare + rare_at(&self.search, a) + rare_at(&self.search, b))
    )
    return join_twins(tree, node, descent.node)


cdef inline int split(Tree* tree, int32_t parent, int32_t child) except -1 nogil:
    cdef Node* node = &tree.nodes[parent]
    single_out(tree, node, child)
    forget_pairs(tree, parent, child)
    unlist_child(node, child)
    node.n_children -= 1
    hand_over_children(tree, child, parent)
    drop_node(tree, child)
    return 0


cdef inline int count_at_root(Inserter* self, Descent* descent) except -1 nogil:
    """No one scores the root, so its sum comes from its children's and its planes go unused."""
    cdef Node* root = &self.tree.nodes[descent.node]
    cdef int64_t shared = rare_at(&self.search, descent.node)
    cdef int32_t i
    cdef bint twins = root.n_listed < root.n_children
    for i in range(root.n_listed):
        shared += self.search.common[i] * (stands_for(&self.tree, root.listed[i]) if twins else 1)
    descent.value_before = root.value
    return count_row(&self.tree, root, &descent.row, shared)


cdef inline int decide(Inserter* self, Descent* descent) except -1 nogil:
    """One decision, among the ranked candidates of the search.

    The scores are category utilities times the node's size, the row included.
    """
    cdef Tree* tree = &self.tree
    cdef Search* search = &self.search
    cdef const Row* row = &descent.row
    cdef int32_t parent = descent.node
    cdef Node* node = &tree.nodes[parent]
    if descent.value_before < 0:
        count_at_root(self, descent)
    cdef int64_t best = search.best, second = search.second
    cdef int32_t child = search.candidates[best], k = node.n_children
    cdef Node* a = &tree.nodes[child]
    cdef Node* b
    prefetch_children(tree, a)
    cdef double gain = search.gains[best]
    cdef double values = search.values if node.n_listed == k else sum_of_values(tree, node)
    cdef double base = values - node.value, per_child = 1.0 / k
    cdef double tolerance = 1e-12 * (values + node.value) * per_child
    cdef double joining = (base + gain) * per_child, alone = (base + row.length) / (k + 1)
    cdef double merging = -INFINITY, splitting = -INFINITY
    if a.n_children:
        splitting = (values - a.value + a.children_value - descent.value_before) * node.size / (
            <double>(k - 1 + a.n_children) * (node.size - 1)
        )
    cdef double highest = max(joining, alone, splitting)

    cdef Pair uncached
    cdef Pair* pair = NULL
    cdef int64_t shared = 0
    cdef double square = 0, merged_gain = 0, per_row, bound
    if k > 2:
        b = &tree.nodes[search.candidates[second]]
        pair = pair_of(tree, search, parent, row, &uncached)
        shared = (search.common[best] + search.common[second]
                  + rare_at(search, pair.first) + rare_at(search, pair.second))
        per_row = 1.0 / (a.size + b.size + 1)
        square = a.square + b.square + 2 * pair.common
        if pair.rare < 0:
            # By Cauchy-Schwarz; the exact product walks both subtrees.
            bound = sqrt(tree.extras[pair.first].rare_square * tree.extras[pair.second].rare_square)
            merged_gain = (square + 2 * (bound + shared) + row.length) * per_row
            merged_gain -= a.value + b.value
            if bound == 0:
                pair.rare = 0
            elif (base + merged_gain) / (k - 1) >= highest - 2 * tolerance:
                pair.rare = rare_product(tree, pair.first, pair.second)
        if pair.rare >= 0:
            square += 2 * pair.rare
            merged_gain = (square + (2 * shared + row.length)) * per_row - (a.value + b.value)
            merging = (base + merged_gain) * (1.0 / (k - 1))

    highest = max(highest, merging) - tolerance
    cdef int32_t taker
    if joining >= highest:
        node.children_value = values + gain
        if node.n_listed < k:
            single_out(tree, node, child)
        taker = enter(self, descent, child, search.common[best], node.size)
        if k > 2 and is_family(node):
            update_family(search, node, best)
        if tree.keeps_pairs:
            update_pairs(tree, search, self.common_of, parent, child, taker)
        join_twins(tree, node, taker)
    elif alone >= highest:
        node.children_value = values + row.length
        descent.node, descent.done = new_leaf(tree, row, node.size), True
        adopt(tree, parent, descent.node)
        join_twins(tree, node, descent.node)
    elif merging >= highest:
        node.children_value = values + merged_gain
        merge(self, descent, pair, square, shared)
    else:
        split(tree, parent, child)
    return 0


cdef inline int begin(Inserter* self, Descent* descent) except -1 nogil:
    """Brings the row to the root; if that is a leaf or missing, the row is then done."""
    cdef Tree* tree = &self.tree
    descent.node, descent.value_before, descent.done = tree.root, -1, False
    if tree.items.n_rare:
        mark_rare(tree, &self.search, &descent.row)
    if tree.root == NONE:
        tree.root = new_leaf(tree, &descent.row, 1)
        descent.node, descent.done = tree.root, True
    elif tree.nodes[tree.root].n_children == 0:
        catch_up(&tree.planes)
        enter(self, descent, tree.root,
              overlap(&tree.planes.shape, tree.nodes[tree.root].counts, descent.row.bits),
              tree.nodes[tree.root].size + 1)
    return 0


cdef inline int32_t insert(Inserter* self, Row row) except -1 nogil:
    """Returns the row's leaf."""
    cdef Descent descent
    descent.row = row
    begin(self, &descent)
    while not descent.done:
        find_candidates(&self.tree, &self.search, descent.node)
        rank_candidates(&self.tree, &self.search, &descent.row, False)
        decide(self, &descent)
    return descent.node
