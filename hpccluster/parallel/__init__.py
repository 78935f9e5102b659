"""Ranks and threads. Nothing outside this package imports mpi4py."""
