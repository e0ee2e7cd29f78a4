"""The one error that `synthetic` raises on purpose, once the settings have passed their own checks."""


class SimulationError(ValueError):
    """The simulation diverges, or cannot be done as asked. The message names the cause and what to change."""
