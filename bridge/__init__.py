"""What accuracy will T thinking tokens and N samples buy, and what is the cheapest way to get it?"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bridge.errors import InputError as InputError
    from bridge.forecasting.appendix import AppendixA as AppendixA
    from bridge.forecasting.backtest import Backtest as Backtest
    from bridge.forecasting.backtest import backtest as backtest
    from bridge.forecasting.forecast import Forecast as Forecast
    from bridge.forecasting.forecast import forecast as forecast
    from bridge.forecasting.laws import Algorithm3 as Algorithm3
    from bridge.loading import read as read
    from bridge.loading import write as write
    from bridge.loading.notices import InputWarning as InputWarning
    from bridge.measuring.comparison import compare as compare
    from bridge.measuring.curves import curves as curves
    from bridge.measuring.diagnosis import Diagnosis as Diagnosis
    from bridge.measuring.diagnosis import diagnose as diagnose
    from bridge.planning.offers import Prices as Prices
    from bridge.planning.plan import Plan as Plan
    from bridge.planning.plan import plan as plan
    from bridge.reporting import report as report
    from bridge.studies import study as study
    from bridge.studies.figures import figures as figures
    from bridge.twinning.twin import Twin as Twin
    from bridge.twinning.twin import twin as twin

# Each name loads on first use, so that `ttc --help` does not wait for pandas.
_EXPORTS = {
    "errors": ("InputError",),
    "forecasting.appendix": ("AppendixA",),
    "forecasting.backtest": ("Backtest", "backtest"),
    "forecasting.forecast": ("Forecast", "forecast"),
    "forecasting.laws": ("Algorithm3",),
    "loading": ("read", "write"),
    "loading.notices": ("InputWarning",),
    "measuring.comparison": ("compare",),
    "measuring.curves": ("curves",),
    "measuring.diagnosis": ("Diagnosis", "diagnose"),
    "planning.offers": ("Prices",),
    "planning.plan": ("Plan", "plan"),
    "reporting": ("report",),
    "studies": ("study",),
    "studies.figures": ("figures",),
    "twinning.twin": ("Twin", "twin"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
