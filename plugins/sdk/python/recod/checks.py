"""Checks of what a plugin replies with. They raise at the plugin's own line, and say what is wrong.

recod itself checks that numbers are finite and that no row is repeated.
"""

from collections.abc import Iterable, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .wire import Numbers

# The kinds of NumPy dtype that each type takes.
_KINDS = {"numbers": "fiub", "booleans": "b", "datetime64 values": "M", "integers or booleans": "iub"}


def array(what: str, values: ArrayLike, of: str) -> NDArray[Any]:
    """Return values as a 1-D array. It also takes the shape (n, 1), which many models return."""
    result = np.asarray(values)
    if result.ndim == 2 and result.shape[1] == 1:
        result = result[:, 0]
    if result.ndim != 1:
        raise ValueError(f"{what} must be a 1-D array, but got the shape {result.shape}")
    if result.size > 0 and result.dtype.kind not in _KINDS[of]:  # NumPy gives [] the dtype float64
        raise TypeError(f"{what} must be {of}, but got the dtype {result.dtype}")
    if hasattr(values, "mask") and np.ma.is_masked(values):  # asarray has uncovered the masked values
        raise ValueError(f"{what} must have no masked values: call filled() first")
    return result


def numbers(what: str, values: ArrayLike) -> Numbers:
    """Return values as a 1-D array of float64."""
    return array(what, values, "numbers").astype(np.float64, copy=False)


def texts(what: str, values: Iterable[str]) -> list[str]:
    """Return values as a list of str."""
    if isinstance(values, str):
        raise TypeError(f"{what} must be a sequence of str, but got one str")
    result = list(values)
    for row, value in enumerate(result):
        if not isinstance(value, str):
            raise TypeError(f"{what} must be str, but got {type(value).__name__} at row {row}")
    return result


def one_per_item(what: str, values: Sized, items: int) -> None:
    """Raise unless there is a value for each item."""
    if len(values) != items:
        raise ValueError(f"{what} must have a value for each of the {items} items, but got {len(values)}")


def rows(values: ArrayLike, items: int) -> NDArray[np.uint32]:
    """Return the positions that values select. values are positions, or a boolean mask."""
    result = array("the rows to keep", values, "integers or booleans")
    if result.dtype.kind == "b":
        one_per_item("the mask of rows to keep", result, items)
        result = np.flatnonzero(result)
    outside = result[(result < 0) | (result >= items)]
    if outside.size > 0:
        raise IndexError(f"the rows to keep must be from 0 to {items - 1}, but got {outside[0]}")
    return result.astype("<u4")
