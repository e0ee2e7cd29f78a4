"""In-context regression: transformers whose reasoning can be simulated, and solved exactly.

attention      The literal model of Chen, Lu, Wu and Zou (2025): prompt, layer and decoding loop.
continuous     Their first case: Gaussian coefficients and noisy descent. Results are risk tables.
binary         Their second case: sparse 0/1 coefficients and votes. Results are sample tables.
pretraining    Wu et al. (2023): how a layer comes to take a gradient step, and how many tasks that needs.
"""

from synthetic.binary import Binary, bounds, exact, gaps, simulate
from synthetic.continuous import Continuous, rates, risks
from synthetic.errors import SimulationError
from synthetic.tracing import trace

__all__ = ["Binary", "Continuous", "SimulationError", "bounds", "exact", "gaps", "rates", "risks", "simulate", "trace"]
