"""These tests run on every rank: mpirun -n 3 python -m mpi4py -m pytest -x --with-mpi tests/mpi"""

import pytest

from hpccluster.parallel.group import Group


@pytest.fixture
def group():
    from mpi4py import MPI

    return Group(MPI.COMM_WORLD)
