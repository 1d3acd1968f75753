"""Where a model may be trusted: its area of applicability, and its prediction intervals.

Both rest on the distance from a spectrum to the nearest training spectrum, in broad bands. That
distance does not depend on the recipe, and the noise of single bands hardly moves it.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.affine import Affine
from uavhsi.engine.distances import NearestDistance
from uavhsi.engine.filters import covered, interpolation
from uavhsi.engine.operation import Operation, require, require_array, require_indices
from uavhsi.engine.plan import Program, fold, side_by_side
from uavhsi.wavelengths import segments

COVERAGE = 0.9
#: What a model with limits gives after the trait itself, as the endings of the layers' names.
LAYERS = ("lower", "upper", "applicable", "dissimilarity", "unscreened")

_BROAD_BANDS, _MOST_SAMPLES = 24, 1_000
#: Of a band's mean and of the mean spectrum's: a spread that good calibration cannot resolve.
_RELATIVE_FLOOR, _ABSOLUTE_FLOOR = 0.02, 0.02
#: The limit is this many times the distance within which 95% of held-out samples lie,
_MARGIN = 1.8
#: and never less than this many standard deviations of the training spectra.
_LEAST_LIMIT = 0.5


class Scatter(NamedTuple):
    """How far single pixels lie from their neighbourhood's mean: in distance, and in the trait."""

    distance: float = 0.0
    trait: float = 0.0


@dataclass(frozen=True, eq=False)
class Experience:
    """What a model has seen, and how wrong it was where it had not."""

    #: The broad band of each training band, or -1.
    broad_band: Ints
    #: (samples, broad bands)
    spectra: Floats
    #: Each sample's fold, and its error when that fold was held out.
    fold: Ints
    error: Floats
    #: How many pixels a sample averages; 0 if they are not pixels.
    pixels: int = 0

    @classmethod
    def of(
        cls,
        wavelengths: Floats,
        used: Ints,
        spectra: Floats,
        fold: Ints,
        error: Floats,
        pixels: int,
    ) -> "Experience":
        """From the `used` bands of the (samples, bands) training spectra."""
        broad_band, size = np.full(len(wavelengths), -1, np.int32), max(1, len(used) / _BROAD_BANDS)
        for run in segments(wavelengths[used]):
            for part in np.array_split(used[run], max(1, round(len(used[run]) / size))):
                broad_band[part] = broad_band.max() + 1
        known = np.isfinite(error)
        return cls(
            broad_band,
            (_averaging(broad_band) @ spectra[known].T).T,
            fold[known].astype(np.int32),
            error[known],
            pixels,
        )

    def check(self, bands: int) -> None:
        samples, broad = require_array(self.spectra, "f8", None, None).shape
        require_indices(
            require_array(self.broad_band, "i4", bands) + np.int32(1), "i4", broad + 1, bands
        )
        require(
            len(np.unique(self.broad_band[self.broad_band >= 0])) == broad > 0,
            "a broad band is empty",
        )
        require_array(self.fold, "i4", samples)
        require_array(self.error, "f8", samples)
        require(
            len(np.unique(self.fold)) > 1 and isinstance(self.pixels, int), "it has too few folds"
        )

    def judge(self, wavelengths: Floats, available: Floats) -> "Judge | None":
        """On the broad bands that a sensor covers, if it covers any."""
        kept = np.setdiff1d(
            self.broad_band, np.r_[-1, self.broad_band[~covered(available, wavelengths)]]
        )
        if not len(kept):
            return None
        spectra, used = self.spectra[:, kept], np.isin(self.broad_band, kept)
        level = np.abs(spectra.mean(axis=0))
        spread = np.sqrt(
            spectra.var(axis=0)
            + (_RELATIVE_FLOOR * level) ** 2
            + (_ABSOLUTE_FLOOR * level.mean()) ** 2
        )
        gain = 1 / (np.where(spread > 0, spread, 1) * np.sqrt(len(kept)))
        matching = interpolation(available, wavelengths[used], "", "", spacing=np.inf)
        placing = fold(
            [matching, Affine.of(_averaging(self.broad_band)[kept][:, used]), Affine.scale(gain)],
            len(available),
        )
        points = spectra * gain
        known = np.random.default_rng(0).permutation(len(points))[:_MOST_SAMPLES]
        distances = np.zeros(len(points))
        for k in np.unique(self.fold):
            if len(others := known[self.fold[known] != k]):
                distances[self.fold == k] = NearestDistance(points[others])(
                    points[self.fold == k].T
                )[0]
        # Split conformal prediction, with errors scaled by a length that grows with the distance.
        ease = 2 * float(np.median(distances)) + 1e-9
        scaled = np.sort(np.abs(self.error) / (ease + distances))
        slope = float(scaled[min(math.ceil(COVERAGE * (len(scaled) + 1)), len(scaled)) - 1])
        limit = max(_MARGIN * float(np.quantile(distances, 0.95)), _LEAST_LIMIT)
        return Judge(placing, NearestDistance(points[known]), Limits(limit, ease, slope))


def _averaging(broad_band: Ints) -> sparse.csr_array:
    bands = np.flatnonzero(broad_band >= 0)
    rows = broad_band[bands]
    return sparse.csr_array(
        (1 / np.bincount(rows)[rows], (rows, bands)), shape=(rows.max() + 1, len(broad_band))
    )


@dataclass(frozen=True, eq=False)
class Limits(Operation):
    """From a prediction and a distance, to the trait and the `LAYERS`."""

    limit: float
    ease: float
    slope: float
    scatter: Scatter = Scatter()  # noqa: RUF009 (it is immutable)
    #: Whether what is not applicable loses its value.
    screens: bool = True

    def __call__(self, x: Floats) -> Floats:
        (value, distance), (noise, trait_noise) = x, self.scatter
        own = np.sqrt(np.maximum(distance**2 - noise**2, 0))
        half = np.sqrt((self.slope * (self.ease + own)) ** 2 + (1.645 * trait_noise) ** 2)
        dissimilarity = distance / math.hypot(self.limit, 3 * noise)
        applicable = dissimilarity <= 1
        shown = np.where(applicable, value, np.nan) if self.screens else value
        # Adding 0 × value leaves no verdict where there is no prediction.
        return np.array(
            [
                shown,
                shown - half,
                shown + half,
                applicable + 0 * value,
                dissimilarity + 0 * value,
                value,
            ],
            x.dtype,
        )

    def width(self, inputs: int) -> int:
        return 1 + len(LAYERS)


class Judge(NamedTuple):
    #: From a sensor's bands to the space in which distances are measured.
    placing: Program
    nearest: NearestDistance
    limits: Limits

    def around(self, trait: Program, scatter: Scatter, screens: bool) -> Program:
        both = side_by_side(
            [trait, Program(self.placing.bands, (*self.placing.steps, self.nearest))]
        )
        return Program(
            both.bands, (*both.steps, replace(self.limits, scatter=scatter, screens=screens))
        )
