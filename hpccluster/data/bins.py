"""Quantile bins that are the same however the numbers are spread over ranks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hpccluster.data.rows import offsets_of
from hpccluster.data.schema import Bins

MAX_BUCKETS = 8192


@dataclass(frozen=True)
class Histogram:
    """Rising buckets of numbers that are equal but for the last `shift` bits.

    The shift is the least that leaves at most MAX_BUCKETS. That depends on the set of numbers
    alone, so histograms can be merged in any order.
    """

    lows: np.ndarray
    highs: np.ndarray
    counts: np.ndarray
    shift: int = 0

    @classmethod
    def merged(cls, parts: Sequence["Histogram"]) -> "Histogram":
        """The parts' buckets may be in any order."""
        lows = np.concatenate([part.lows for part in parts])
        order = np.argsort(lows)
        lows = lows[order]
        bits = lows.view(np.uint64)
        # Neighbours share a bucket once the shift passes the highest bit in which they differ.
        differences = bits[1:] ^ bits[:-1]
        shift = max(part.shift for part in parts)
        if len(lows) > MAX_BUCKETS:
            shift = max(
                shift, int(np.partition(differences, -MAX_BUCKETS)[-MAX_BUCKETS]).bit_length()
            )
        starts = np.flatnonzero(np.append(1, differences >> np.uint64(shift)))
        highs = np.concatenate([part.highs for part in parts])[order]
        counts = np.concatenate([part.counts for part in parts])[order]
        counts = np.add.reduceat(counts, starts, dtype=np.int64)
        return cls(lows[starts], np.maximum.reduceat(highs, starts), counts, shift)

    def bins(self, wanted: int) -> Bins:
        cuts = _cuts(self.counts, wanted)
        lows, highs = self.lows[cuts[:-1]].tolist(), self.highs[np.array(cuts[1:]) - 1].tolist()
        edges = []
        for (low, high), (next_low, next_high) in pairwise(zip(lows, highs, strict=True)):
            # For later rows, a bin of one value stays nearly that narrow.
            share = 0.5 + 0.499 * ((next_low == next_high) - (low == high))
            edge = high * (1 - share) + next_low * share
            edges.append(edge if high <= edge < next_low else high)
        return Bins(tuple(edges), _names(lows, highs))


def _cuts(counts: np.ndarray, wanted: int) -> list[int]:
    """The first bucket of each bin, and the end."""
    if len(counts) <= wanted:
        return list(range(len(counts) + 1))
    below = offsets_of(counts)
    cuts = {0, len(counts)}
    dominant = np.flatnonzero(counts * wanted >= below[-1])
    for bucket in dominant[np.argsort(-counts[dominant], kind="stable")].tolist():
        if len(cuts | {bucket, bucket + 1}) <= wanted + 1 or 2 * counts[bucket] > below[-1]:
            cuts |= {bucket, bucket + 1}
    shares = dict.fromkeys(pairwise(sorted(cuts)), 1)
    for _ in range(wanted - len(shares)):
        roomy = (span for span in shares if shares[span] < span[1] - span[0])
        shares[max(roomy, key=lambda s: (below[s[1]] - below[s[0]]) / shares[s])] += 1
    for (start, stop), share in shares.items():
        for left in range(share, 1, -1):
            target = below[start] + (below[stop] - below[start]) / left
            cut = int(below.searchsorted(target))
            cut -= bool(target - below[cut - 1] < below[cut] - target)
            start = min(max(cut, start + 1), stop - left + 1)
            cuts.add(start)
    return sorted(cuts)


def _names(lows: list[float], highs: list[float]) -> tuple[str, ...]:
    """With the fewest digits that still tell all bounds apart."""
    bounds = {*lows, *highs}
    for digits in range(4, 18):
        spelt = {
            bound: f"{bound:.0f}" if 10**digits <= abs(bound) < 1e15 else f"{bound:.{digits}g}"
            for bound in bounds
        }
        if len(set(spelt.values())) == len(bounds):
            break
    return tuple(
        spelt[low] if low == high else f"{spelt[low]} to {spelt[high]}"
        for low, high in zip(lows, highs, strict=True)
    )
