"""Routing rows through a frozen top, and joining the grown subtrees to it."""

from dataclasses import dataclass, replace

import numpy as np

from hpccluster.cobweb.growth import Growth
from hpccluster.cobweb.routing import route
from hpccluster.cobweb.subtrees import Shard, grow_subtrees
from hpccluster.cobweb.tree import Seed, Tree, nearest_kept
from hpccluster.data.counts import ItemCounts, cluster_sizes
from hpccluster.data.rows import Rows, offsets_of
from hpccluster.kernels import preorder
from hpccluster.kernels import rows as rows_kernel
from hpccluster.parallel.group import Group
from hpccluster.run import Run


@dataclass(frozen=True)
class Routed:
    """Each leaf of the outline, the frozen top, stands for a subtree and gives it its number."""

    outline: Tree
    numbers: np.ndarray  # of the outline's nodes in the tree that was frozen
    subtree: np.ndarray  # of each of this rank's rows, or -1
    destination: np.ndarray  # the same, but -1 for a row that only repeats a leaf
    drawn: np.ndarray  # by subtree, over all ranks: the rows of `subtree`
    sent: np.ndarray  # and those of `destination`

    @classmethod
    def of(
        cls,
        outline: Tree,
        numbers: np.ndarray,
        subtree: np.ndarray,
        destination: np.ndarray,
        group: Group,
    ) -> "Routed":
        drawn, sent = (cluster_sizes(rows, len(outline), group) for rows in (subtree, destination))
        return cls(outline, numbers, subtree, destination, drawn, sent)

    def only(self, rows: np.ndarray, group: Group) -> "Routed":
        return self.of(
            self.outline, self.numbers, self.subtree[rows], self.destination[rows], group
        )


def freeze_and_route(top: Tree, shares: int, rows: Rows, pending: np.ndarray, run: Run) -> Routed:
    frozen = top.size > top.size[0] // shares
    outline, numbers = top.restricted(frozen[np.maximum(top.parent, 0)], run.group)
    subtree, equal = route(outline.seed(), rows, run, spread_ties=True)
    subtree[~pending] = -1
    repeats = np.flatnonzero(equal)
    destination = subtree.copy() if len(repeats) else subtree
    destination[repeats[top.extent[numbers[subtree[repeats]]] == 1]] = -1
    return Routed.of(outline, numbers, subtree, destination, run.group)


def graft(top: Tree, routed: Routed, rows: Rows, turns: np.ndarray, run: Run) -> Growth:
    group, outline = run.group, routed.outline
    # Owners take runs of subtrees, so that each rank's nodes are consecutive in the new tree.
    work = np.where(outline.extent == 1, routed.sent + 1, 0)
    owner = (2 * np.cumsum(work) - work) * group.size // (2 * work.sum())
    mine = np.flatnonzero(owner == group.rank)
    subtrees = mine[outline.extent[mine] == 1]

    post = Post(routed.destination, owner, group)
    shard = post.deliver(rows, turns)
    seed = _with_repeats(top.seed(), routed.numbers, routed.drawn - routed.sent)
    grown = grow_subtrees(seed, routed.numbers, subtrees, shard, run)

    lengths = np.zeros(len(outline), np.int64)
    lengths[subtrees] = grown.lengths
    place = offsets_of(np.maximum(group.sum(lengths), 1))
    first = place[np.searchsorted(owner, group.rank)]
    records = np.empty(place[np.searchsorted(owner, group.rank, "right")] - first, preorder.RECORD)
    grown.copy_into(records, place[subtrees] - first, group.threads)
    records[place[mine] - first] = _completed_top(routed, rows, place, group)[mine]

    place = place.astype(np.int32)
    leaves = post.answer(shard, grown.leaves + np.repeat(place[:-1], np.diff(shard.starts)))
    moved = group.sum(grown.moved) + place[nearest_kept(routed.numbers, top.numbers, 1)]
    if np.any(routed.drawn > routed.sent):
        repeats = np.flatnonzero(routed.subtree != routed.destination)
        leaves[repeats] = moved[routed.numbers[routed.subtree[repeats]]]
    return Growth(records, np.append(moved, np.int32(-1)), leaves)


class Post:
    """Takes rows to the owners of their subtrees, and an answer for each back."""

    def __init__(self, destination: np.ndarray, owner: np.ndarray, group: Group) -> None:
        self.destination, self.n_subtrees, self.group = destination, len(owner), group
        if group.size > 1:
            rank = np.append(owner, [-1]).astype(np.int32)[destination]
            self.order, starts = rows_kernel.group_by(rank, group.size, group.threads)
            self.counts = np.diff(starts)

    def deliver(self, rows: Rows, turns: np.ndarray) -> Shard:
        group, destination = self.group, self.destination
        if group.size > 1:
            rows = rows.take(self.order, group.threads).exchange(self.counts, group)
            turns, self.arrived = group.exchange(turns[self.order], self.counts)
            destination, _ = group.exchange(destination[self.order], self.counts)
        order, starts = rows_kernel.group_by(destination, self.n_subtrees, group.threads)
        return Shard(rows, turns, order, starts)

    def answer(self, shard: Shard, answers: np.ndarray) -> np.ndarray:
        """`answers` run beside shard.order. A row that was not sent gets -1."""
        group = self.group
        answers = rows_kernel.scatter(answers, shard.order, len(shard.rows), group.threads)
        if group.size == 1:
            return answers
        answers, _ = group.exchange(answers, self.arrived)
        return rows_kernel.scatter(answers, self.order, len(self.destination), group.threads)


def _with_repeats(seed: Seed, nodes: np.ndarray, repeats: np.ndarray) -> Seed:
    """Leaves take the rows that equal their own as a count, so that those are never sent."""
    if not repeats.any():
        return seed
    added = np.zeros(len(seed.records), np.int32)
    added[nodes] = repeats
    records, lengths = seed.records.copy(), np.diff(seed.offsets)
    records["size"] += added
    records["square"] = np.where(added, lengths * records["size"] ** 2.0, records["square"])
    return replace(seed, records=records, counts=seed.counts + np.repeat(added, lengths))


def _completed_top(routed: Routed, rows: Rows, place: np.ndarray, group: Group) -> np.ndarray:
    """The records of the outline's nodes in the new tree, with every routed row counted."""
    outline, nodes = routed.outline, routed.outline.numbers
    new = ItemCounts.of(rows, routed.subtree, len(outline), group)
    both = Tree(
        outline.records,
        Rows.concatenate([outline.contents, new.held]),
        np.concatenate([outline.holder, nodes]),
        np.concatenate([outline.entry_weights, new.counts]),
    )
    records, ends, drawn = outline.records.copy(), nodes + outline.extent, offsets_of(routed.drawn)
    records["square"] = preorder.squares(both.seed(), rows.n_items)
    records["size"] += drawn[ends] - drawn[nodes]
    records["up"] = place[nodes] - place[nodes - records["up"]]
    records["extent"] = place[ends] - place[nodes]
    return records
