"""What travels with a flight's values when they become an array or a file."""

import dataclasses
from pathlib import Path
from typing import Any, Self

import numpy as np

from uavhsi.arrays import Ints
from uavhsi.cube.flight import Flight
from uavhsi.cube.strip import Strip
from uavhsi.io.rasters.provenance import Capture, Provenance


def provenance_of(flight: Flight) -> Provenance:
    own_files = [file for file in flight.files if file not in flight.sources]
    inherited = flight.strips[0].raster.provenance
    earlier_sources = inherited.sources if inherited else ()
    return Provenance(
        fingerprint=flight.fingerprint,
        sensor=flight.sensor,
        strips=_captures(flight),
        applied=flight.applied,
        files=tuple(dict.fromkeys(map(str, own_files))),
        sources=tuple(
            dict.fromkeys([*earlier_sources, *(str(file.absolute()) for file in flight.sources)])
        ),
    )


def _captures(flight: Flight) -> tuple[Capture, ...]:
    """One for each of the flight's `strip_names`."""
    first = flight.strips[0]
    if len(flight.strips) == 1 and first.raster.labels and first.raster.provenance:
        return tuple(_still_true(capture, first) for capture in first.raster.provenance.strips)
    return tuple(_still_true(_capture(strip), strip) for strip in flight.strips)


def _capture(strip: Strip) -> Capture:
    raster = strip.raster
    return Capture(
        name=strip.name,
        exposure=raster.exposure,
        started=raster.started.isoformat() if raster.started else None,
        ended=raster.ended.isoformat() if raster.ended else None,
        ceiling=raster.ceiling,
        sensor_dtype=raster.counts_dtype.name,
        sensor_width=raster.grid.width if raster.sensor_columns is None else raster.sensor_width,
    )


def _still_true(capture: Capture, strip: Strip) -> Capture:
    """Calibration divides the exposure out, and any scaling moves the level of saturation."""
    if strip.per_exposure:
        capture = dataclasses.replace(capture, exposure=None)
    if (strip.gain != 1).any() or strip.offset.any():
        capture = dataclasses.replace(capture, ceiling=None, sensor_dtype=None)
    return capture


def sensor_columns_of(flight: Flight) -> Ints | None:
    """The sensor's column behind each column, for as long as references may still be applied."""
    raster = flight.strips[0].raster
    if len(flight.strips) > 1 or flight.applied:
        return None
    if raster.sensor_columns is not None:
        return raster.sensor_columns
    # A copy that has no columns by now has been resampled, or is a mosaic.
    return None if raster.provenance else np.arange(raster.grid.width)


@dataclasses.dataclass(frozen=True)
class Origin:
    """The flight behind an array. It travels in an encoding, which xarray never writes out."""

    flight: Flight

    def __deepcopy__(self, memo: object) -> Self:
        return self


def described(thing: Any) -> Any:
    """All that decides the values of a flight, in a form that dask can hash alike every time."""
    if isinstance(thing, Path):
        status = thing.stat() if thing.exists() else None
        return str(thing), status and (status.st_size, status.st_mtime_ns)
    if dataclasses.is_dataclass(thing):
        return [described(getattr(thing, field.name)) for field in dataclasses.fields(thing)]
    if isinstance(thing, tuple | list):
        return [described(item) for item in thing]
    if hasattr(thing, "to_wkt"):
        return thing.to_wkt()
    return thing
