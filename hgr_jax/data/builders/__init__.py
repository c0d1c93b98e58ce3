"""One TFDS builder for each benchmark."""
