"""Radiometric correction from dark and white references, and from a sensor's gain file."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from uavhsi.arrays import Bools, Floats, Ints, PathLike
from uavhsi.calibration.known_reflectance import Reflectance, as_number, known_reflectance
from uavhsi.cube.strip import Strip
from uavhsi.errors import CalibrationError
from uavhsi.findings import notice
from uavhsi.io.levels import kind_of_values, nan_quantiles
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
#: A white below this share of its own brightest band holds no usable signal.
_FAINTEST = 0.002
#: A dark current below this share of the white moves NDVI by less than about 0.03.
_HARMLESS_DARK = 0.01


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
        bands = self._bands_under(scene)
        mean = self.mean[bands]
        noise = self.noise[bands]
        columns = self._columns_under(scene)
        if columns is not None:
            return replace(self, mean=mean[:, columns], noise=noise[:, columns])
        return replace(
            self, mean=mean.mean(axis=1, keepdims=True), noise=noise.mean(axis=1, keepdims=True)
        )

    def _bands_under(self, scene: Strip) -> Ints:
        centres = self.strip.raster.wavelengths
        same_count = self.strip.raster.count == scene.raster.count
        if centres is None or scene.raster.wavelengths is None:
            if not same_count:
                raise self._mismatch(scene, "bands")
            if centres is None:
                return scene.bands
        reach = band_spacing(scene.wavelengths) / 2
        nearest = np.abs(centres - scene.wavelengths[:, None]).argmin(axis=1)
        # Two detectors may repeat a wavelength, so the same position is tried first.
        for bands in (scene.bands, nearest) if same_count else (nearest,):
            if (np.abs(centres[bands] - scene.wavelengths) <= reach).all():
                return bands
        raise self._mismatch(scene, "wavelengths")

    def _columns_under(self, scene: Strip) -> Ints | None:
        ours = self.strip.raster
        theirs = scene.raster
        width = ours.grid.width
        if width == 1:
            return np.zeros(1, int)
        if scene.rectified:
            return None
        columns = theirs.sensor_columns
        if columns is None and ours.sensor_columns is None:
            if width == theirs.grid.width:
                return np.arange(width)
        elif not theirs.grid.placed or width in (theirs.sensor_width, theirs.grid.width):
            columns = np.arange(theirs.grid.width) if columns is None else columns
            own = np.arange(width) if ours.sensor_columns is None else ours.sensor_columns
            if np.isin(columns, own).all():
                return np.argsort(own)[np.searchsorted(np.sort(own), columns)]
            if width == theirs.grid.width:  # only one of the two says where it was cut from
                return np.arange(width)
        if not theirs.grid.placed:
            raise self._mismatch(scene, "columns")
        return None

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
    fitting = [
        rail for rail in (4095, 16383) if rail > top and strip.raster.counts_dtype.kind != "f"
    ]
    return float(top if top in _RAILS else min(fitting, default=np.nan))


@dataclass(frozen=True, eq=False)
class References:
    """The reference frames of a calibration, and what the user states about them."""

    dark: Reference | None
    #: The count that the camera gives in the dark, where it is stated instead.
    dark_level: float | None
    white: Reference | None
    white_reflectance: Reflectance
    sensor_gain: Reference | None
    exposure: float | None
    white_exposure: float | None

    @classmethod
    def read(
        cls,
        dark: PathLike | float | None,
        white: PathLike | None,
        white_reflectance: Reflectance | None,
        sensor_gain: PathLike | None,
        exposure: float | None,
        white_exposure: float | None,
    ) -> "References":
        if white is None and (white_reflectance is not None or white_exposure is not None):
            raise CalibrationError(
                "The white's reflectance or exposure is given, but not the white. Add `white=`."
            )
        if white is not None and sensor_gain is not None:
            raise CalibrationError(
                "A white reference cancels the sensor's gain. Give only one of them."
            )
        if any(time is not None and not 0 < time < np.inf for time in (exposure, white_exposure)):
            raise CalibrationError("An exposure time must be a positive number.")
        level = None if dark is None or Path(str(dark)).exists() else as_number(dark)
        return cls(
            None if dark is None or level is not None else Reference.read(str(dark)),
            level,
            None if white is None else Reference.read(white),
            1.0 if white_reflectance is None else white_reflectance,
            None if sensor_gain is None else Reference.read(sensor_gain),
            exposure,
            white_exposure,
        )

    @property
    def frames(self) -> list[Reference]:
        return [frame for frame in (self.dark, self.white, self.sensor_gain) if frame]

    @property
    def files(self) -> list[Path]:
        return [file for frame in self.frames for file in frame.strip.raster.files]

    def applied_to(self, strips: list[Strip], with_panels: bool) -> list[Strip]:
        """Reflectance with a white, radiance with a gain, and otherwise counts less the dark."""
        if not self.frames and self.dark_level is None:
            return strips
        known = known_reflectance([self.white_reflectance], strips[0])[0]
        if not (known > 0).all():
            raise CalibrationError("The white's reflectance must be above zero.")
        if self.white and not self.dark and self.dark_level is None and not with_panels:
            _require_no_dark_current(strips[0], self.white.under(strips[0]))
        return [self._corrected(strip, known) for strip in strips]

    def _corrected(self, scene: Strip, white_reflectance: Floats) -> Strip:
        if kind_of_values(scene.sample) == "reflectance" and not _all_small(self.white):
            raise CalibrationError(
                f"{scene.name} is already reflectance (0–1), so references would spoil it. "
                "Leave out `dark=` and `white=`, or give the raw cube."
            )
        black = np.full((len(scene.bands), 1), self.dark_level or 0.0)
        noise = np.zeros(black.shape)
        if self.dark is not None:
            dark = _matched(self.dark, scene)
            black = dark.mean
            noise = np.median(dark.noise, axis=1, keepdims=True)
        exposure = self.exposure or scene.raster.exposure
        if self.white is not None:
            white = _matched(self.white, scene)
            brightness = white_reflectance[:, None] * self._exposure_ratio(scene, white, exposure)
            return _over_white(scene, white, black, noise, brightness)
        if self.sensor_gain is None:
            return scene.scaled(1.0, -black)
        if exposure is None:
            raise CalibrationError(
                f"{scene.name} states no exposure time. Give it with `exposure=`."
            )
        gain = _matched(self.sensor_gain, scene).mean / exposure
        return replace(scene, per_exposure=True).scaled(gain, -black * gain)

    def _exposure_ratio(self, scene: Strip, white: Reference, exposure: float | None) -> float:
        white_exposure = self.white_exposure or white.strip.raster.exposure
        if not (exposure and white_exposure) or exposure == white_exposure:
            return 1.0
        ratio = white_exposure / exposure
        notice(
            "exposure_scaled",
            f"{scene.name} is scaled by {ratio:.4g}, for an exposure unlike the white's.",
            subject=scene.name,
            ratio=ratio,
        )
        return ratio


def _matched(frame: Reference, scene: Strip) -> Reference:
    part = frame.under(scene)
    if part.mean.shape[1] == 1 < frame.mean.shape[1]:
        notice(
            "reference_averaged",
            f"{scene.name} is rectified, so {frame.strip.name} is averaged to one spectrum.",
            subject=scene.name,
        )
    return part


def _require_no_dark_current(scene: Strip, white: Reference) -> None:
    """Counts never fall below their dark current, so a scene's darkest values bound it."""
    if scene.raster.counts_dtype.kind == "f" or len(scene.sample) == 0:
        return
    darkest = np.nanmin(nan_quantiles(scene.sample.T, [0.01]))
    share = darkest / np.median(white.mean)
    if share > _HARMLESS_DARK:
        raise CalibrationError(
            f"{scene.name} has no value below {darkest:.0f} ({share:.0%} of the white), which "
            "looks like dark current, and would raise every dark surface. Give a dark reference "
            "with `dark=`, or `dark=0` if it has been subtracted already."
        )


