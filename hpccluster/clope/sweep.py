"""Trying several repulsions, and choosing one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hpccluster.clope.model import check_repulsion
from hpccluster.clope.passes import cluster
from hpccluster.clope.score import score
from hpccluster.data.rows import Rows
from hpccluster.quality import ClassTable
from hpccluster.run import Run
from hpccluster.schedule import Schedule

SAMPLE_ROWS = 8192
LADDER = (1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 1.75, 2.0, 2.3, 2.6, 3.0, 3.5, 4.0)


@dataclass(frozen=True)
class Trial:
    repulsion: float
    clusters: int
    singletons: int
    largest_share: float
    score: float
    purity: int | None = None


def sweep(
    rows: Rows,
    repulsions: Sequence[float] | None,
    schedule: Schedule,
    run: Run,
    classes: np.ndarray | None = None,
) -> list[Trial]:
    """Fits all the rows at each repulsion."""
    for repulsion in repulsions or ():
        check_repulsion(repulsion)
    return [_try(rows, r, schedule, run, classes) for r in repulsions or LADDER]


def choose_repulsion(
    rows: Rows, schedule: Schedule, run: Run, max_clusters: int | None
) -> tuple[float, list[Trial]]:
    turns = Schedule(seed=schedule.seed).turns(len(rows), run.group)
    sample = rows.take(np.flatnonzero(turns < SAMPLE_ROWS)).everywhere(run.group)
    trials = sweep(sample, None, Schedule("exact", schedule.order, schedule.seed), Run())
    return max(trials, key=lambda trial: trial.score).repulsion, trials


def _try(
    rows: Rows, repulsion: float, schedule: Schedule, run: Run, classes: np.ndarray | None
) -> Trial:
    found = cluster(rows, repulsion, schedule, run)
    sizes = found.model.counts.sizes
    return Trial(
        repulsion,
        len(sizes),
        int(np.count_nonzero(sizes == 1)),
        float(sizes[0] / sizes.sum()),
        score(found.model.counts),
        None if classes is None else ClassTable.of(found.labels, classes, run.group).purity,
    )
