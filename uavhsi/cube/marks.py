"""Why a value is missing, kept in the missing value itself.

A NaN has bits to spare. Slicing, arithmetic and float32 files all keep them, so a value that was
saturated or under cloud is still known as such after any of those, at no cost in memory.
"""

import numpy as np

from uavhsi.arrays import Bools, Floats

_SATURATED = np.uint32(0x7FE00000)
_SHADOW = np.uint32(0x7FD00000)
#: Arithmetic may change the sign of a NaN.
_WITHOUT_SIGN = np.uint32(0x7FFFFFFF)


def write_marks(values: Floats, saturated: Bools, shadowed: Bools) -> None:
    """Mark the missing values of such pixels. `values` is float32, as (bands, pixels)."""
    for pixels, mark in ((saturated, _SATURATED), (shadowed, _SHADOW)):
        if pixels.any():
            np.copyto(values.view(np.uint32), mark, where=np.isnan(values) & pixels)


def read_marks(values: Floats) -> tuple[Bools, Bools]:
    """Which pixels are marked as saturated, and which as under cloud."""
    # Read as integers, both marks exceed the usual NaN, which exceeds every number. The signed
    # maximum finds a positive mark, and the unsigned one a negative mark.
    positive = values.view(np.int32).max(axis=0).clip(0).astype(np.uint32)
    negative = values.view(np.uint32).max(axis=0) & _WITHOUT_SIGN
    highest = np.maximum(positive, negative)
    return highest == _SATURATED, highest == _SHADOW
