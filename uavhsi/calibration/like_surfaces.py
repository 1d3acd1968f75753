"""How brightness varies over one strip among pixels whose spectra have the same shape.

Light scales a spectrum and leaves its shape alone, while a thinner or paler crop changes both. So
comparing like with like keeps soil borders and most real trends from passing for light.
"""

from typing import NamedTuple

import numpy as np

from uavhsi.arrays import Floats, Ints
from uavhsi.calibration.tracks import Track, sound_bands, spectra_at
from uavhsi.cube.strip import Strip

_PIXELS = 6_000
_FEWEST_PIXELS = 300
#: Surfaces are cut into so many classes by the first two components of their shape.
_CLASSES = (8, 2)
_COMPONENTS = 5
#: A strip is cut into so many stretches, whose differences show how sure a trend is.
STRETCHES = 6


class Surfaces(NamedTuple):
    """Sampled pixels of one strip."""

    along: Floats
    across: Floats
    #: The log of brightness, and the (pixels, components) of the spectrum's shape.
    brightness: Floats
    shape: Floats
    kind: Ints

    def unexplained(self, measures: Floats, teaching: np.ndarray | None = None) -> Floats:
        """(pixels, columns) less what shape tells of them, as learnt on the `teaching` pixels."""
        left = np.full(measures.shape, np.nan)
        terms = np.column_stack([np.ones(len(self.shape)), self.shape])
        for kind in np.unique(self.kind):
            own = self.kind == kind
            known = own if teaching is None else own & teaching
            if known.sum() > 4 * terms.shape[1]:
                fitted = np.linalg.lstsq(terms[known], measures[known], rcond=1e-4)[0]
                left[own] = measures[own] - terms[own] @ fitted
        return left


def sample_pixels(track: Track, count: int) -> tuple[Ints, Ints]:
    """About so many pixels. The steps are unequal, so that crop rows do not beat with both."""
    step = np.sqrt(track.outline.area / track.pixel**2 / count)
    return track.pixels_in(track.outline, max(1, round(1.3 * step)), max(1, round(step / 1.3)))


def surfaces_of(strip: Strip, track: Track) -> Surfaces | None:
    rows, cols = sample_pixels(track, _PIXELS)
    spectra = spectra_at(strip.subset(sound_bands(strip, 12)), rows, cols).astype(float)
    usable = (spectra > 0).all(axis=0)
    if usable.sum() < _FEWEST_PIXELS:
        return None
    brightness = np.log(spectra[:, usable].mean(axis=0))
    shape = (np.log(spectra[:, usable]) - brightness).T
    shape -= shape.mean(axis=0)
    shape = shape @ np.linalg.eigh(shape.T @ shape)[1][:, ::-1][:, :_COMPONENTS]
    kind = np.zeros(len(shape), int)
    for component, classes in zip(shape.round(4).T, _CLASSES):
        cuts = np.quantile(component, np.arange(1, classes) / classes)
        kind = kind * classes + np.searchsorted(cuts, component)
    return Surfaces(*track.position(rows[usable], cols[usable]), brightness, shape, kind)


def across_trends(strip: Strip, track: Track) -> Floats:
    """(stretches, 2): the slope and curvature of log brightness from the centre to the edge."""
    surfaces = surfaces_of(strip, track)
    if surfaces is None:
        return np.empty((0, 2))
    across = surfaces.across
    left = surfaces.unexplained(np.column_stack([surfaces.brightness, across, across**2]))
    known = np.isfinite(left[:, 0])
    left = left[known]
    kind = surfaces.kind[known]
    # Even surfaces count most, and panels, roofs and glints least.
    spread = np.bincount(kind, np.abs(left[:, 0]))[kind] / np.bincount(kind)[kind] + 0.01
    weights = 1 / np.hypot(spread, left[:, 0] / 4)
    rows = np.column_stack([left, np.ones(len(left))]) * weights[:, None]
    stretch = np.clip(surfaces.along[known] * STRETCHES, 0, STRETCHES - 1).astype(int)
    parts = [rows[stretch == each] for each in range(STRETCHES)]
    trends = [
        np.linalg.lstsq(part[:, 1:], part[:, 0])[0][:2]
        for part in parts
        if len(part) >= _FEWEST_PIXELS / STRETCHES
    ]
    return np.reshape(trends, (-1, 2))


def pooled(estimates: Floats) -> tuple[Floats, Floats]:
    """The middle of several estimates (along the first axis), and its standard error."""
    ordered = np.sort(estimates, axis=0)
    trim = len(ordered) // 5
    middle = ordered[trim : len(ordered) - trim].mean(axis=0)
    # Yuen's error of a trimmed mean.
    spread = np.clip(ordered, ordered[trim], ordered[-1 - trim]).std(axis=0, ddof=1)
    return middle, spread * np.sqrt(len(ordered)) / (len(ordered) - 2 * trim)
