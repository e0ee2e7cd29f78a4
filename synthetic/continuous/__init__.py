"""The continuous case (sections 3.2 and 4): Gaussian coefficients, noisy descent, ensembles and best-of-N."""

from synthetic.continuous.noise import Noisy
from synthetic.continuous.rates import rates
from synthetic.continuous.risks import risks
from synthetic.continuous.settings import Continuous
from synthetic.continuous.tasks import Task, draw_tasks

__all__ = ["Continuous", "Noisy", "Task", "draw_tasks", "rates", "risks"]
