"""Saved models and the objects that run them."""
