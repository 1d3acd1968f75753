"""From files to a flight: which bands to keep, in what order, and on what scale."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from uavhsi.arrays import PathLike
from uavhsi.cube.flight import Flight
from uavhsi.cube.strip import Strip
from uavhsi.errors import InputError, WavelengthError, listing, notice
from uavhsi.io.levels import kind_of_values, scale_factor
from uavhsi.io.rasters.formats import open_rasters
from uavhsi.io.rasters.grid import parse_crs
from uavhsi.io.rasters.raster import Raster
from uavhsi.io.tables.wavelength_lists import Wavelengths, read_wavelengths
from uavhsi.wavelengths import band_name, describe_range, detector_order


def open_flight(
    paths: PathLike | Iterable[PathLike],
    *,
    wavelengths: Wavelengths | None = None,
    crs: object = None,
    scale: float | None = None,
    nodata: float | None = None,
    saturation: float | None = None,
    feather: bool = False,
) -> Flight:
    """Like `open_cube`, but without the xarray wrapper, which takes a second to import."""
    rasters = open_rasters(paths, None if crs is None else parse_crs(crs))
    strips = [
        open_strip(overridden(raster, wavelengths, scale, nodata, saturation)) for raster in rasters
    ]
    report_notes(strips)
    return Flight.of(strips, feather=feather)


def report_notes(strips: list[Strip]) -> None:
    """Say each thing that was inferred once, however many strips share it."""
    names: dict[str, list[str]] = {}
    for strip in strips:
        for note in strip.raster.notes:
            names.setdefault(note, []).append(strip.name)
    for note, sharing in names.items():
        notice(f"{listing(sharing, 2)}: {note}.")


def overridden(
    raster: Raster,
    wavelengths: Wavelengths | None = None,
    scale: float | None = None,
    nodata: float | None = None,
    saturation: float | None = None,
) -> Raster:
    """What the user states takes the place of what the file does."""
    if wavelengths is not None:
        centres = read_wavelengths(wavelengths, raster.count, raster.name)
        notes = tuple(note for note in raster.notes if "wavelengths" not in note)
        raster = replace(raster, wavelengths=centres, notes=notes)
    if scale is not None:
        gain = np.full(raster.count, scale_factor(scale))
        raster = replace(raster, gain=gain, offset=0 * gain)
    if nodata is not None:
        raster = replace(raster, nodata=nodata)
    return raster if saturation is None else replace(raster, ceiling=saturation)


def open_strip(raster: Raster) -> Strip:
    """The usable bands in ascending order. What is left out is added to the raster's notes."""
    centres, notes = raster.wavelengths, list(raster.notes)
    if centres is None:
        why = f" ({'; '.join(notes)})" if notes else ""
        raise WavelengthError(
            f"{raster.name} has no usable wavelengths{why}. Give them with --wavelengths: a list "
            "of nanometres, a file that holds one, or a range such as 400:1000."
        )

    def dropped(bands: np.ndarray, why: str) -> None:
        if len(bands):
            notes.append(
                f"{len(bands)} bands are dropped, {why} "
                f"({describe_range(np.unique(centres[bands]))})"
            )

    if unplaced := int(np.sum(~(centres > 0))):
        notes.append(f"{unplaced} bands are dropped, as they have no wavelength")
    dropped(np.flatnonzero(~raster.good & (centres > 0)), "as the file lists them as bad")
    bands = np.flatnonzero(raster.good & (centres > 0))
    if not len(bands):
        raise InputError(f"{raster.name} marks every band as bad. Correct its bad-band list (bbl).")
    stored = Strip.of(raster, bands, centres[bands]).as_stored().sample
    absent = np.isnan(stored) | (stored == (np.nan if raster.nodata is None else raster.nodata))
    if len(stored) and not (empty := absent.all(axis=0)).all():
        dropped(bands[empty], "as they hold no data")
        bands, stored = bands[~empty], stored[:, ~empty]
    order, joins = detector_order(centres[bands])
    if joins:
        notes.append(
            f"its detectors overlap, and are joined at {listing(map(band_name, joins))} nm"
        )
    elif len(order) < len(bands):
        notes.append(f"{len(bands) - len(order)} bands are dropped, as they repeat a wavelength")
    shrinks = np.median(raster.gain) < 0.02 and not raster.offset.any()
    if raster.dtype.kind == "f" and shrinks and kind_of_values(stored) == "reflectance":
        notes.append("its scale factor is ignored, as its values are already 0–1")
        raster = replace(raster, gain=np.ones(raster.count))
    strip = Strip.of(replace(raster, notes=tuple(notes)), bands[order], centres[bands[order]])
    return replace(strip, ceiling=_ceiling(raster))


def _ceiling(raster: Raster) -> float:
    if raster.ceiling is not None:
        return raster.ceiling
    # In eight bits, 255 is too often a plain value.
    wide = raster.dtype.kind in "iu" and raster.dtype.itemsize == 2
    return float(np.iinfo(raster.dtype).max) if wide else np.inf
