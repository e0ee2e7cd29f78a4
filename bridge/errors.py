"""The one error that `bridge` raises on purpose."""


class InputError(ValueError):
    """The data or the question cannot be used as given. The message names the cause and, if there is one, the fix."""
