"""Sending rows down a finished tree, always to the child that gains most."""

import numpy as np

from hpccluster.cobweb.growth import rows_per_step
from hpccluster.cobweb.tree import Seed
from hpccluster.data.rows import Rows
from hpccluster.kernels import cobweb as kernel
from hpccluster.run import Run


def route(
    seed: Seed, rows: Rows, run: Run, spread_ties: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's leaf (-1 without items), and whether it equals all the rows of that leaf."""
    group = run.group
    router = kernel.Router(rows.n_items, seed, rows.longest, spread_ties, group.threads)
    leaves, equal = np.empty(len(rows), np.int32), np.zeros(len(rows), np.uint8)
    step = 4 * group.threads * rows_per_step(rows, group.alone())
    for start in range(0, len(rows), step):
        stop = min(start + step, len(rows))
        router.route(rows, start, stop, leaves, equal)
        run.progress.update("routing rows", stop, len(rows))
    return leaves, equal.view(bool)
