"""The progress of a run."""

import time

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

BAR_SECONDS, LINE_SECONDS = 0.1, 60.0


class ProgressBar:
    """Shows samples done, tokens a second and time left on standard error, for the length of a ``with`` block.

    A batch job's log, which cannot show a bar, gets a line a minute.
    """

    def __init__(self, total: int, done: int, *, visible: bool) -> None:
        self.total, self.done, self._tokens, self._start, self._due = total, done, 0, 0.0, 0.0
        console = Console(stderr=True)
        self._lines = visible and not console.is_interactive and not console.is_jupyter
        self._bar = Progress(
            "Sampling",
            BarColumn(),
            MofNCompleteColumn(),
            "{task.fields[rate]:,.0f} tokens/s",
            TimeRemainingColumn(elapsed_when_finished=True),
            console=console,
            disable=not visible,
            auto_refresh=not self._lines,
            redirect_stdout=False,
            speed_estimate_period=3600,  # Samples come in bursts.
        )
        self._task = self._bar.add_task("", start=False, total=total, completed=done, rate=0)

    def __enter__(self) -> None:
        self._start = time.perf_counter()
        self._due = self._start + (LINE_SECONDS if self._lines else BAR_SECONDS)
        self._bar.start_task(self._task)
        self._bar.start()

    def __exit__(self, *_: object) -> None:
        self._update(time.perf_counter())
        self._bar.stop()

    def count(self, *, samples: int, tokens: int) -> None:
        self.done += samples
        self._tokens += tokens
        if (now := time.perf_counter()) >= self._due:
            self._due = now + (LINE_SECONDS if self._lines else BAR_SECONDS)
            self._update(now)
            if self._lines:
                self._bar.console.print(self._bar.get_renderable())

    def _update(self, now: float) -> None:
        self._bar.update(self._task, completed=self.done, rate=self._tokens / max(now - self._start, 1e-9))
