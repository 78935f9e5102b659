"""Writing large pieces to a local disk without the page cache.

They are synced at once in any case, and filling the cache takes fresh memory and a lock on the
file, at which ranks and threads queue.
"""

import errno
import os
from pathlib import Path

import numpy as np

# A multiple of the sizes of pages and of disk blocks, so no cached page overlaps a direct write.
ALIGNMENT = 2**16
BUFFER_BYTES = 2**20


def write_middle(path: Path, offset: int, data: np.ndarray) -> range:
    """Writes what it can of the data that belongs at `offset`, and returns which bytes."""
    start = done = min(-offset % ALIGNMENT, len(data))
    stop = len(data) - (offset + len(data)) % ALIGNMENT
    if stop - start < BUFFER_BYTES // 2 or not is_local(path):
        return range(0)
    room = np.empty(BUFFER_BYTES + ALIGNMENT, np.uint8)
    buffer = room[-room.ctypes.data % ALIGNMENT :]
    try:
        with open(os.open(path, os.O_WRONLY | os.O_DIRECT), "wb", buffering=0) as file:
            while done < stop:
                size = min(BUFFER_BYTES, stop - done)
                buffer[:size] = data[done : done + size]
                done += os.pwrite(file.fileno(), buffer[:size].data, offset + done)
    except OSError as error:
        # That is how a file system declines.
        if error.errno != errno.EINVAL:
            raise
    return range(start, done)


def is_local(path: Path) -> bool:
    """On Linux. A network file system needs its cache to keep several writes in flight."""
    device = path.stat().st_dev
    return os.path.exists(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}")
