"""The one exception that users are meant to read."""


class InputError(ValueError):
    """Bad input or a missing prerequisite. The message names the cause and needs no traceback."""
