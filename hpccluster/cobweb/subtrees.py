"""Growing the subtrees that a rank owns, in batches between which a checkpoint can be kept."""

from dataclasses import dataclass, field

import numpy as np

from hpccluster.cobweb.tree import Seed
from hpccluster.data.rows import Rows, offsets_of
from hpccluster.kernels import cobweb as kernel
from hpccluster.kernels import preorder
from hpccluster.run import Run, State

ITEMS_PER_BATCH = 2**24  # for each thread: about half a second


@dataclass(frozen=True)
class Shard:
    """The rows that came to a rank. Subtree s gets order[starts[s]:starts[s + 1]]."""

    rows: Rows
    turns: np.ndarray
    order: np.ndarray
    starts: np.ndarray


@dataclass
class Grown:
    """A rank's subtrees. All places are counted from the subtree's root."""

    lengths: np.ndarray  # by subtree: its number of nodes, or 0 while it is not grown
    leaves: np.ndarray  # beside shard.order
    moved: np.ndarray  # by node of the seed: where a leaf went, else 0
    # Each batch's subtrees, its records, and where each subtree starts in them.
    batches: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = field(default_factory=list)

    def copy_into(self, records: np.ndarray, places: np.ndarray, threads: int) -> None:
        for which, source, starts in self.batches:
            preorder.copy_blocks(
                records, places[which], source, starts, self.lengths[which], threads
            )


def grow_subtrees(
    seed: Seed, roots: np.ndarray, subtrees: np.ndarray, shard: Shard, run: Run
) -> Grown:
    """Grows these subtrees, of which number s starts as the seed's node roots[s]."""
    group = run.group
    spans = np.column_stack([shard.starts[subtrees], shard.starts[subtrees + 1]])
    sizes = spans[:, 1] - spans[:, 0]
    grown = Grown(
        np.zeros(len(subtrees), np.int64),
        np.empty(len(shard.order), np.int32),
        np.zeros(len(seed.records), np.int32),
    )
    if state := run.checkpoints.restore():
        _restore(grown, state, seed, roots, subtrees, spans)

    left = np.flatnonzero(grown.lengths == 0)
    work = np.cumsum(sizes[left])
    share = work[-1] / max(len(shard.rows), 1) if len(left) else 0
    wanted = 1 + int(share * len(shard.rows.items)) // (ITEMS_PER_BATCH * group.threads)
    n_batches = int(group.max(np.array([wanted]))[0])
    edges = np.searchsorted(work, work[-1:].sum() * np.arange(1, n_batches) / n_batches)
    for batch in np.split(left, edges):
        if run.checkpoints.due():
            run.checkpoints.save(_state(grown, subtrees, spans, run))
        records, starts, grown.lengths[batch] = kernel.grow_subtrees(
            seed,
            shard.rows,
            shard.turns,
            roots[subtrees[batch]],
            shard.order,
            spans[batch],
            grown.leaves,
            grown.moved,
            group.threads,
        )
        grown.batches.append((batch, records, starts))
        run.progress.update("growing subtrees", sizes[grown.lengths > 0].sum(), sizes.sum())
    return grown


def _state(grown: Grown, subtrees: np.ndarray, spans: np.ndarray, run: Run) -> State:
    places, done = offsets_of(grown.lengths), grown.lengths > 0
    records = np.empty(places[-1], preorder.RECORD)
    grown.copy_into(records, places, run.group.threads)
    sizes = spans[:, 1] - spans[:, 0]
    parts = {
        "subtrees": subtrees[done],
        "lengths": grown.lengths[done],
        "sizes": sizes[done],
        "nodes": records.view(np.uint8),
        "leaves": grown.leaves[np.repeat(done, sizes)],
    }
    return State({}, {"moved": run.group.sum(grown.moved.copy())}, parts)


def _restore(
    grown: Grown,
    state: State,
    seed: Seed,
    roots: np.ndarray,
    subtrees: np.ndarray,
    spans: np.ndarray,
) -> None:
    """Takes over those finished subtrees that this rank now owns."""
    stored = state.arrays
    records, lengths, sizes = (
        stored["nodes"].view(preorder.RECORD),
        stored["lengths"],
        stored["sizes"],
    )
    _, which, found = np.intersect1d(subtrees, stored["subtrees"], return_indices=True)
    starts, leaf_starts = offsets_of(lengths), offsets_of(sizes)
    if not (
        lengths.shape == sizes.shape == stored["subtrees"].shape
        and np.all((lengths > 0) & (lengths <= len(records)) & (sizes >= 0))
        and (starts[-1], leaf_starts[-1]) == (len(records), len(stored["leaves"]))
        and stored["leaves"].dtype == np.int32
        and stored["moved"].shape == grown.moved.shape
        and np.array_equal(sizes[found], spans[which, 1] - spans[which, 0])
        and np.all((stored["leaves"] >= 0) & (stored["leaves"] < np.repeat(lengths, sizes)))
        and all(preorder.is_tree(records[starts[i] : starts[i + 1]]) for i in found)
    ):
        raise ValueError("the checkpoint's subtrees do not fit the rows")
    grown.lengths[which] = lengths[found]
    grown.batches.append((which, records, starts[found]))
    preorder.copy_blocks(
        grown.leaves, spans[which, 0], stored["leaves"], leaf_starts[found], sizes[found], 1
    )
    for root in roots[subtrees[which]]:
        below = slice(root, root + seed.records["extent"][root])
        grown.moved[below] = stored["moved"][below]
