"""Compiled loops. Numba is slow to load, so a module that imports this one is itself imported only when it is used."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Loop = TypeVar("Loop", bound=Callable[..., object])


def compiled(loop: Loop) -> Loop:
    """Compile on first use, and keep the result beside the source, or failing that in the user's cache folder."""
    try:
        return cast(Loop, numba.njit(cache=True)(loop))
    except RuntimeError:  # Neither can be written, as in a read-only container.
        return cast(Loop, numba.njit(loop))
