"""Taking routed rows to their subtrees' owners, and joining the grown subtrees to the top."""

from dataclasses import replace

import numpy as np

from hpccluster.cobweb.frozen import Routed, counted
from hpccluster.cobweb.growth import Growth
from hpccluster.cobweb.subtrees import Shard, grow_subtrees
from hpccluster.cobweb.tree import Seed, Tree, nearest_kept
from hpccluster.data.rows import Rows, offsets_of
from hpccluster.kernels import preorder
from hpccluster.kernels import rows as rows_kernel
from hpccluster.parallel.group import Group
from hpccluster.run import Run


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
    records = counted(routed.outline.seed(), rows, routed.subtree, group).records
    nodes = routed.outline.numbers
    records["up"] = place[nodes] - place[nodes - records["up"]]
    records["extent"] = place[nodes + records["extent"]] - place[nodes]
    return records
