"""The model of one season: from earlier seasons, its few samples and its unmeasured spectra."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from uavhsi.arrays import Bools, Floats, Ints, PathLike
from uavhsi.engine.affine import Affine
from uavhsi.engine.applicability import averaging
from uavhsi.engine.kept_samples import KeptSamples
from uavhsi.engine.metrics import score
from uavhsi.engine.model import Model, load_model
from uavhsi.engine.operation import run
from uavhsi.engine.plan import Branches, Steps
from uavhsi.errors import InputError, WavelengthError
from uavhsi.estimators.folds import folds_of, splits_of
from uavhsi.findings import notice
from uavhsi.io.tables import cells
from uavhsi.io.tables.reading import Table
from uavhsi.io.tables.spectra_tables import Spectra, load_spectra
from uavhsi.parallel import in_parallel
from uavhsi.training.carrying import kept_table, on_shared_bands, present_bands
from uavhsi.training.fitting import Training, fit_recipe
from uavhsi.training.samples import Samples, load_samples
from uavhsi.training.season_process import Evidence, Fit, fit_season
from uavhsi.training.seasons import rows_of_season, season_rows
from uavhsi.training.validation import validated

#: With fewer, none can be held out to say how good the model is.
FEWEST_GROUPS = 3
#: Up to so many groups are held out one at a time, and more in folds.
_MOST_SINGLE_GROUPS = 20
_FOLDS = 5
#: A season with more samples than this needs no help, and would take long to get it.
_MOST_SAMPLES = 300
#: A study does not try for a season's own model beyond this, where it gains next to nothing.
_WELL_SAMPLED = 150
#: Spectra within this share of each other, with one measured value, are the same sample.
_SAME_SAMPLE = 1e-3
#: So many unmeasured spectra show a season's mean and spread well enough.
_MOST_UNMEASURED = 1_000
#: The share of the model of all seasons in a season's model, and for how many groups that counts.
_POOLED_SHARE = 1 / 3
_POOLED_PRIOR = 30
#: Beyond this many times the process's squared error, that share falls away.
_POOLED_TOLERANCE = 2
#: A model whose held-out squared error is above this share of that of the samples' plain mean is
#: drawn towards that mean, so quickly, but keeps at least so much of its spread.
_USEFUL_ERROR = 0.9
_SHRINKING = 2.0
_LEAST_SPREAD = 0.3


def season_models(training: Training, table: Table | Spectra) -> dict[str, Model]:
    """By name, a model for each season that gains by one. `table` has the unmeasured rows too.

    A few samples cannot tell two models apart, and their season's own is usually better. With
    more, it must predict them better than the model of all seasons does, on the same folds.
    """
    samples = training.samples
    counts = np.bincount(samples.seasons.codes)
    numbers = [
        n for n, count in enumerate(counts) if count <= _WELL_SAMPLED and can_adapt(samples, n)
    ]
    work = partial(season_model, training, load_spectra(table))
    found = {}
    for number, model in zip(numbers, in_parallel(work, numbers, "Fitting seasons")):
        own = samples.seasons.codes == number
        pooled_error = score(samples.rows.y[own], training.held_out[own])["rmse"]
        has_few = len(np.unique(samples.rows.groups[own])) <= _MOST_SINGLE_GROUPS
        if has_few or model.scores["rmse"] < pooled_error:
            found[samples.seasons.known[number].name] = model
    return found


def can_adapt(samples: Samples, number: int) -> bool:
    own = samples.seasons.codes == number
    has_enough = len(np.unique(samples.rows.groups[own])) >= FEWEST_GROUPS
    varies = np.ptp(samples.rows.y[own]) > 0 and len(np.unique(samples.rows.y[~own])) > 1
    return bool(has_enough and varies and own.sum() <= _MOST_SAMPLES and len(samples.dates) == 1)


def season_model(training: Training, spectra: Spectra, number: int) -> Model:
    """The season's own process, averaged with the model of all seasons."""
    pooled = training.model
    everything = training.samples
    own = everything.seasons.codes == number
    samples = everything.take(own)
    rows = everything.rows
    old = KeptSamples.of(
        rows.x[~own], rows.y[~own], rows.groups[~own], everything.seasons.codes[~own]
    )
    in_season = rows_of_season(spectra, samples.seasons.column, samples.seasons.known[0])
    unmeasured = _unmeasured(spectra, in_season, samples)
    fold = _folds(samples, folds_of(training.splits)[own])
    assert pooled.domain is not None
    trusted = np.flatnonzero(pooled.domain.broad_band >= 0)
    others = _others(old, samples)
    fit = fit_season(_evidence(samples, unmeasured, others, trusted), fold)
    theirs = np.where(np.isnan(training.held_out[own]), fit.held_out, training.held_out[own])
    share = _pooled_share(fit.held_out, theirs, samples)
    steps = _summed(fit, trusted, len(pooled.wavelengths), 1 - share, pooled.plan.steps, share)
    fit = fit._replace(held_out=(1 - share) * fit.held_out + share * theirs)
    model = _finished(pooled, samples, steps, fit, fold, trusted)
    model = _with_wider_limits(model, unmeasured, others)
    return replace(
        model,
        training=model.training | {"groups": pooled.training["groups"]},
        kept_samples=pooled.kept_samples,
    )


