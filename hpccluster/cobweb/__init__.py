"""COBWEB: the tree, its exact and sharded schedules, cuts and inference."""
