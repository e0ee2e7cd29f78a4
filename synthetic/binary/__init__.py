"""The binary case (sections 3.3 and 5): sparse 0/1 coefficients, decoded by sampling or greedily."""

from synthetic.binary.bounds import bounds
from synthetic.binary.decoding import Sparse
from synthetic.binary.gaps import gaps
from synthetic.binary.settings import Binary
from synthetic.binary.tables import exact, simulate

__all__ = ["Binary", "Sparse", "bounds", "exact", "gaps", "simulate"]
