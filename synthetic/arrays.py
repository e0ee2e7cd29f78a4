"""Names for the arrays that every part of the package passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Entries = NDArray[np.int16]  # of a coefficient, or states of a chain: there are at most 1,000
