"""A small model of single pixels, whose values average to a model's value for their window.

A model that is not linear holds only for samples of the size that it was trained on. The pixel
model is linear in features of each pixel, so it can be fitted to the model's predictions for
windows of that size, from the mean of those features over each window.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from uavhsi.arrays import Bools, Floats
from uavhsi.engine.affine import Affine
from uavhsi.engine.applicability import averaging
from uavhsi.engine.dense import Dense
from uavhsi.engine.operation import run
from uavhsi.engine.plan import Program
from uavhsi.mapping.survey import Survey, mean_over
from uavhsi.parallel import in_parallel

#: Neighbouring bands are averaged down to so many, and those to their principal components.
_BANDS = 40
_COMPONENTS = 16
#: Random rectified features of the components, which let the model bend.
_HINGES = 64
#: Of every so many runs of neighbouring windows, one is kept out of the fit to check it.
_RUN = 4
_CHECK_EVERY = 5
#: With fewer windows the fit would have more unknowns than it can find.
FEWEST_WINDOWS = 4 * (_COMPONENTS + _HINGES)
#: Windows unlike the samples keep the fit sane beyond them, but must not steer it.
_UNLIKE_WEIGHT = 0.02
#: On the variance of the values within a window, beside the squared error of its mean.
_PENALTIES = (0.3, 0.1, 0.03, 0.01, 0.003, 0.001)
#: Of the model's own error: what may be added to the fit's, for the sake of quieter pixels.
_PRICE_OF_QUIET = 0.08
_SCATTER_PIXELS = 2**14


class PixelModel(NamedTuple):
    program: Program
    #: Its RMSE against the model, over samples of windows that it was not fitted to.
    error: float


def fit_pixel_model(
    model: Program,
    survey: Survey,
    counted: Bools,
    alike: Bools,
    model_error: float,
    sample: float,
    seed: int,
) -> PixelModel | None:
    """Fit it so that the `counted` pixels of each window average to the model's value.

    `alike` marks the windows that are like the training samples, which have `sample` pixels each.
    None, if too few windows have a value.
    """
    binning = Affine.of(averaging(np.arange(len(model.bands)) * _bins(model) // len(model.bands)))
    work = partial(_windows, model, binning)
    batches = list(in_parallel(work, survey.batches(len(model.bands)), "Surveying"))
    target = np.concatenate([values for values, _ in batches])
    pixels = np.concatenate([binned for _, binned in batches], axis=1)
    usable = np.isfinite(target) & counted.any(axis=1)
    if usable.sum() < FEWEST_WINDOWS:
        return None
    target, pixels, counted = target[usable], pixels[:, usable], counted[usable]
    weights = np.where(alike[usable], 1.0, _UNLIKE_WEIGHT)

    random = np.random.default_rng(seed)
    means = mean_over(pixels, counted).astype(float)
    # Scatter within windows is judged on a sample of the pixels.
    window, pixel = counted.nonzero()
    chances = weights[window] / weights[window].sum()
    drawn = random.choice(len(window), _SCATTER_PIXELS, p=chances)
    window, some = window[drawn], pixels[:, window[drawn], pixel[drawn]].astype(float)

    layers = _feature_layers(means, weights, some, some - means[:, window], random)
    features = _mean_features(layers, pixels, counted)
    deviations = run(layers, some) - features[:, window]
    scatter = deviations @ deviations.T / _SCATTER_PIXELS

    checked = np.arange(len(target)) // _RUN % _CHECK_EVERY == 0
    fits = [
        _ridge(features[:, ~checked], target[~checked], weights[~checked], penalty * scatter)
        for penalty in _PENALTIES
    ]
    misses = np.array([fit(features[:, checked])[0] - target[checked] for fit in fits])
    judged = weights[checked] == weights[checked].max()
    errors = np.sqrt(np.mean(misses[:, judged] ** 2, axis=1))
    quietest = int(np.argmax(errors <= np.hypot(errors.min(), _PRICE_OF_QUIET * model_error)))
    # A window that is smaller than a sample makes the model itself noisy, which is no miss.
    together = min(max(round(sample / survey.side**2), 1), _RUN)
    error = _pooled_rmse(misses[quietest, judged], together)
    return PixelModel(Program(model.bands, (binning, *layers, fits[quietest])), error)


def _pooled_rmse(misses: Floats, together: int) -> float:
    """The root mean square of the means of so many neighbours."""
    starts = np.arange(0, len(misses), together)
    means = np.add.reduceat(misses, starts) / np.diff(starts, append=len(misses))
    return float(np.sqrt(np.mean(means**2)))


def _bins(model: Program) -> int:
    return min(_BANDS, len(model.bands))


def _windows(model: Program, binning: Affine, survey: Survey) -> tuple[Floats, Floats]:
    """The model's value for each window, and the (bins, windows, pixels) of its pixels."""
    bands = survey.read(Program(model.bands))
    missing = np.isnan(bands.sum(axis=0))
    bands[:, missing] = 0
    values = run(model.steps, mean_over(bands, survey.stand))[0]
    values[(missing & survey.stand).any(axis=1)] = np.nan
    return values, binning(bands.reshape(len(bands), -1)).reshape(-1, *missing.shape)


def _feature_layers(
    means: Floats, weights: Floats, pixels: Floats, within: Floats, random: np.random.Generator
) -> tuple[Dense, Dense]:
    """From the binned bands to components, and from those to features."""
    centre = np.average(means, axis=1, weights=weights)
    # A band counts by how much windows differ in it, beside how much their pixels do.
    noise = np.sqrt(np.mean(within**2, axis=1) + 0.01 * means.var(axis=1)) + 1e-12
    scaled = (means - centre[:, None]) / noise[:, None]
    axes = np.linalg.eigh((scaled * weights) @ scaled.T)[1][:, ::-1][:, :_COMPONENTS].T / noise
    scores = axes @ (pixels - centre[:, None])
    spread = scores.std(axis=1) + 1e-12
    axes /= spread[:, None]
    scores /= spread[:, None]

    # The first components hold the canopy, and the last mostly noise.
    directions = random.normal(size=(_HINGES, len(axes))) / (1 + np.arange(len(axes)))
    through = scores[:, random.integers(scores.shape[1], size=_HINGES)]
    hinges = -np.einsum("hc,ch->h", directions, through)
    # A hinge far below any pixel leaves a component as it is.
    straight = np.full(len(axes), 50.0)
    features = Dense(np.vstack([np.eye(len(axes)), directions]), np.r_[straight, hinges], "relu")
    return Dense(axes, -axes @ centre), features


def _mean_features(layers: tuple[Dense, Dense], pixels: Floats, counted: Bools) -> Floats:
    """(features, windows), from a few windows at a time so that they stay in the cache."""
    parts = []
    size = max(1, 4096 // counted.shape[1])
    for start in range(0, len(counted), size):
        part = slice(start, start + size)
        features = run(layers, pixels[:, part].reshape(len(pixels), -1))
        parts.append(mean_over(features.reshape(-1, *counted[part].shape), counted[part]))
    return np.hstack(parts).astype(float)


def _ridge(features: Floats, target: Floats, weights: Floats, penalty: Floats) -> Dense:
    shares = weights / weights.sum()
    centre, level = features @ shares, target @ shares
    centred = features - centre[:, None]
    products = (centred * shares) @ centred.T + penalty
    products += 1e-6 * np.diag(np.diag(products)) + 1e-12 * np.eye(len(products))
    slopes = np.linalg.solve(products, (centred * shares) @ (target - level))
    return Dense(slopes[None], np.array([level - slopes @ centre]))
