"""The wavelengths that a user gives for a file that has none."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from uavhsi.arrays import Floats, PathLike
from uavhsi.errors import WavelengthError
from uavhsi.io.rasters.envi_header import read_header
from uavhsi.wavelengths import nanometres_per_unit

#: Numbers, text such as ``450,550,650`` or ``400:1000`` (evenly spaced), or a file that lists them.
Wavelengths = Sequence[float] | Floats | PathLike


def read_wavelengths(given: Wavelengths, count: int, cube: str) -> Floats:
    """Nanometres for the `count` bands of a cube or table, from what the user gave."""
    values: Floats | None
    if not isinstance(given, str | os.PathLike):
        values = np.asarray(given, float).ravel()
    elif ends := re.fullmatch(r"(\d+\.?\d*)[:-](\d+\.?\d*)", str(given)):
        values = np.linspace(float(ends[1]), float(ends[2]), count)
    elif re.fullmatch(r"(?:\d+(?:\.\d*)?(?:[,;\s]+|$))+", str(given).strip()):
        values = np.array(re.findall(r"[\d.]+", str(given)), float)
    elif Path(given).suffix.lower() == ".hdr":
        values = read_header(Path(given)).numbers("wavelength")
    else:
        from uavhsi.io.tables.curves import read_columns  # imports pandas

        columns = read_columns(given)
        lists = columns if len(columns) == 1 < count else columns.T
        values = next((column for column in lists if nanometres_per_unit(column)), lists[0])
    if values is None or len(values) != count:
        found = 0 if values is None else len(values)
        raise WavelengthError(f"{found} wavelengths were given for the {count} bands of {cube}.")
    if not (values > 0).all() or (factor := nanometres_per_unit(values)) is None:
        raise WavelengthError(
            f"The wavelengths given for {cube} are not nanometres or micrometres."
        )
    return np.round(values * factor, 7)
