"""The error and the warning that users are meant to read."""


class InputError(ValueError):
    """A file or setting that cannot work. The message names it, the cause and the remedy."""


class InputWarning(UserWarning):
    """Something about the input that changes how a result should be read."""
