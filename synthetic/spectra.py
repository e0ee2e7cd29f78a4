"""The eigenvalues of the covariates' covariance H, by name or as numbers. H is diagonal, which loses nothing."""

import math

import numpy as np

from synthetic.arrays import Floats

Spectrum = str | tuple[float, ...]
LARGEST = 1e6
_FORMS = "identity, power:A (i^-A), exponential:B (B^-i), uniform:S (S values of 1/S), or dim numbers"


def eigenvalues(spectrum: Spectrum, dim: int) -> Floats:
    """The `dim` eigenvalues, largest first. Raises ValueError, so that settings can call it to check themselves.

    Examples
    --------
    >>> eigenvalues("power:2", 2).tolist(), eigenvalues("1,3", 2).tolist()
    ([1.0, 0.25], [3.0, 1.0])
    """
    place = np.arange(1.0, dim + 1)
    match _parse(spectrum):
        case "identity", []:
            values = np.ones(dim)
        case "power", [exponent] if exponent >= 0:
            values = place**-exponent
        case "exponential", [base] if base >= 1:
            values = base**-place
        case "uniform", [size] if size in range(1, dim + 1):
            values = (place <= size) / size
        case "", numbers if len(numbers) == dim:
            values = np.sort(numbers)[::-1]
        case _:
            raise ValueError(f"spectrum must be {_FORMS}, with A >= 0, B >= 1 and S <= dim ({dim})")
    if not (values[-1] >= 0 and 0 < values[0] <= LARGEST):
        raise ValueError(f"the spectrum's values must be from 0 to {LARGEST:g}, and not all 0")
    return values


def power(spectrum: Spectrum) -> float | None:
    """A, if the spectrum is named as i^-A."""
    name, numbers = _parse(spectrum)
    return numbers[0] if name == "power" else None


def _parse(spectrum: Spectrum) -> tuple[str, list[float]]:
    if not isinstance(spectrum, str):
        return "", list(spectrum)
    name, _, text = spectrum.partition(":") if spectrum[:1].isalpha() else ("", "", spectrum)
    try:
        numbers = [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        return "unreadable", []
    return (name, numbers) if all(map(math.isfinite, numbers)) else ("unreadable", [])
