"""Waiting for a collective where ranks outnumber cores.

MPI libraries yield the core as they wait. That is quickest among ranks, but beside any other busy
process each yield gives away a whole time slice, and a collective takes ten milliseconds.
"""

import os
import time
from typing import Any

SLOW_YIELD_SECONDS = 1e-3
NAP_SECONDS = 2e-5
NAPPING_SECONDS = 0.1


class Waiter:
    """Yields while that is quick, and otherwise naps for a while."""

    def __init__(self) -> None:
        self._naps_until = 0.0

    def wait(self, request: Any) -> None:
        while not request.Test():
            now = time.monotonic()
            if now < self._naps_until:
                time.sleep(NAP_SECONDS)
                continue
            os.sched_yield()
            if time.monotonic() - now > SLOW_YIELD_SECONDS:
                self._naps_until = now + NAPPING_SECONDS
