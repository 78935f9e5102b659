# Fisher's procedure: the choice among the k + 3 candidates, and the four operations.
#
# A node takes a row when its parent sends the row down, before the decision among its children.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t

from arena cimport allocate
from cobweb_items cimport Entries, Row
from cobweb_nodes cimport (
    NONE, Node, Pair, Tree, add_counts, add_row, adopt, all_children, copy_counts, drop_node,
    list_child, new_leaf, new_node, place_of, set_totals, single_out, stands_for, twin_of,
    unlist_child
)
from cobweb_planes cimport overlap
from cobweb_products cimport forget_pairs, pair_of, rare_product, update_pairs
from cobweb_search cimport (
    Search, best_candidate, equals_rows_of, find_candidates, lowest_tie, mark_rare, rare_at,
    runner_up, score_gains, start_search, sum_common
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
    int32_t* stack


cdef inline int start_inserter(Inserter* self, int64_t longest_row) except -1 nogil:
    self.common_of = <int64_t*>allocate(&self.tree.arena, 8 * self.tree.capacity)
    self.stack = <int32_t*>allocate(&self.tree.arena, 4 * self.tree.capacity)
    return start_search(&self.search, &self.tree, longest_row)


cdef inline void repeat_rare(Tree* tree, int32_t leaf) noexcept nogil:
    cdef Entries holders, rare = tree.extras[leaf].rare
    cdef int64_t i, j
    for i in range(rare.length):
        rare.at[i].count += 1
        holders = tree.items.holders[rare.at[i].key]
        for j in range(holders.length):
            holders.at[j].count += holders.at[j].key == leaf


cdef inline int32_t new_parent(
    Tree* tree, const Row* row, int32_t a, int32_t b, int32_t size, double square
) except -1 nogil:
    """A node above a and b whose counts are a's and the row's; b is the row's leaf or a sibling."""
    cdef Node* first = &tree.nodes[a]
    cdef Node* second = &tree.nodes[b]
    cdef int32_t node = new_node(tree, size, square, min(first.first, second.first))
    copy_counts(tree, node, first)
    change_counts(&tree.planes, ADD, tree.nodes[node].counts, row.bits, 1)
    tree.nodes[node].children_value = first.value + second.value
    tree.parents[node] = tree.parents[a]
    if tree.parents[a] == NONE:
        tree.root = node
    else:
        place_of(&tree.nodes[tree.parents[a]], a)[0] = node
    adopt(tree, node, a, NONE)
    adopt(tree, node, b, NONE)
    return node


cdef inline int32_t enter(
    Inserter* self, Descent* descent, int32_t child, int64_t common
) except -1 nogil:
    """Gives the row to a child. Returns the node that then stands in the child's place."""
    cdef Tree* tree = &self.tree
    cdef const Row* row = &descent.row
    cdef Node* node = &tree.nodes[child]
    cdef int64_t rare = rare_at(&self.search, child)
    cdef int32_t taker = child
    descent.node, descent.done, descent.value_before = child, node.n_children == 0, node.value
    if descent.done and not equals_rows_of(node, row, common + rare):
        descent.node = new_leaf(tree, row)
        taker = new_parent(tree, row, child, descent.node, node.size + 1,
                           node.square + (2 * (common + rare) + row.length))
    else:
        add_row(tree, node, row, common + rare)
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
    return 0


cdef inline int split(Inserter* self, int32_t parent, int32_t child) except -1 nogil:
    cdef Tree* tree = &self.tree
    cdef Node* node = &tree.nodes[parent]
    cdef Node* gone = &tree.nodes[child]
    cdef int32_t i
    forget_pairs(tree, parent, child)
    unlist_child(node, child)
    for i in range(gone.n_listed):
        list_child(tree, node, gone.listed[i])
    for i in range(all_children(tree, child, self.stack)):
        tree.parents[self.stack[i]] = parent
    node.n_children += gone.n_children - 1
    drop_node(tree, child)
    return 0


cdef inline void count_at_root(Inserter* self, Descent* descent) noexcept nogil:
    """No one scores the root, so its sum comes from its children's and its planes go unused."""
    cdef Node* root = &self.tree.nodes[descent.node]
    cdef int64_t shared = rare_at(&self.search, descent.node)
    cdef int32_t i
    cdef bint twins = root.n_listed < root.n_children
    for i in range(root.n_listed):
        shared += self.search.common[i] * (stands_for(&self.tree, root.listed[i]) if twins else 1)
    descent.value_before = root.value
    set_totals(root, root.size + 1, root.square + (2 * shared + descent.row.length))


cdef inline double sum_of_values(const Tree* tree, const Node* node) noexcept nogil:
    cdef int32_t i
    cdef double total = 0
    cdef bint twins = node.n_listed < node.n_children
    for i in range(node.n_listed):
        total += tree.nodes[node.listed[i]].value * (
            stands_for(tree, node.listed[i]) if twins else 1
        )
    return total


cdef inline int decide(Inserter* self, Descent* descent) except -1 nogil:
    """One decision, from the candidates and their common sums in the search.

    The scores are category utilities times the node's size, the row included.
    """
    cdef Tree* tree = &self.tree
    cdef Search* search = &self.search
    cdef const Row* row = &descent.row
    cdef int32_t parent = descent.node
    cdef Node* node = &tree.nodes[parent]
    if descent.value_before < 0:
        count_at_root(self, descent)
    cdef double lowest = lowest_tie(score_gains(tree, search, row), row)
    cdef int32_t best = best_candidate(tree, search, lowest)
    cdef int32_t second, child = search.candidates[best], k = node.n_children
    cdef Node* a = &tree.nodes[child]
    cdef Node* b
    cdef double gain = search.gains[best], values = sum_of_values(tree, node)
    cdef double base = values - node.value, tolerance = 1e-12 * (values + node.value) / k
    cdef double joining = (base + gain) / k, alone = (base + row.length) / (k + 1)
    cdef double merging = -INFINITY, splitting = -INFINITY
    if a.n_children:
        splitting = (values - a.value + a.children_value - descent.value_before) * node.size / (
            <double>(k - 1 + a.n_children) * (node.size - 1)
        )
    cdef double highest = max(joining, alone, splitting)

    cdef Pair uncached
    cdef Pair* pair = NULL
    cdef int64_t shared = 0
    cdef double square = 0, merged_gain = 0, size, bound
    if k > 2:
        second = runner_up(tree, search, row, best)
        b = &tree.nodes[search.candidates[second]]
        pair = pair_of(tree, parent, child, search.candidates[second], row, &uncached)
        shared = (search.common[best] + search.common[second]
                  + rare_at(search, pair.first) + rare_at(search, pair.second))
        size = a.size + b.size + 1
        square = a.square + b.square + 2 * pair.common
        if pair.rare < 0:
            # By Cauchy-Schwarz; the exact product walks both subtrees.
            bound = sqrt(tree.extras[pair.first].rare_square * tree.extras[pair.second].rare_square)
            merged_gain = (square + 2 * (bound + shared) + row.length) / size - a.value - b.value
            if bound == 0:
                pair.rare = 0
            elif (base + merged_gain) / (k - 1) >= highest - 2 * tolerance:
                pair.rare = rare_product(tree, self.stack, pair.first, pair.second)
        if pair.rare >= 0:
            square += 2 * pair.rare
            merged_gain = (square + (2 * shared + row.length)) / size - a.value - b.value
            merging = (base + merged_gain) / (k - 1)

    highest = max(highest, merging) - tolerance
    cdef int32_t taker
    if joining >= highest:
        node.children_value = values + gain
        if tree.n_twins:
            single_out(tree, node, child)
        taker = enter(self, descent, child, search.common[best])
        if tree.keeps_pairs:
            update_pairs(tree, search, self.common_of, parent, child, taker)
    elif alone >= highest:
        node.children_value = values + row.length
        descent.node, descent.done = new_leaf(tree, row), True
        adopt(tree, parent, descent.node, twin_of(tree, node, row.bits, row.length))
    elif merging >= highest:
        node.children_value = values + merged_gain
        merge(self, descent, pair, square, shared)
    else:
        split(self, parent, child)
    return 0


cdef inline int begin(Inserter* self, Descent* descent) except -1 nogil:
    """Brings the row to the root; if that is a leaf or missing, the row is then done."""
    cdef Tree* tree = &self.tree
    descent.node, descent.value_before, descent.done = tree.root, -1, False
    if tree.items.n_rare:
        mark_rare(tree, &self.search, &descent.row)
    if tree.root == NONE:
        tree.root = new_leaf(tree, &descent.row)
        descent.node, descent.done = tree.root, True
    elif tree.nodes[tree.root].n_children == 0:
        catch_up(&tree.planes)
        enter(self, descent, tree.root,
              overlap(&tree.planes.shape, tree.nodes[tree.root].counts, descent.row.bits))
    return 0


cdef inline int32_t insert(Inserter* self, Row row) except -1 nogil:
    """Returns the row's leaf."""
    cdef Descent descent
    descent.row = row
    begin(self, &descent)
    while not descent.done:
        find_candidates(&self.tree, &self.search, descent.node)
        sum_common(&self.tree, &self.search, &descent.row)
        decide(self, &descent)
    return descent.node
