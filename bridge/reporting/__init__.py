"""One self-contained HTML page of what was measured and forecast."""

from bridge.reporting.page import check_replaceable, report

__all__ = ["check_replaceable", "report"]