def update_model(
    model: Model | PathLike,
    table: Table,
    target: str | None = None,
    *,
    season: str | None = None,
    for_season: object = None,
    group: str | None = None,
    seed: int = 0,
) -> Model:
    """Make a new season's model from an earlier model and about ten samples.

    The earlier model's table is not needed, and the camera may be another. The new model's scores
    and intervals come from the new samples, each held out in turn.

    Parameters
    ----------
    model : Model or path
        Any model of one date and one trait.
    table : table
        The new season's spectra. Give all its plots: those with an empty target help too.
    target : str, optional
        The column of the samples, if it is not named as the model's target is.
    season : str, optional
        The column that tells the table's seasons apart. By default, its flights or dates.
    for_season : str, optional
        Which of them to make the model for, if there are several.
    group : str, optional
        A column whose rows are held out together, as in `train`.
    seed : int
        Decides the folds, where there are more than twenty samples.

    Returns
    -------
    Model
        ``training["rmse_alone"]`` is the error of the new samples without the earlier model.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> earlier = uavhsi.train(table[:30], "SPAD", "plsr")
    >>> new = uavhsi.carry(table[30:], camera="rededge-mx")
    >>> new.loc[40:, "SPAD"] = None
    >>> uavhsi.update_model(earlier, new).training["samples"]
    10
    """
    model = load_model(model)
    if len(model.plan.inputs) > 1 or len(model.plan.outputs) > 1:
        raise InputError(f"{model.label} has several dates or traits. Train again on all samples.")
    spectra = load_spectra(table)
    if season is None and model.season_column in spectra.fields:
        season = model.season_column
    in_season = season_rows(spectra, season, for_season)
    spectra = present_bands(spectra, in_season)
    model.check_values(spectra.values[in_season], spectra.name, is_table=True)
    kept = kept_table(model)
    if kept is not None:
        kept, spectra = on_shared_bands(kept, spectra)
    samples = _samples_of(spectra, in_season, target or model.target, group, season)
    if len(samples) > _MOST_SAMPLES:
        return _without_help(model, samples, group, season, seed)
    old = None
    if kept is not None and model.kept_samples is not None:
        shared = np.isin(kept.wavelengths, samples.spectra.wavelengths)
        old = replace(model.kept_samples, spectra=kept.values[:, shared])
    return _updated(
        replace(model, seed=int(seed)), old, samples, _unmeasured(spectra, in_season, samples)
    )


def _updated(model: Model, kept: KeptSamples | None, samples: Samples, unmeasured: Floats) -> Model:
    old = _others(kept, samples)
    every = np.arange(len(samples.spectra.wavelengths))
    evidence = _evidence(samples, unmeasured, old, every)
    earlier: Steps = ()
    expected = None
    if old is kept:  # or else the model has seen the very samples that are to test it
        earlier, expected = _earlier_values(model, samples.spectra, evidence)
    fold = _folds(samples, folds_of(samples.rows.folds(_FOLDS, model.seed)))
    fit = fit_season(evidence, fold, expected)
    steps = _summed(fit, every, len(every), 1.0, earlier, fit.model_weight)
    updated = _finished(model, samples, steps, fit, fold, every)
    updated = _with_wider_limits(updated, unmeasured, old)
    groups = updated.training["groups"]
    if model.validated and (old is not None or expected is not None):
        groups += model.training["groups"]
    return replace(
        updated,
        training=updated.training | {"groups": groups},
        kept_samples=_with_new(old, samples),
    )


