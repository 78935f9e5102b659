"""Scaling studies: a description, its runs on each layout, and what they show."""
