# A growing tree: its nodes, and the links between them.
#
# Leaves of one row with the same length and common items are "twins": they score alike unless a
# row shares a rare item with one. Under a wide node, only the first of them is listed.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcmp, memset

from arena cimport Arena, allocate, make_room, drop_list, rewind
from cobweb_items cimport Entries, Entry, Items, Row
from cobweb_planes cimport Counts, layers_for, planes_for, set_shape
from cobweb_team cimport ADD, COPY, DISCARD, Planes, catch_up, change_counts, new_counts

cdef enum:
    NONE = -1
    TWINS_FROM = 12  # listed children

# The dot product of two siblings' counts, in its two parts; a negative part is not known.
cdef struct Pair:
    int32_t first, second
    double common, rare
    double padding

# What a decision reads of each child: one cache line.
cdef struct Node:
    Counts counts
    double square  # Q
    double value  # Q / n
    double children_value  # the sum of the children's values
    int32_t* listed
    int32_t size, first, n_listed, n_children

cdef struct Extra:
    double rare_square  # no less than the rare items' part of Q
    Entries rare  # of a leaf: (item, count)
    Pair* pairs  # among the children
    int32_t n_pairs, twins, next_twin, previous_twin

cdef struct Twins:
    int32_t head, tail, size, start

cdef struct Tree:
    Arena arena
    Planes planes
    Items items
    Node* nodes
    Extra* extras
    int32_t* parents
    Twins* twins
    int32_t root, n_nodes, n_twins, unused  # unused nodes are linked through `parents`
    int64_t capacity
    bint keeps_pairs


cdef inline int start_tree(Tree* tree, int64_t capacity, bint whole_vectors) except -1 nogil:
    """Empties the tree, once its items are chosen. Node addresses then stay fixed."""
    rewind(&tree.arena)
    memset(&tree.planes, 0, sizeof(Planes))
    tree.planes.arena = &tree.arena
    set_shape(&tree.planes.shape, tree.items.n_common, whole_vectors)
    tree.capacity = capacity
    tree.nodes = <Node*>allocate(&tree.arena, capacity * sizeof(Node))
    tree.extras = <Extra*>allocate(&tree.arena, capacity * sizeof(Extra))
    tree.parents = <int32_t*>allocate(&tree.arena, capacity * sizeof(int32_t))
    tree.twins = NULL
    tree.root, tree.unused, tree.n_nodes, tree.n_twins = NONE, NONE, 0, 0
    tree.keeps_pairs = tree.items.n_rare > 0 or tree.planes.shape.width > 4
    return 0


cdef inline void set_totals(Node* node, int32_t size, double square) noexcept nogil:
    node.size, node.square, node.value = size, square, square / size


cdef inline int32_t new_node(
    Tree* tree, int32_t size, double square, int32_t first
) except -1 nogil:
    """A node without links, whose counts are still to be set."""
    cdef int32_t index = tree.unused
    if index == NONE:
        index = tree.n_nodes
        tree.n_nodes += 1
    else:
        tree.unused = tree.parents[index]
    cdef Node* node = &tree.nodes[index]
    new_counts(&tree.planes, &node.counts, layers_for(&tree.planes.shape, size))
    node.listed, node.n_listed, node.n_children, node.first = NULL, 0, 0, first
    set_totals(node, size, square)
    tree.extras[index] = Extra(0, Entries(NULL, 0), NULL, 0, NONE, NONE, NONE)
    tree.parents[index] = NONE
    return index


cdef inline void drop_node(Tree* tree, int32_t index) noexcept nogil:
    change_counts(&tree.planes, DISCARD, tree.nodes[index].counts, NULL, 0)
    drop_list(&tree.arena, tree.nodes[index].listed)
    drop_list(&tree.arena, tree.extras[index].pairs)
    tree.parents[index] = tree.unused
    tree.unused = index


cdef inline void copy_counts(Tree* tree, int32_t target, const Node* source) noexcept nogil:
    change_counts(&tree.planes, COPY, tree.nodes[target].counts, source.counts.words,
                  planes_for(source.size))


cdef inline void add_counts(Tree* tree, int32_t target, const Node* source) noexcept nogil:
    change_counts(&tree.planes, ADD, tree.nodes[target].counts, source.counts.words,
                  planes_for(source.size))


cdef inline int add_row(Tree* tree, Node* node, const Row* row, int64_t overlap) except -1 nogil:
    cdef Counts old = node.counts
    cdef int32_t layers = layers_for(&tree.planes.shape, node.size + 1)
    if layers > old.layers:
        new_counts(&tree.planes, &node.counts, layers)
        change_counts(&tree.planes, COPY, node.counts, old.words, planes_for(node.size))
        change_counts(&tree.planes, DISCARD, old, NULL, 0)
    change_counts(&tree.planes, ADD, node.counts, row.bits, 1)
    set_totals(node, node.size + 1, node.square + (2 * overlap + row.length))
    return 0