def _without_help(
    model: Model, samples: Samples, group: str | None, season: str | None, seed: int
) -> Model:
    notice(
        "pooled_model",
        f"{len(samples)} samples of {samples.target} need no earlier model, and are fitted alone.",
        subject=samples.target,
        samples=len(samples),
    )
    options = {"unit": _unit(model, samples), "basis": model.basis, "seed": seed}
    return fit_recipe(samples.spectra, samples.target, group=group, season=season, **options).model


def _others(old: KeptSamples | None, samples: Samples) -> KeptSamples | None:
    """The earlier samples, less any that are among the new ones and would flatter the scores."""
    if old is None:
        return None
    repeated = np.zeros(len(old.observed), bool)
    for spectrum, value in zip(samples.rows.x, samples.rows.y):
        alike = np.flatnonzero(old.observed == value)
        gaps = np.linalg.norm(old.spectra[alike] - spectrum, axis=1)
        repeated[alike[gaps <= _SAME_SAMPLE * np.linalg.norm(spectrum)]] = True
    if not repeated.any():
        return old
    notice(
        "samples_repeated",
        f"{repeated.sum()} of the earlier samples are among the new ones, and count only as new.",
        subject=samples.target,
        samples=repeated.sum(),
    )
    if len(np.unique(old.observed[~repeated])) < 2:
        return None
    return KeptSamples(*(values[~repeated] for values in vars(old).values()))


def _samples_of(
    spectra: Spectra, rows: Bools, target: str, group: str | None, season: str | None
) -> Samples:
    """The samples among some rows, which keep their positions in the whole table."""
    samples = load_samples(spectra.rows(rows), target, group, None, season, FEWEST_GROUPS)
    groups = samples.rows.groups.max() + 1
    if groups < FEWEST_GROUPS:
        raise InputError(
            f"{spectra.name} has samples of only {groups} groups ({samples.grouping}). A season's "
            f"model needs at least {FEWEST_GROUPS}, and about ten to be good."
        )
    return replace(samples, positions=np.flatnonzero(rows)[samples.positions])


