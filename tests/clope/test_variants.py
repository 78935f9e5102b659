"""The same labels in every vector width, and however a pass is cut into slices."""

import hashlib

import numpy as np
import pytest

from hpccluster import kernels
from hpccluster.parallel.group import Group
from tests.clope.samples import fit, long_rows, outcome, skewed_baskets
from tests.clope.test_shapes import table_of
from tests.cobweb.samples import Kept, rows_of
from tests.support import python


def digest():
    inputs = rows_of(skewed_baskets(0, 20_000, 500)), rows_of(long_rows(0, 150))
    outcomes = [outcome(fit(rows, r)) for rows in inputs for r in (1.1, 1.6, "auto")]
    return hashlib.sha256(repr(outcomes).encode()).hexdigest()


@pytest.mark.parametrize("simd", sorted(set(kernels.USABLE_SIMD) - {kernels.SIMD}))
def test_every_vector_width(simd):
    done = python("-c", f"import {__name__} as t; print(t.digest())", env={"HPCCLUSTER_SIMD": simd})
    assert done.stdout.strip() == digest(), done.stderr


def test_a_long_exact_pass_can_be_interrupted_and_resumed():
    rows = table_of(np.random.default_rng(0).integers(0, 5, (40_000, 24)) + 5 * np.arange(24))
    kept = Kept(Group())
    expected = fit(rows, 4, "exact", checkpoints=kept, max_passes=1)
    midway = kept.states[0]
    assert 0 < midway.values["stage"]["turn"] < len(rows)
    resumed = fit(rows, 4, "exact", checkpoints=Kept(Group(), midway), max_passes=1)
    assert np.array_equal(resumed.labels, expected.labels)
