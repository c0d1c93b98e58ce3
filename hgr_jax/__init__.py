"""Hand gesture recognition from skeletons."""
