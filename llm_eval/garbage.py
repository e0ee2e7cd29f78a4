"""Keep Python's garbage collector from slowing a run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Requests in flight and batches of rows look long-lived to it, so its passes would take a sixth of the time."""
    young, *older = gc.get_threshold()
    gc.set_threshold(young and max(young, 100_000), *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)
