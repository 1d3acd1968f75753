"""A calibration in a file, so that references and panels are measured only once."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine

from uavhsi.arrays import PathLike
from uavhsi.cube.arrays import Cubes, as_flight
from uavhsi.cube.pixels import BY_COLUMN
from uavhsi.cube.strip import Strip
from uavhsi.engine.operation import require, require_array
from uavhsi.errors import CalibrationError, listing, notice
from uavhsi.io.archive import read_archive, write_archive
from uavhsi.io.outputs import check_output
from uavhsi.io.rasters.grid import Grid, parse_crs
from uavhsi.wavelengths import SAME_BAND

FORMAT_VERSION = 1


def save_calibration(cube: Cubes, path: PathLike, *, overwrite: bool = False) -> Path:
    """Store what `calibrate` found for each strip, to be reused as its `calibration`."""
    flight = as_flight(cube)
    if flight.report is None:
        raise CalibrationError("Only an unedited result of calibrate has a calibration to save.")
    path = check_output(path, overwrite, flight.files)
    strips = [
        {
            "identity": _identity(strip),
            "exposure": strip.raster.exposure,
            "gain": strip.gain,
            "offset": strip.offset,
            "lane": strip.lane,
            "limits": np.array([strip.ceiling, strip.rail]),
            "transform": strip.grid.transform[:6],
            "crs": strip.grid.crs and strip.grid.crs.to_wkt(),
        }
        for strip in flight.strips
    ]
    write_archive(
        path, "calibration", FORMAT_VERSION, {"wavelengths": flight.wavelengths, "strips": strips}
    )
    return path


def _identity(strip: Strip) -> list[Any]:
    """Cameras reuse file names from flight to flight, so size and place count too."""
    grid = strip.raster.grid
    return [Path(strip.name).stem, *grid.shape, *grid.transform[:6]]


def recalibrated(strips: list[Strip], path: PathLike) -> list[Strip]:
    content = read_archive(path, "calibration", FORMAT_VERSION, CalibrationError)
    try:
        centres = require_array(content["wavelengths"], "f8", None)
        return [_restored(strip, centres, content["strips"], Path(path).name) for strip in strips]
    except CalibrationError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise CalibrationError(
            f"{path} is damaged or was edited ({error}). Save it again."
        ) from error


def _restored(strip: Strip, centres: np.ndarray, saved: list[dict[str, Any]], name: str) -> Strip:
    bands = np.abs(strip.wavelengths - centres[:, None]).argmin(axis=1)
    if np.abs(strip.wavelengths[bands] - centres).max() > SAME_BAND:
        raise CalibrationError(
            f"{name} is for other bands than those of {strip.name}. Calibrate it afresh."
        )
    entry = next((entry for entry in saved if entry["identity"] == _identity(strip)), None)
    grid, ratio = strip.grid, 1.0
    if entry is not None:
        grid = Grid(
            *grid.shape,
            Affine(*entry["transform"]),
            parse_crs(entry["crs"]) if entry["crs"] else grid.crs,
        )
    else:
        entry = saved[0]
        alike = all(
            np.array_equal(other[key], entry[key], equal_nan=True)
            for other in saved
            for key in ("gain", "offset")
        )
        if not (
            alike
            and tuple(entry["lane"]) == BY_COLUMN
            and entry["gain"].shape[1] in (1, grid.width)
        ):
            raise CalibrationError(
                f"{name} is particular to {listing(entry['identity'][0] for entry in saved)}, and "
                f"does not fit {strip.name}. Calibrate it afresh."
            )
        if entry["exposure"] and strip.raster.exposure:
            ratio = entry["exposure"] / strip.raster.exposure
        notice(
            f"{strip.name} takes the calibration of {entry['identity'][0]}, which holds only "
            "in the same light."
        )
    gain, offset, (a, b, c) = entry["gain"], entry["offset"], map(float, entry["lane"])
    require(
        gain.ndim == 2 and gain.shape == offset.shape and len(gain) == len(bands) and gain.size,
        "its gains are misshapen",
    )
    require(
        (a, b, c) != BY_COLUMN or gain.shape[1] in (1, grid.width),
        "its gains do not match its columns",
    )
    require(np.isfinite([a, b, c]).all(), "its lanes are not finite")
    ceiling, rail = map(float, entry["limits"])
    return replace(
        strip.subset(bands),
        grid=grid,
        gain=gain * float(ratio),
        offset=offset * float(ratio),
        lane=(a, b, c),
        ceiling=min(ceiling, strip.ceiling),
        rail=rail,
    )
