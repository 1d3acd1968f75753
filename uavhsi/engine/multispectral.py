"""Cameras with a few separate bands, between which nothing may be interpolated."""

import numpy as np

from uavhsi.arrays import Floats, Ints

#: With so many bands, or with bands so many nanometres apart or closer, a sensor traces a spectrum.
SPECTRUM_BANDS = 20
SPECTRUM_SPACING = 15.0
#: Nanometres by which two statements of one filter may differ, such as 840 and 842 nm.
SAME_FILTER = 5.0

#: The parts of the spectrum in which any band of a camera can serve an index, in nanometres.
#: Beyond 920 nm, water absorbs.
_REGIONS = {
    "blue": (400, 510),
    "green": (510, 590),
    "red": (590, 695),
    "red edge": (695, 745),
    "near infrared": (745, 920),
    "first shortwave infrared": (1500, 1800),
    "second shortwave infrared": (2000, 2400),
}


def is_multispectral(wavelengths: Floats) -> bool:
    """Whether the bands are too few and too far apart to say what lies between them."""
    if len(wavelengths) < 2:
        return True
    far_apart = np.median(np.diff(wavelengths)) > SPECTRUM_SPACING
    return bool(len(wavelengths) < SPECTRUM_BANDS and far_apart)


def own_bands(available: Floats, wanted: Floats) -> Ints:
    """For each wavelength, the camera's nearest band of the same colour, or -1 if it has none."""
    distance = np.abs(available - wanted[:, None])
    serves = distance <= SAME_FILTER
    for low, high in _REGIONS.values():
        serves |= np.outer(
            (wanted >= low) & (wanted < high), (available >= low) & (available < high)
        )
    nearest = np.where(serves, distance, np.inf).argmin(axis=1)
    return np.where(serves.any(axis=1), nearest, -1)