def _unmeasured(spectra: Spectra, in_season: Bools, samples: Samples) -> Floats:
    """The season's other whole and fit spectra, on the samples' bands."""
    values = spectra.values[:, np.isin(spectra.wavelengths, samples.spectra.wavelengths)]
    usable = in_season & np.isfinite(values).all(axis=1) & values.any(axis=1)
    usable[samples.positions] = False
    for unfit in spectra.left_out().values():
        usable &= ~unfit
    return values[usable][:: usable.sum() // _MOST_UNMEASURED + 1]


def _folds(samples: Samples, fold: Ints) -> Ints:
    few = samples.rows.groups.max() < _MOST_SINGLE_GROUPS or len(np.unique(fold)) < 2
    return samples.rows.groups if few else fold


def _evidence(
    samples: Samples, unmeasured: Floats, old: KeptSamples | None, bands: Ints
) -> Evidence:
    rows = samples.rows
    new = np.vstack([rows.x, unmeasured])[:, bands]
    copies = np.unique(np.column_stack([rows.groups, rows.y]), axis=0, return_inverse=True)[1]
    wavelengths = samples.spectra.wavelengths[bands]
    if old is None:
        return Evidence(wavelengths, new[:0], np.zeros(0), np.zeros(0, int), new, rows.y, copies)
    # Rows that share one measurement count once, with their mean spectrum.
    keys = [old.season, old.group, old.observed]
    means = pd.DataFrame(old.spectra[:, bands].astype(float)).groupby(keys).mean()
    season, _, observed = (means.index.get_level_values(n).to_numpy() for n in range(len(keys)))
    return Evidence(wavelengths, means.to_numpy(), observed, season, new, rows.y, copies)


def _earlier_values(
    model: Model, spectra: Spectra, evidence: Evidence
) -> tuple[Steps, Floats | None]:
    """The earlier model on the new bands, and its values. It is not needed beside its samples."""
    try:
        program = model.program(spectra)
    except WavelengthError as error:
        if len(evidence.old):
            return (), None
        raise WavelengthError(
            f"{error} The model keeps no samples to carry over: give its table as `start=`."
        ) from error
    steps = (Affine.take(program.bands, len(spectra.wavelengths)), *program.steps)
    values = run(steps, np.ascontiguousarray(evidence.new.T))[0]
    if np.isnan(values[: len(evidence.y)]).any():
        return (), None
    return steps, np.where(np.isnan(values), np.nanmean(values), values)


def _pooled_share(own: Floats, pooled: Floats, samples: Samples) -> float:
    """The share that predicts the held-out samples best, as far as so few can tell."""
    apart = pooled - own
    best = np.clip(apart @ (samples.rows.y - own) / (apart @ apart or 1.0), 0, 1)
    groups = samples.rows.groups.max() + 1
    share = (groups * best + _POOLED_PRIOR * _POOLED_SHARE) / (groups + _POOLED_PRIOR)
    # A third of a model that misses the season altogether would still spoil it.
    errors = [np.mean((found - samples.rows.y) ** 2) for found in (own, pooled)]
    return float(share * min(1, _POOLED_TOLERANCE * errors[0] / (errors[1] or 1.0)) ** 2)


def _spread_kept(y: Floats, held_out: Floats, means: Floats) -> float:
    """Where spectra tell little, the samples' mean is the better guess. `means` are held out."""
    error = np.sum((held_out - y) ** 2) / (np.sum((means - y) ** 2) or 1.0)
    return float(np.clip(1 - _SHRINKING * (error - _USEFUL_ERROR), _LEAST_SPREAD, 1))


def _summed(fit: Fit, bands: Ints, inputs: int, share: float, other: Steps, weight: float) -> Steps:
    """`share` of the season's process, which reads `bands`, plus `weight` of another model."""
    branches = [(Affine.take(bands, inputs), *branch) for branch in fit.branches]
    weights = [share] * len(branches)
    if weight:
        branches.append(other)
        weights.append(weight)
    return Branches(tuple(branches)), Affine.of([weights])


def _unit(earlier: Model, samples: Samples) -> str:
    """A target of another name may be in another unit."""
    return earlier.unit if cells.key(samples.target) == cells.key(earlier.target) else ""


def _finished(
    earlier: Model, samples: Samples, steps: Steps, fit: Fit, fold: Ints, trusted: Ints
) -> Model:
    """With the new samples' scores, and what the earlier data added."""
    y = samples.rows.y
    means = np.array([y[fold != number].mean() for number in fold])
    spread = _spread_kept(y, fit.held_out, means)
    steps = (*steps, Affine.of([[spread]], (1 - spread) * y.mean()))
    held_out = np.empty(len(y))
    for others, own in splits_of(fold):
        spread = _spread_kept(y[others], fit.held_out[others], means[others])
        held_out[own] = means[own] + spread * (fit.held_out[own] - means[own])
    unit = _unit(earlier, samples)
    model = validated(
        samples, steps, earlier.recipe, earlier.seed, unit, splits_of(fold), held_out, trusted
    )
    alone = min(score(y, fit.alone)["rmse"], score(y, means)["rmse"])
    name = samples.seasons.known[0].name or "the new season"
    notice(
        "season_model",
        f"{samples.target} of {name}: its {len(samples)} samples, held out in turn, have an RMSE "
        f"of {model.scores['rmse']:.3g} with the earlier data, and of {alone:.3g} alone.",
        subject=samples.target,
        rmse=model.scores["rmse"],
        rmse_alone=alone,
    )
    facts: dict[str, Any] = {"rmse_alone": alone}
    if earlier.least < 0 < earlier.training.get("samples", 0):
        facts["minimum"] = min(model.training["minimum"], earlier.training["minimum"])
    return replace(
        model,
        selected=samples.spectra.wavelengths[trusted],
        validation=f"{model.validation}, of the samples of {name}",
        training=model.training | facts,
        basis=earlier.basis,
    )


def _with_wider_limits(model: Model, unmeasured: Floats, old: KeptSamples | None) -> Model:
    """A few samples show less of the crop's range than the other spectra and earlier seasons do."""
    domain = model.domain
    assert domain is not None
    to_broad = averaging(domain.broad_band).T
    if len(unmeasured):
        domain = replace(domain, unmeasured=unmeasured @ to_broad)
    if old is not None:
        domain = replace(domain, earlier=old.spectra.astype(float) @ to_broad)
    return replace(model, domain=domain)


def _with_new(old: KeptSamples | None, samples: Samples) -> KeptSamples:
    """So that the season after this one learns from all that went before."""
    rows = samples.rows
    if old is None:
        return KeptSamples.of(rows.x, rows.y, rows.groups, samples.seasons.codes)
    return KeptSamples.of(
        np.vstack([old.spectra, rows.x]),
        np.r_[old.observed, rows.y],
        np.r_[old.group, rows.groups + old.group.max() + 1],
        np.r_[old.season, samples.seasons.codes + old.season.max() + 1],
    )