def _over_white(
    scene: Strip, white: Reference, black: Floats, noise: Floats, brightness: Floats
) -> Strip:
    """`brightness` is the (bands, 1) reflectance that the white's signal stands for."""
    scene = replace(scene, rail=find_rail(scene, white.top), per_exposure=True)
    signal = white.mean - black
    least = np.maximum(_LEAST_SIGNAL * noise, _FAINTEST * np.median(signal, axis=1).max())
    weak = ~(signal > least)
    clipped = _clipped(white, signal, np.fmin(scene.ceiling, scene.rail))
    gain = brightness / np.where(weak | clipped, np.nan, signal)
    return _without_lost_bands(scene.scaled(gain, -black * gain), white.strip.name, weak, clipped)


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
            "Check that `dark=` and `white=` are not swapped."
        )
    for cells, why in ((clipped, "is saturated"), (weak, "is barely above the dark")):
        which = lost & cells[:, ~dead].any(axis=1)
        if which.any():
            notice(
                "bands_dropped",
                f"{which.sum()} bands are dropped, in which {white} {why} "
                f"({describe_range(strip.wavelengths[which])}).",
                subject=white,
                bands=which.sum(),
            )
    columns = int(failed[~lost].any(axis=0).sum())
    if columns:
        notice(
            "dead_columns",
            f"{columns} columns have no value in some bands, where {white} is dead or saturated.",
            subject=white,
            columns=columns,
        )
    return strip.subset(~lost)
