"""Launching the product from tests, and finding the public data."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("HPCCLUSTER_DATA", ROOT.parent / "shared" / "data"))
MPIRUN = os.environ.get("HPCCLUSTER_MPIRUN") or shutil.which(
    "mpirun", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
)


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in {DATA}: set HPCCLUSTER_DATA to the public data")
    return DATA / name


def python(*arguments, ranks=None, env=None, timeout=100, **options):
    """Runs Python, under mpirun if `ranks` is given; a time-out ends every rank."""
    if ranks and not MPIRUN:
        pytest.skip("no mpirun")
    launcher = [MPIRUN, "-n", str(ranks)] if ranks else []
    return subprocess.run(
        ["timeout", "-k", "5", str(timeout), *launcher, sys.executable, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
        capture_output=True,
        text=True,
        **options,
    )


def cli(*arguments, status=0, **options):
    done = python("-m", "hpccluster", *arguments, **options)
    assert done.returncode == status, done.stderr
    return done
