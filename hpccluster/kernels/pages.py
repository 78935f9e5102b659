"""Memory for the large arrays that a fit fills and reads from front to back."""

import mmap

import numpy as np
from numpy.typing import DTypeLike

# Below this size, malloc can reuse memory that is already touched, which is cheaper still.
LARGE_BYTES = 2**25


def streamed(count: int, dtype: DTypeLike) -> np.ndarray:
    """Like np.empty, on the system's usual pages.

    Huge ones gain such an array little, and in a virtual machine that returns free memory to its
    host, touching them first can cost four times as much.
    """
    size = count * np.dtype(dtype).itemsize
    if size < LARGE_BYTES:
        return np.empty(count, dtype)
    try:
        return np.frombuffer(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE), dtype)
    except OSError:
        raise MemoryError(f"cannot allocate {size:,} bytes") from None
