"""The description of a raster file. It holds no handle, so it can be sent to any worker."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uavhsi.arrays import Array, Bools, Floats, Ints
from uavhsi.io.rasters.grid import Grid, Window
from uavhsi.wavelengths import nanometres_per_unit


class Stored(NamedTuple):
    """Numbers as a file holds them."""

    #: (planes, rows, columns), in any memory order. It may hold more bands than were asked for.
    values: Array
    #: The plane of each band that was asked for.
    planes: Ints
    #: Pixels that the file's alpha or mask band keeps, if it has one.
    valid: Bools | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Raster(ABC):
    """Every per-band array has one entry for each band in the file, in the file's order."""

    name: str
    #: The files that hold it, none of which an output may replace.
    files: tuple[Path, ...]
    format: str
    grid: Grid
    dtype: np.dtype
    #: The smallest window that is cheap to read alone.
    block: tuple[int, int]
    #: Nanometres; zero for a band that has none.
    wavelengths: Floats | None
    fwhm: Floats | None = None
    good: Bools
    gain: Floats
    offset: Floats
    nodata: float | None = None
    #: The count at which the sensor saturates, if the file says.
    ceiling: float | None = None
    #: Integration time in the file's own unit, if the file says.
    exposure: float | None = None
    #: The sensor's column at the left edge, counted from zero, if the file says it is a crop.
    first_column: int | None = None
    #: What was inferred and not stated.
    notes: tuple[str, ...] = ()

    @property
    def count(self) -> int:
        return len(self.good)

    @property
    def mapped(self) -> bool:
        """Whether a window costs only the pixels that are touched."""
        return False

    @abstractmethod
    def read(self, window: Window, bands: Ints) -> Stored: ...


def to_nanometres(
    centres: Floats | None, widths: Floats | None, unit: str, count: int, notes: list[str]
) -> tuple[Floats | None, Floats | None]:
    """Band centres and widths in nanometres, or None where the file's cannot be trusted."""
    if centres is None or len(centres) == 0:
        return None, None
    if len(centres) != count:
        notes.append(f"it lists {len(centres)} wavelengths for {count} bands")
        return None, None
    unit = unit.strip().lower()
    if unit.startswith(("wavenumber", "cm")):
        return np.divide(1e7, centres, out=np.zeros(count), where=centres > 0), None
    factor = 0.1 if unit.startswith("ang") else nanometres_per_unit(centres)
    if factor is None or unit.startswith(("index", "ghz", "mhz")):
        notes.append("its wavelengths are neither nanometres nor micrometres")
        return None, None
    micrometres = unit.startswith(("mic", "um", "µ", "μ", "âµ"))
    stated = 1.0 if unit.startswith(("nm", "nano")) else 1e3 if micrometres else None
    if factor != stated and factor in (1.0, 1e3):
        guess = "nanometres" if factor == 1 else "micrometres"
        said = f"its unit is '{unit}'" if unit else "no unit is stated"
        notes.append(f"wavelengths are read as {guess}, judging by their size ({said})")
    usable = widths is not None and len(widths) == count and bool(np.any(widths > 0))
    return np.round(centres * factor, 7), widths * factor if usable and widths is not None else None
