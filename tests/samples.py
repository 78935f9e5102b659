"""Small inputs with some structure, as users hold them in memory."""

import numpy as np
import pandas as pd


def table(n_rows=300, seed=0):
    """Text, codes, booleans and a measure, with gaps in all rows but the first."""
    chance = np.random.default_rng(seed)
    group = chance.integers(4, size=n_rows)

    def mostly(*values):
        return np.array(values)[
            np.where(chance.random(n_rows) < 0.85, group, chance.integers(4, size=n_rows))
        ]

    frame = pd.DataFrame(
        {
            "colour": mostly("red", "green", "bleu pâle", "grey"),
            "shape": mostly("round", "flat", "long", "odd"),
            "legs": mostly(0, 2, 4, 6),
            "weight": (10 * group + chance.normal(20, 3, n_rows)).round(1),
            "home": mostly("sea", "air", "land", "soil"),
        }
    )
    gaps = chance.random(frame.shape) < 0.08
    gaps[0] = False
    return frame.mask(gaps).assign(tame=mostly(True, False, True, False))


def baskets(n_rows=300, seed=0):
    chance = np.random.default_rng(seed)
    pools, lengths = 9 * chance.integers(5, size=n_rows), chance.integers(2, 9, size=n_rows)
    return [
        (pool + chance.choice(11, n, replace=False)).tolist()
        for pool, n in zip(pools, lengths, strict=True)
    ]
