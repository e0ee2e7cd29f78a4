"""Errors that sampling raises on purpose."""


class SamplingError(Exception):
    """Sampling cannot go on. The message names the cause, and is fit to show to the user."""
