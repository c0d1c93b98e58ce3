"""Whole runs: data, training, the saved model and its scores, put together."""
