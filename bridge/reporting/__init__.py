"""One self-contained HTML page of what was measured and forecast."""

from bridge.reporting.exhibits import Exhibit
from bridge.reporting.page import check_replaceable, report

__all__ = ["Exhibit", "check_replaceable", "report"]
