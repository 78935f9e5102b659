"""Waiting for a collective where ranks x threads outnumber cores.

MPI libraries yield the core as they wait. That is quickest among ranks, but beside any other busy
process each yield gives away a whole time slice, and a collective takes ten milliseconds.
"""

import os
import time
from typing import Any

SLOW_YIELD_SECONDS = 1e-3
# A nap is a share of the wait so far, since each waking disturbs the ranks that work.
NAP_SHARE, SHORTEST_NAP, LONGEST_NAP = 1 / 8, 2e-5, 2e-3
NAPPING_SECONDS = 0.1


class Waiter:
    """Yields while that is quick, and otherwise naps for a while."""

    def __init__(self) -> None:
        self._naps_until = 0.0

    def wait(self, request: Any) -> None:
        start = time.monotonic()
        while not request.Test():
            now = time.monotonic()
            if now < self._naps_until:
                time.sleep(min(max(NAP_SHARE * (now - start), SHORTEST_NAP), LONGEST_NAP))
                continue
            os.sched_yield()
            if time.monotonic() - now > SLOW_YIELD_SECONDS:
                self._naps_until = now + NAPPING_SECONDS
