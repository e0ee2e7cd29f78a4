"""Results that do not depend on the number of threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# Finding the loaded libraries takes milliseconds, which is as long as a small simulation.
_controller = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold NumPy's BLAS to one thread, as a block or a decorator: how it splits a sum changes the rounding."""
    with _controller().limit(limits=1, user_api="blas"):
        yield
