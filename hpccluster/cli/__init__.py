"""The command line. Each command is the `command` of the module that bears its name."""

import os
from typing import NoReturn

from hpccluster.parallel import signals


def main() -> NoReturn:
    # Before the slow imports, during which USR1 would otherwise kill the process.
    signals.listen_for_stop()
    # Nothing here multiplies matrices, and idle BLAS threads spin on the kernels' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from hpccluster.cli.commands import dispatch
    from hpccluster.parallel.launch import run_and_exit

    run_and_exit(dispatch)
