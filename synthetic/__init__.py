"""In-context sparse regression: a transformer whose reasoning can be simulated, and solved exactly."""

from synthetic.settings import Binary
from synthetic.tables import exact, simulate

__all__ = ["Binary", "exact", "simulate"]
