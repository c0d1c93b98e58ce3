"""Scores for events and for labels, in NumPy."""
