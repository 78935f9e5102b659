from numpy import ndarray

from hpccluster.data.blocks import Grid

def look_up(grid: Grid, columns: ndarray, bases: ndarray) -> ndarray: ...
def count_gaps(grid: Grid, columns: ndarray, bases: ndarray, meanings: ndarray) -> ndarray: ...
def fill(
    grid: Grid,
    columns: ndarray,
    bases: ndarray,
    meanings: ndarray,
    offsets: ndarray,
    items: ndarray,
) -> None: ...
def make_sets(offsets: ndarray, items: ndarray) -> tuple[ndarray, ndarray]: ...
