import pytest

from hpccluster.clope import strategies
from hpccluster.kernels import clope as kernel
from tests.clope.samples import SHORT_START


@pytest.fixture
def made(monkeypatch):
    """The kernel's clusters of each fit, which tell what paths it took."""
    found, make = [], kernel.Clusters
    monkeypatch.setattr(kernel, "Clusters", lambda *given: found.append(make(*given)) or found[-1])
    return found


@pytest.fixture
def short_start(monkeypatch):
    """Lets a few hundred rows go through many rounds."""
    monkeypatch.setattr(strategies, "EXACT_ROWS", SHORT_START)
