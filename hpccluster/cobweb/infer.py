"""Filling missing cells from the concepts that a row falls into."""

from dataclasses import dataclass

import numpy as np

from hpccluster.cobweb.model import CobwebModel
from hpccluster.cobweb.routing import route
from hpccluster.data.rows import Rows
from hpccluster.errors import InputError
from hpccluster.kernels import infer as kernel
from hpccluster.kernels import rows as rows_kernel
from hpccluster.run import Run

# A concept's estimate is its own counts plus this many rows' worth of its parent's estimate.
PARENT_ROWS = 2.0
CELLS_PER_STEP = 2**18


@dataclass(frozen=True)
class Inferred:
    """One entry for each missing cell, by row and then by column."""

    row: np.ndarray
    item: np.ndarray
    probability: np.ndarray


def infer(model: CobwebModel, rows: Rows, column_of: np.ndarray, run: Run) -> Inferred:
    group = run.group
    seed = model.tree.whole(group).seed()
    if len(seed.items) >= 2**31:
        raise InputError("this tree is too large to infer from: prune it first")
    n_columns = int(column_of.max()) + 1
    known = np.bincount(column_of, minlength=n_columns) > 0
    gapped = np.flatnonzero(rows.lengths < np.count_nonzero(known))
    rows = rows.take(gapped, group.threads)
    missing = np.tile(known, (len(rows), 1))
    missing[np.repeat(np.arange(len(rows)), rows.lengths), column_of[rows.items]] = False
    row, column = np.nonzero(missing)
    items, probabilities = np.empty(len(row), np.int64), np.empty(len(row))
    if not len(row):
        return Inferred(row, items, probabilities)

    # A row with no items stays at the root.
    leaves, column = np.maximum(route(seed, rows, run)[0], 0)[row], column.astype(np.int32)
    needed = np.where(np.bincount(column, minlength=n_columns)[column_of], column_of, -1).astype(
        np.int32
    )
    entries = rows_kernel.group_by(needed[seed.items], n_columns, group.threads)
    by_column, _ = rows_kernel.group_by(column, n_columns, group.threads)

    def guess(cells: np.ndarray) -> None:
        guesser = kernel.Guesser(seed, rows.n_items, *entries)
        guesser.guess(cells, leaves, column, PARENT_ROWS, items, probabilities)

    group.map(guess, np.array_split(by_column, 1 + len(row) // CELLS_PER_STEP))
    return Inferred(gapped[row], items, probabilities)
