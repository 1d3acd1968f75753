"""The size of sample that a model was trained on, in the pixels of a flight."""

import math

from uavhsi.engine.model import Model
from uavhsi.io.rasters.grid import Grid

#: The ground (m²) that a hand-held spectrometer sees from about a metre above the canopy.
_SCAN_AREA = 0.25
#: A scan has none of a pixel's noise, so it is never matched with fewer pixels of a drone.
_LEAST_SCAN_PIXELS = 9


def sample_pixels(model: Model, grid: Grid) -> float:
    """How many of the grid's pixels make one training sample."""
    pixel_area = grid.pixel_area
    counted = model.domains[0].pixels if model.domains else 1
    if model.sample_area and grid.placed:
        return max(model.sample_area / pixel_area, 1.0)
    if counted:
        return float(counted)
    if not grid.placed:
        return float(_LEAST_SCAN_PIXELS)
    return 1.0 if pixel_area > 4 * _SCAN_AREA else max(_SCAN_AREA / pixel_area, _LEAST_SCAN_PIXELS)


def window_side(pixels: float) -> int:
    """The side of the square window that stands for a sample of so many pixels.

    The mean of a hundred pixels has lost their noise. Beyond that a quarter of the sample serves,
    which fits inside the long plots and round crowns that such samples are.
    """
    side = math.sqrt(pixels)
    return round(max(side / 2, min(side, 10)))


def cell_side(window: int) -> int:
    """The side of the cells that are compared with the training samples.

    It is a power of two, so that cells never straddle the blocks of a compressed file.
    """
    if window == 1:
        return 1
    return 2 ** max(1, round(math.log2(window / 4)))
