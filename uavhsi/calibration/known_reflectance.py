"""The stated reflectance of a white reference or a panel, in a sensor's bands."""

import re
from pathlib import Path

import numpy as np

from uavhsi.arrays import Floats, PathLike
from uavhsi.cube.strip import Strip
from uavhsi.engine.filters import convolution
from uavhsi.errors import CalibrationError

#: A share (0.5), a percentage (50 or ``50%``), or the file of a curve.
Reflectance = float | PathLike


def as_number(stated: object) -> float | None:
    """None for a file name. A bare number is returned as it stands, and may be a percentage."""
    if match := re.fullmatch(r"\s*(-?\d*[.,]?\d+(?:[eE]-?\d+)?)\s*(%?)\s*", str(stated)):
        return float(match[1].replace(",", ".")) / (100 if match[2] else 1)
    return None


def curve_file(stated: object, folder: Path) -> Path:
    name = str(stated).strip().replace("\\", "/")
    return folder / name if (folder / name).exists() else Path(name)


def known_reflectance(stated: list[Reflectance], strip: Strip, folder: Path = Path()) -> Floats:
    """(targets, bands). A curve's path counts from `folder`, or else from the working folder."""
    numbers = [as_number(item) for item in stated]
    bare = [n for n, item in zip(numbers, stated) if n is not None and "%" not in str(item)]
    # Beside 50, a 1 is one percent. A 0.5 is a half whatever stands beside it.
    percent_from = 1.0 if max(bare, default=0) > 1.1 else 1.1
    rows = []
    for item, number in zip(stated, numbers):
        if number is None:
            rows.append(_curve(curve_file(item, folder), strip))
            continue
        share = number / 100 if number >= percent_from and "%" not in str(item) else number
        if not 0 <= share <= 1.1:
            raise CalibrationError(f"{item} is not a reflectance. Write it like 0.5 or 50%.")
        rows.append(np.full(len(strip.bands), share))
    return np.array(rows)


def _curve(path: Path, strip: Strip) -> Floats:
    from uavhsi.io.tables.curves import read_curve

    centres, values = read_curve(path)
    # A panel's curve is smooth, so it may be bridged at any sampling, though never extended far.
    fine = np.arange(centres[0] - 10, centres[-1] + 10.1, 0.5)
    matching = convolution(
        fine, strip.wavelengths, strip.fwhm, f"Calibrating {strip.name}", path.name
    )
    return matching(np.interp(fine, centres, values)[:, None])[:, 0]
