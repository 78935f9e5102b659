"""The command that starts a layout: srun inside a SLURM job, else the MPI library's mpirun.

Run as a module, it prints srun's --mpi= for slurm/site.sh.
"""

import math
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from hpccluster.errors import InputError
from hpccluster.parallel.launch import mpi_library

if TYPE_CHECKING:
    from hpccluster.scaling.study import Layout

# What an outer launcher or the job's own shape would otherwise impose on a run.
INHERITED = re.compile(
    r"(PMI|PMIX|OMPI_COMM_WORLD|OMPI_MCA_(orte|ess|pmix)|OMPI_UNIVERSE|MPI_LOCAL"
    r"|SLURM_(STEP|CPU_BIND|NTASKS_PER|CPUS_PER_TASK|TRES_PER_TASK))"
)


def command(layout: "Layout", template: str | None = None) -> list[str]:
    """In `template`, {ranks} and {threads} stand for the layout's numbers."""
    if template:
        if "{ranks}" not in template:
            raise InputError("the launcher must say where {ranks} goes: mpiexec -n {ranks}")
        filled = template.replace("{ranks}", str(layout.ranks))
        try:
            return shlex.split(filled.replace("{threads}", str(layout.threads)))
        except ValueError as error:
            raise InputError(f"the launcher is no command: {error}") from None
    if _job_cores():
        return _srun(layout)
    return _mpirun(layout.ranks) if layout.ranks > 1 else []


def environment(layout: "Layout") -> dict[str, str]:
    own = {name: value for name, value in os.environ.items() if not INHERITED.match(name)}
    return own | {"OMP_NUM_THREADS": str(layout.threads)}


def available_cores() -> int:
    from hpccluster.parallel.threads import allowed_cores

    return sum(_job_cores()) or len(allowed_cores())


def srun_plugin() -> str:
    return os.environ.get("SLURM_MPI_TYPE") or ("pmix" if _is_open_mpi() else "pmi2")


def _is_open_mpi() -> bool:
    return (mpi_library() or "").startswith("Open MPI")


def _mpirun(ranks: int) -> list[str]:
    if _is_open_mpi():
        # Left to itself it refuses more ranks than cores, and pins a rank's threads to one core.
        found = shutil.which("mpirun.openmpi") or shutil.which("mpirun")
        flags = ["--oversubscribe", "--bind-to", "none"]
    else:
        found = shutil.which("mpirun", path=Path(sys.executable).parent) or shutil.which("mpirun")
        flags = []
    if not (found and mpi_library()):
        raise InputError("several ranks need mpirun: load an MPI module, or pip install mpich")
    return [found, *flags, "-n", str(ranks)]


def _srun(layout: "Layout") -> list[str]:
    cores = _job_cores()
    nodes = math.ceil(layout.ranks / max(min(cores) // layout.threads, 1))
    if layout.ranks > sum(on_node // layout.threads for on_node in cores):
        raise InputError(
            f"the layout {layout} does not fit this job's {sum(cores)} cores: "
            "ask for more, or submit the study with --slurm"
        )
    return [
        "srun",
        f"--mpi={srun_plugin()}",
        f"--nodes={min(nodes, len(cores))}",
        f"--ntasks={layout.ranks}",
        f"--cpus-per-task={layout.threads}",
        "--cpu-bind=cores",
        "--kill-on-bad-exit",
        # Under an outer srun, the study's own idle step holds the cores.
        *(["--overlap"] if "SLURM_STEP_ID" in os.environ else []),
    ]


def _job_cores() -> list[int]:
    """Of each node of the surrounding job, from a text like 32(x2),16."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_JOB_CPUS_PER_NODE", ""))
    return [int(cores) for cores, nodes in runs for _ in range(int(nodes or 1))]


if __name__ == "__main__":
    print(srun_plugin())
