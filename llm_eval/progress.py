"""The progress bar of a run."""

import time

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn


class ProgressBar:
    """Shows samples done, tokens a second and time left on standard error, for the length of a ``with`` block."""

    def __init__(self, total: int, done: int, *, visible: bool) -> None:
        self.total, self.done, self._tokens, self._start = total, done, 0, 0.0
        self._bar = Progress(
            "Sampling",
            BarColumn(),
            MofNCompleteColumn(),
            "{task.fields[rate]:,.0f} tokens/s",
            TimeRemainingColumn(elapsed_when_finished=True),
            console=Console(stderr=True),
            disable=not visible,
            redirect_stdout=False,
            speed_estimate_period=3600,  # Samples come in bursts.
        )
        self._task = self._bar.add_task("", start=False, total=total, completed=done, rate=0)

    def __enter__(self) -> None:
        self._start = time.perf_counter()
        self._bar.start_task(self._task)
        self._bar.start()

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def count(self, *, samples: int, tokens: int) -> None:
        self.done += samples
        self._tokens += tokens
        self._bar.update(self._task, completed=self.done, rate=self._tokens / (time.perf_counter() - self._start))
