"""What accuracy will T thinking tokens and N samples buy, and what is the cheapest way to get it?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bridge.errors import InputError

if TYPE_CHECKING:
    from bridge.forecasting.backtest import Backtest, backtest
    from bridge.forecasting.forecast import Forecast, forecast
    from bridge.forecasting.laws import Algorithm3
    from bridge.loading import read, write
    from bridge.measuring.curves import curves

# Each name loads on first use, so that `ttc --help` does not wait for pandas.
_HOMES = {
    "Algorithm3": "forecasting.laws",
    "Backtest": "forecasting.backtest",
    "Forecast": "forecasting.forecast",
    "backtest": "forecasting.backtest",
    "curves": "measuring.curves",
    "forecast": "forecasting.forecast",
    "read": "loading",
    "write": "loading",
}
__all__ = ["Algorithm3", "Backtest", "Forecast", "InputError", "backtest", "curves", "forecast", "read", "write"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bridge' has no attribute {name!r}")
    return getattr(import_module(f"bridge.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
