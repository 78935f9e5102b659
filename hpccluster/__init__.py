"""COBWEB and CLOPE clustering of categorical tables and baskets, on OpenMP and MPI."""

__version__ = "1.0.0"
