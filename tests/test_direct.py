"""Pieces that bypass the page cache join up with those that do not."""

import errno
import fcntl
import os

import numpy as np
import pytest

from hpccluster.parallel.group import Group
from hpccluster.results import direct
from hpccluster.results.shared_file import write_in_order


@pytest.mark.parametrize("allowed", [0, 1, 100])
@pytest.mark.parametrize("seed", range(3))
def test_the_file_is_whole_even_if_direct_writes_are_declined(seed, allowed, tmp_path, monkeypatch):
    if not direct.is_local(tmp_path):
        pytest.skip("needs a local disk")
    tried = []

    def pwrite(file, data, offset, pwrite=os.pwrite):
        if fcntl.fcntl(file, fcntl.F_GETFL) & os.O_DIRECT:
            tried.append(offset)
            if len(tried) > allowed:
                raise OSError(errno.EINVAL, "declined")
        return pwrite(file, data, offset)

    monkeypatch.setattr(os, "pwrite", pwrite)
    random = np.random.default_rng(seed)
    sizes = random.permutation([0, 5, 2**20, *random.integers(2**19, 2**22, 3)])
    blocks = [random.integers(0, 256, size, np.uint8) for size in sizes]
    write_in_order(tmp_path / "file", blocks, Group(threads=1 + seed))
    assert tried and (tmp_path / "file").read_bytes() == b"".join(map(bytes, blocks))
