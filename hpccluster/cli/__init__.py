"""The command line. Each command is the `command` of the module that bears its name."""

import atexit
import gc
import io
import os
import sys
from typing import NoReturn

from hpccluster.parallel import signals


def main() -> NoReturn:
    # Before the slow imports, during which USR1 would otherwise kill the process.
    signals.listen_for_stop()
    # Nothing here multiplies matrices, and idle BLAS threads spin on the kernels' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The data is in arrays, so the collector would only walk the imported modules again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    from hpccluster.cli.commands import dispatch
    from hpccluster.parallel.launch import run_and_exit

    run_and_exit(dispatch)
