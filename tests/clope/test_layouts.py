"""Whole runs: the same labels on any layout and vector width."""

import hashlib

import numpy as np
import pytest

from hpccluster import kernels
from hpccluster.data.generate import Planted
from hpccluster.parallel.group import Group
from hpccluster.run import Run
from tests.clope.samples import fit, long_rows, outcome, skewed_baskets
from tests.clope.test_shapes import table_of
from tests.cobweb.samples import Kept, rows_of
from tests.support import cli, python


def digest():
    inputs = rows_of(skewed_baskets(0, 20_000, 500)), rows_of(long_rows(0, 150))
    outcomes = [outcome(fit(rows, r)) for rows in inputs for r in (1.1, 1.6, "auto")]
    return hashlib.sha256(repr(outcomes).encode()).hexdigest()


@pytest.mark.parametrize("simd", sorted(set(kernels.USABLE_SIMD) - {kernels.SIMD}))
def test_every_vector_width(simd):
    done = python("-c", f"import {__name__} as t; print(t.digest())", env={"HPCCLUSTER_SIMD": simd})
    assert done.stdout.strip() == digest(), done.stderr


@pytest.mark.parametrize(
    ("strategy", "n_rows", "layouts"),
    [
        ("sharded", 100_000, [(1, 2), (2, 2), (3, 1), (8, 1)]),
        ("exact", 3000, [(2, 2), (3, 1), (8, 1)]),
        ("sharded", 2, [(3, 2)]),
    ],
)
def test_labels_are_the_same_on_any_layout(strategy, n_rows, layouts, tmp_path):
    Planted("table", n_rows, noise=0.01).write(tmp_path / "in.csv", Run())
    labels = set()
    for ranks, threads in [(None, 1), *layouts]:
        out = tmp_path / f"{ranks}x{threads}"
        options = ["--header", "--strategy", strategy, "--threads", threads, "-o", out]
        cli("clope", tmp_path / "in.csv", *options, ranks=ranks)
        labels.add((out / "labels.csv").read_text())
    assert [text.count("\n") for text in labels] == [n_rows + 1]


def test_a_long_exact_pass_can_be_interrupted_and_resumed():
    rows = table_of(np.random.default_rng(0).integers(0, 5, (40_000, 24)) + 5 * np.arange(24))
    kept = Kept(Group())
    expected = fit(rows, 4, "exact", checkpoints=kept, max_passes=1)
    midway = kept.states[0]
    assert 0 < midway.values["stage"]["turn"] < len(rows)
    resumed = fit(rows, 4, "exact", checkpoints=Kept(Group(), midway), max_passes=1)
    assert np.array_equal(resumed.labels, expected.labels)
