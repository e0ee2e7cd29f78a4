"""A study: sampling, simulation, fit, forecast and report, from one config."""

from bridge.studies.config import Study, load_study
from bridge.studies.regression import compare_regression
from bridge.studies.running import study

__all__ = ["Study", "compare_regression", "load_study", "study"]
