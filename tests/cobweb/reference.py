"""COBWEB from its definition, in exact fractions."""

from collections import Counter
from fractions import Fraction


class Concept:
    def __init__(self, rows, children=()):
        self.rows = list(rows)  # (position, set of items), in the order of insertion
        self.children = list(children)


def expected_correct_guesses(rows):
    counts = Counter(item for _, items in rows for item in items)
    return Fraction(sum(count**2 for count in counts.values()), len(rows) ** 2)


def category_utility(parts):
    everything = [row for part in parts for row in part]
    baseline = expected_correct_guesses(everything)
    return sum(
        Fraction(len(part), len(everything)) * (expected_correct_guesses(part) - baseline)
        for part in parts
    ) / len(parts)


def rows_of(concepts, without=()):
    return [concept.rows for concept in concepts if concept not in without]


def rank_children(node, row, turn_of):
    def merit(child):
        utility = category_utility([*rows_of(node.children, [child]), [*child.rows, row]])
        return utility, len(child.rows), -min(turn_of[position] for position, _ in child.rows)

    return sorted(((merit(child), child) for child in node.children), key=lambda p: p[0])[::-1]


def insert(node, row, turn_of, operations):
    while node.children:
        (merit, best), (_, second), *_ = rank_children(node, row, turn_of)
        utility = {"best": merit[0], "new": category_utility([*rows_of(node.children), [row]])}
        if len(node.children) > 2:
            merged = [*best.rows, *second.rows, row]
            utility["merge"] = category_utility([*rows_of(node.children, [best, second]), merged])
        if best.children:
            utility["split"] = category_utility(rows_of(node.children + best.children, [best]))
        operation = max(utility, key=utility.get)
        operations[operation] += 1
        if operation == "split":
            node.children.remove(best)
            node.children += best.children
            continue
        node.rows.append(row)
        if operation == "new":
            node.children.append(Concept([row]))
            return
        if operation == "merge":
            node.children.remove(best)
            node.children.remove(second)
            best = Concept(best.rows + second.rows, [best, second])
            node.children.append(best)
        node = best
    if node.rows and node.rows[0][1] != row[1]:
        node.children = [Concept(node.rows), Concept([row])]
    node.rows.append(row)


def grow(sets, turns, operations=None):
    """The tree as nested sets, whose innermost hold the positions of a leaf's rows."""
    root, operations = Concept([]), Counter() if operations is None else operations
    for position in sorted(range(len(sets)), key=turns.__getitem__):
        if sets[position]:
            insert(root, (position, frozenset(sets[position])), turns, operations)
    return nested(root)


def nested(concept):
    if concept.children:
        return frozenset(map(nested, concept.children))
    return frozenset(position for position, _ in concept.rows)
