"""Radiometric correction from dark and white references, and from a sensor's gain file."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from uavhsi.arrays import Bools, Floats, PathLike
from uavhsi.cube.strip import Strip
from uavhsi.errors import CalibrationError, notice
from uavhsi.io.levels import kind_of_values
from uavhsi.io.rasters.formats import open_raster
from uavhsi.io.rasters.grid import Window
from uavhsi.parallel import in_parallel
from uavhsi.wavelengths import band_spacing, describe_range

#: The largest counts of 10, 12, 14 and 16 bits, also when shifted to the top of 16.
_RAILS = (1023, 4095, 16383, 65472, 65520, 65532, 65535)
#: A white must stand this many times the dark's noise above it.
_LEAST_SIGNAL = 5
#: A saturated white that is estimated to lack less than this share is still used.
_HARMLESS_CLIPPING = 0.05


@dataclass(frozen=True, eq=False)
class Reference:
    """A reference frame reduced along the track, as (the file's bands, columns)."""

    strip: Strip
    mean: Floats
    noise: Floats
    top: float

    @classmethod
    def read(cls, path: PathLike) -> "Reference":
        raster = open_raster(path)
        strip = Strip.of(raster, np.arange(raster.count), np.arange(raster.count, dtype=float))
        count, total, squares = sums = np.zeros((3, raster.count, raster.grid.width))
        height, width = strip.tile_shape
        tiles = raster.grid.tiles(max(1, height // 4) if raster.mapped else height, width)
        top = -np.inf
        found = in_parallel(
            partial(_column_sums, strip.as_stored()), tiles, raster.name, sums.nbytes
        )
        for tile, (part, highest) in zip(tiles, found):
            sums[:, :, tile.cols] += part
            top = max(top, highest)
        # All zeros are fill in a scene, but are a true reading of the dark.
        mean, count = total / np.maximum(count, 1), np.maximum(count, 1)
        noise = np.sqrt(np.maximum(squares / count - mean**2, 0))
        return cls(strip, mean * strip.gain + strip.offset, noise * strip.gain, top)

    def under(self, scene: Strip) -> "Reference":
        """The scene's bands and columns, or one spectrum if its columns are not the sensor's."""
        ours, theirs = self.strip.raster, scene.raster
        bands = scene.bands
        if (
            ours.wavelengths is not None
            and theirs.wavelengths is not None
            and ours.count != theirs.count
        ):
            bands = np.abs(ours.wavelengths - scene.wavelengths[:, None]).argmin(axis=1)
        elif ours.count != theirs.count:
            raise self._mismatch(scene, "bands")
        if (
            ours.wavelengths is not None
            and (
                np.abs(ours.wavelengths[bands] - scene.wavelengths)
                > band_spacing(scene.wavelengths) / 2
            ).any()
        ):
            raise self._mismatch(scene, "wavelengths")
        mean, noise = self.mean[bands], self.noise[bands]
        width, left = theirs.grid.width, (theirs.first_column or 0) - (ours.first_column or 0)
        cropped = (
            theirs.first_column or ours.first_column
        ) and 0 <= left <= ours.grid.width - width
        if ours.grid.width == 1 or (
            ours.grid.width == width and not (theirs.grid.placed and not scene.footprint[0].all())
        ):
            return replace(self, mean=mean, noise=noise)
        if theirs.grid.placed:
            return replace(
                self, mean=mean.mean(axis=1, keepdims=True), noise=noise.mean(axis=1, keepdims=True)
            )
        if not cropped:
            raise self._mismatch(scene, "columns")
        return replace(self, mean=mean[:, left : left + width], noise=noise[:, left : left + width])

    def _mismatch(self, scene: Strip, what: str) -> CalibrationError:
        ours, theirs = (
            f"{r.name} ({r.grid.width} columns × {r.count} bands)"
            for r in (self.strip.raster, scene.raster)
        )
        return CalibrationError(
            f"{ours} has other {what} than {theirs}. Use references from the same sensor, "
            "with the same binning and cropping."
        )


def _column_sums(strip: Strip, tile: Window) -> tuple[Floats, float]:
    values = strip.read(*tile.pixels(), strip.every_band).values.reshape(-1, *tile.shape)
    known = np.isfinite(values)
    values[~known] = 0
    sums = [
        known.sum(axis=1),
        values.sum(axis=1, dtype=float),
        np.einsum("brc,brc->bc", values, values, dtype=float),
    ]
    return np.array(sums), float(values.max())


def find_rail(strip: Strip, brightest: float) -> float:
    """The count at which a sensor of fewer bits than its file saturates.

    `brightest` is the largest count of a white reference or a panel.
    """
    stored = strip.as_stored().sample
    if strip.raster.ceiling is not None or (strip.raster.gain < 0.02).any():
        return np.nan
    top = max(np.nan_to_num(stored).max(initial=0), brightest)
    fitting = [rail for rail in (4095, 16383) if rail > top and strip.raster.dtype.kind != "f"]
    return float(top if top in _RAILS else min(fitting, default=np.nan))


def corrected(
    scene: Strip,
    dark: Reference | None,
    white: Reference | None,
    white_reflectance: Floats,
    sensor_gain: Reference | None,
    exposure: float | None,
    white_exposure: float | None,
) -> Strip:
    """Reflectance with a white, radiance with a gain, and otherwise counts less the dark."""
    if kind_of_values(scene.sample) == "reflectance" and not _all_small(white):
        raise CalibrationError(
            f"{scene.name} is already reflectance (0–1), so references would spoil it. "
            "Leave out --dark and --white, or give the raw cube."
        )
    frames = [frame and frame.under(scene) for frame in (dark, white, sensor_gain)]
    for whole, part in zip((dark, white, sensor_gain), frames):
        if whole and part and part.mean.shape[1] < min(2, whole.mean.shape[1]):
            notice(f"{scene.name} is rectified, so {whole.strip.name} is averaged to one spectrum.")
    dark, white, sensor_gain = frames
    floor = dark.mean if dark else np.zeros((len(scene.bands), 1))
    exposure = exposure or scene.raster.exposure
    if white is None:
        gain: Floats | float = 1.0
        if sensor_gain is not None:
            if exposure is None:
                raise CalibrationError(
                    f"{scene.name} states no exposure time. Give it with --exposure."
                )
            gain, scene = sensor_gain.mean / exposure, replace(scene, per_exposure=True)
        return scene.scaled(gain, -floor * gain)
    white_exposure = white_exposure or white.strip.raster.exposure
    ratio = white_exposure / exposure if exposure and white_exposure else 1.0
    if ratio != 1:
        notice(f"{scene.name} is scaled by {ratio:.4g}, for an exposure unlike the white's.")
    scene = replace(scene, rail=find_rail(scene, white.top), per_exposure=True)
    signal = white.mean - floor
    noise = np.median(dark.noise if dark else 0 * floor, axis=1, keepdims=True)
    least = np.maximum(_LEAST_SIGNAL * noise, 2e-3 * np.median(signal, axis=1).max())
    weak, clipped = (
        ~(signal > least),
        _clipped(white, signal, min(scene.ceiling, np.nan_to_num(scene.rail, nan=np.inf))),
    )
    gain = white_reflectance[:, None] * ratio / np.where(weak | clipped, np.nan, signal)
    return _without_lost_bands(scene.scaled(gain, -floor * gain), white.strip.name, weak, clipped)


def _all_small(white: Reference | None) -> bool:
    """Radiance, or counts scaled to 0–1, look like reflectance. Then so does their white."""
    return white is not None and white.mean.max() <= 2


def _clipped(white: Reference, signal: Floats, ceiling: float) -> Bools:
    """Where the white is saturated by enough to matter, judged by its other cells."""
    full = white.mean >= 0.998 * ceiling * np.median(white.strip.gain)
    clean = ~full.any(axis=1)
    if not full.any() or not clean.any():
        return full
    across = signal[clean].mean(axis=0)
    level = (signal * ~full).sum(axis=1) / np.maximum((across * ~full).sum(axis=1), 1e-12)
    return full & (
        (np.outer(level, across) > (1 + _HARMLESS_CLIPPING) * signal)
        | full.all(axis=1, keepdims=True)
    )


def _without_lost_bands(strip: Strip, white: str, weak: Bools, clipped: Bools) -> Strip:
    """Drop a band that fails in many columns. A column that fails in many bands is missing."""
    failed = weak | clipped
    dead = failed[failed.mean(axis=1) <= 0.5].sum(axis=0) > 0.5 * np.sum(failed.mean(axis=1) <= 0.5)
    lost = failed[:, ~dead].mean(axis=1) > 0.02 if not dead.all() else np.ones(len(failed), bool)
    if lost.all():
        raise CalibrationError(
            f"{white} is saturated, or is not clearly brighter than the dark, in every band. "
            "Check that --dark and --white are not swapped."
        )
    for cells, why in ((clipped, "is saturated"), (weak, "is barely above the dark")):
        if (which := lost & cells[:, ~dead].any(axis=1)).any():
            notice(
                f"{which.sum()} bands are dropped, in which {white} {why} "
                f"({describe_range(strip.wavelengths[which])})."
            )
    if columns := int(failed[~lost].any(axis=0).sum()):
        notice(
            f"{columns} columns have no value in some bands, where {white} is dead or saturated."
        )
    return strip.subset(~lost)
