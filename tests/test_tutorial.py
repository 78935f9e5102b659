"""Runs the documentation's examples as they stand."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from tests.support import MPIRUN, ROOT


def blocks_of(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


@pytest.mark.skipif(not MPIRUN, reason="no mpirun")
def test_the_tutorial_prints_what_it_shows(tmp_path):
    programs = {
        "python": [sys.executable],
        "hpccluster": [sys.executable, "-m", "hpccluster"],
        "mpirun": ["timeout", "-k", "5", "100", MPIRUN],
    }
    (tmp_path / "bin").mkdir()
    for name, command in programs.items():
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (tmp_path / "bin" / name).chmod(0o755)
    env = {**os.environ, "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}", "PYTHONPATH": ROOT}
    printed = ""
    for language, block in blocks_of("tutorial.md"):
        if language == "sh":
            shell = ["sh", "-ec", block]
            done = subprocess.run(shell, cwd=tmp_path, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            printed = done.stderr + done.stdout
        else:
            assert all(f"\n{line}" in f"\n{printed}" for line in block.splitlines()), printed
    assert (tmp_path / "animals" / "report.html").exists()


def test_the_python_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in blocks_of("python.md"):
        if language == "python" and "mpi4py" not in block:
            exec(block, names)
    assert names["filled"].notna().all(axis=None)
