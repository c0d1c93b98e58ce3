"""The error that users can act on."""


class HgrError(ValueError):
    """A fault in a user's input or set-up. Its message names the file, the place and the remedy."""
