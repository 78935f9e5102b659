"""CLOPE: its model, its exact and sharded passes, and the choice of its repulsion."""
