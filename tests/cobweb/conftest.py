from tests.cobweb.fixtures import growers, short_start

__all__ = ["growers", "short_start"]
