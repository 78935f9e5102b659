from numpy import ndarray

from hpccluster.cobweb.tree import Seed

class Guesser:
    def __init__(
        self, seed: Seed, n_items: int, entries: ndarray, entry_starts: ndarray
    ) -> None: ...
    def guess(
        self,
        cells: ndarray,
        leaves: ndarray,
        columns: ndarray,
        prior: float,
        items: ndarray,
        probabilities: ndarray,
    ) -> None: ...
