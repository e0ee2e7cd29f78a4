"""Tables in and out. Everything is checked here, once, so that the statistics can trust what they get."""

from bridge.loading.accuracies import is_accuracy_table, validate_accuracies
from bridge.loading.files import read
from bridge.loading.notices import InputWarning
from bridge.loading.runs import read_settings, sampling_command
from bridge.loading.samples import validate
from bridge.loading.writing import check_writable, write
from llm_eval.paths import expanded

__all__ = [
    "InputWarning",
    "check_writable",
    "expanded",
    "is_accuracy_table",
    "read",
    "read_settings",
    "sampling_command",
    "validate",
    "validate_accuracies",
    "write",
]
