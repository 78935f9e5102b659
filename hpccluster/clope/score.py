"""How well a clustering explains its rows, on a scale that does not depend on the repulsion."""

import numpy as np

from hpccluster.data.counts import ItemCounts


def score(counts: ItemCounts) -> float:
    """Bits per row saved by coding each row with its cluster instead of with all the rows."""
    items, held = counts.held.items, counts.counts.astype(np.float64)
    totals = np.bincount(items, held)
    share = (totals / totals.sum())[items]
    areas = np.add.reduceat(held, counts.held.offsets[:-1])
    sizes = counts.sizes
    best = -np.inf
    for prior in (4.0, 16.0, 64.0, 256.0, 1024.0):
        gain = (held * np.log2((held - 1) / (prior * share) + 1)).sum()
        best = max(best, gain - (areas * np.log2((areas - 1) / prior + 1)).sum())
    return round(float((best + (sizes * np.log2(sizes / sizes.sum())).sum()) / sizes.sum()), 6)