cdef inline int append_entry(Tree* tree, Entries* entries, Entry entry) except -1 nogil:
    make_room(&tree.arena, &entries.at, entries.length * sizeof(Entry))
    entries.at[entries.length] = entry
    entries.length += 1
    return 0


cdef inline int hold_rare(Tree* tree, int32_t leaf, uint32_t item, int32_t count) except -1 nogil:
    append_entry(tree, &tree.items.holders[item], Entry(leaf, count))
    return append_entry(tree, &tree.extras[leaf].rare, Entry(item, count))


cdef inline int32_t new_leaf(Tree* tree, const Row* row) except -1 nogil:
    cdef int32_t i, leaf = new_node(tree, 1, row.length, row.turn)
    change_counts(&tree.planes, COPY, tree.nodes[leaf].counts, row.bits, 1)
    tree.extras[leaf].rare_square = row.n_rare
    for i in range(row.n_rare):
        hold_rare(tree, leaf, row.rare[i], 1)
    return leaf


cdef inline int list_child(Tree* tree, Node* parent, int32_t child) except -1 nogil:
    make_room(&tree.arena, &parent.listed, parent.n_listed * sizeof(int32_t))
    parent.listed[parent.n_listed] = child
    parent.n_listed += 1
    return 0


cdef inline int32_t* place_of(const Node* parent, int32_t child) noexcept nogil:
    cdef int32_t* place = parent.listed
    while place[0] != child:
        place += 1
    return place


cdef inline void unlist_child(Node* parent, int32_t child) noexcept nogil:
    place_of(parent, child)[0] = parent.listed[parent.n_listed - 1]
    parent.n_listed -= 1


cdef inline int adopt(Tree* tree, int32_t parent, int32_t child, int32_t twin) except -1 nogil:
    """Adds a last child, behind a listed twin if it has one."""
    cdef Extra* extras = tree.extras
    tree.parents[child] = parent
    tree.nodes[parent].n_children += 1
    if twin == NONE:
        return list_child(tree, &tree.nodes[parent], child)
    if extras[twin].twins == NONE:
        make_room(&tree.arena, &tree.twins, tree.n_twins * sizeof(Twins))
        tree.twins[tree.n_twins] = Twins(twin, twin, 1, 0)
        extras[twin].twins = tree.n_twins
        tree.n_twins += 1
    cdef Twins* twins = &tree.twins[extras[twin].twins]
    extras[child].twins, extras[child].previous_twin = extras[twin].twins, twins.tail
    extras[twins.tail].next_twin = child
    twins.tail = child
    twins.size += 1
    return 0


cdef inline int single_out(Tree* tree, Node* parent, int32_t child) except -1 nogil:
    """Takes a child that is about to change from among its twins, and lists it."""
    cdef Extra* extra = &tree.extras[child]
    if extra.twins == NONE:
        return 0
    cdef Twins* twins = &tree.twins[extra.twins]
    twins.size -= 1
    if extra.next_twin == NONE:
        twins.tail = extra.previous_twin
    else:
        tree.extras[extra.next_twin].previous_twin = extra.previous_twin
    if extra.previous_twin != NONE:
        tree.extras[extra.previous_twin].next_twin = extra.next_twin
        list_child(tree, parent, child)
    elif extra.next_twin != NONE:
        twins.head = extra.next_twin
        list_child(tree, parent, twins.head)
    extra.twins, extra.next_twin, extra.previous_twin = NONE, NONE, NONE
    return 0


cdef inline int32_t stands_for(const Tree* tree, int32_t listed) noexcept nogil:
    cdef int32_t twins = tree.extras[listed].twins
    return 1 if twins == NONE else tree.twins[twins].size


cdef inline int32_t twin_of(
    Tree* tree, const Node* parent, const uint64_t* bits, double length
) noexcept nogil:
    """The listed child that is a twin of a row with these bits, if the parent is wide enough."""
    cdef int32_t i
    cdef const Node* child
    if parent.n_listed < TWINS_FROM:
        return NONE
    catch_up(&tree.planes)
    for i in range(parent.n_listed - 1, -1, -1):
        child = &tree.nodes[parent.listed[i]]
        if child.size == 1 and child.square == length:
            if memcmp(child.counts.words, bits, 8 * tree.planes.shape.width) == 0:
                return parent.listed[i]
    return NONE


cdef inline int32_t all_children(const Tree* tree, int32_t parent, int32_t* found) noexcept nogil:
    cdef const Node* node = &tree.nodes[parent]
    cdef int32_t i, child, count = 0
    if node.n_listed == node.n_children:
        for i in range(node.n_listed):
            found[i] = node.listed[i]
        return node.n_listed
    for i in range(node.n_listed):
        child = node.listed[i]
        while child != NONE:
            found[count] = child
            count += 1
            child = tree.extras[child].next_twin
    return count
