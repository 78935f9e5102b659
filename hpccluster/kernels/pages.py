"""Arrays in pages of their own, which go back to the system as soon as they are freed."""

import mmap
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

# Below this size, malloc can reuse memory that is already touched, which is cheaper still.
LARGE_BYTES = 2**25
HUGE_PAGE = 2**21


def streamed(count: int, dtype: DTypeLike) -> np.ndarray:
    """Like np.empty, on the system's usual pages, for an array that is used from front to back.

    Huge ones gain such an array little, and in a virtual machine that returns free memory to its
    host, touching them first can cost four times as much.
    """
    size = count * np.dtype(dtype).itemsize
    return np.empty(count, dtype) if size < LARGE_BYTES else np.frombuffer(_mapped(size), dtype)


def slab(size: int, spare: int) -> np.ndarray:
    """Bytes to be cut into many arrays, and spare ones, of which few will be used.

    The first lie on huge pages, which are mostly cheaper to touch.
    """
    size += -size % HUGE_PAGE
    pages = _mapped(HUGE_PAGE + size + spare)
    whole = np.frombuffer(pages, np.uint8)
    start = -whole.ctypes.data % HUGE_PAGE
    with suppress(AttributeError, OSError):
        pages.madvise(mmap.MADV_HUGEPAGE, start, size)
    return whole[start : start + size + spare]


def set_aside(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """A copy, as one of many. On the heap, they would stay resident once freed."""
    size = len(values) * np.dtype(dtype).itemsize
    if size < 16 * mmap.PAGESIZE:
        return values.astype(dtype)
    copy = np.frombuffer(_mapped(size, getattr(mmap, "MAP_POPULATE", 0)), dtype)
    copy[:] = values
    return copy


def _mapped(size: int, flags: int = 0) -> mmap.mmap:
    try:
        return mmap.mmap(-1, size, mmap.MAP_PRIVATE | flags)
    except OSError:
        raise MemoryError(f"cannot allocate {size:,} bytes") from None
