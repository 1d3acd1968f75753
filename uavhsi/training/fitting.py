"""Training: a recipe fitted to every sample, and scored on samples that it has not seen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.applicability import TrainingDomain, averaging, broad_bands
from uavhsi.engine.model import BASES, Model
from uavhsi.engine.operation import run, widths
from uavhsi.engine.plan import DATES, Input, Output, Plan, Steps
from uavhsi.errors import InputError, RecipeError, WavelengthError, notice
from uavhsi.estimators.features import Features
from uavhsi.estimators.folds import Split, group_codes
from uavhsi.estimators.regressors.lowering import lower
from uavhsi.estimators.step import Rows, Step
from uavhsi.estimators.transforms.bands import Crop, Drop, Trim
from uavhsi.io.tables.reading import Table
from uavhsi.io.tables.spectra_tables import MASK, ORIGIN
from uavhsi.parallel import in_parallel
from uavhsi.training import recipes
from uavhsi.training.metrics import score
from uavhsi.training.pipelines import fit_steps, operations_of, quiet_fitting, steps_of
from uavhsi.training.samples import Samples, load_samples


def train(
    table: Table,
    target: str,
    recipe: Any = "auto",
    *,
    group: str | None = None,
    seed: int = 0,
    unit: str = "",
    folds: int = 5,
    second: Table | None = None,
    basis: str = "",
    season: str | None = None,
) -> Model:
    """Fit a recipe to a spectra table, and score it by cross-validation of the whole recipe.

    Args:
        target: The column to predict. Rows where it is empty are left out.
        recipe: Such as ``sg+fd+cars+plsr``, or any scikit-learn regressor or pipeline.
        group: A column, such as the plot, whose rows no fold may split. By default, repeated IDs
            and coordinates; ``none`` for single rows. ``site,plot`` combines two columns.
        unit: The target's, for maps and figures.
        second: The same samples at a later date, for a recipe such as ``two_trace+plsr``.
    """
    return train_with_steps(
        table,
        target,
        recipe,
        group=group,
        seed=seed,
        unit=unit,
        folds=folds,
        second=second,
        basis=basis,
        season=season,
    )[0]


def model_steps(recipe: Any, seed: int) -> tuple[str, list[Any]]:
    """The name and the steps of a recipe or an estimator that ends in a model."""
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed}.")
    steps = steps_of(recipes.recipe(recipe, seed) if isinstance(recipe, str) else recipe)
    text = " ".join(str(recipe).split())
    if not hasattr(steps[-1], "predict"):
        raise RecipeError(f"The recipe '{text}' has no model. End it with one, like {text}+plsr.")
    return text, steps


def _fit_on(steps: list[Any], rows: Rows, train: Ints) -> list[Step]:
    return fit_steps(steps, rows.take(train))


def predictions(fitted: Sequence[Step], x: Floats) -> Floats:
    return run(operations_of(fitted), np.ascontiguousarray(x.T))[0]


def train_with_steps(
    table: Table,
    target: str,
    recipe: Any,
    *,
    group: str | None,
    seed: int,
    unit: str,
    folds: int = 5,
    second: Table | None = None,
    basis: str = "",
    season: str | None = None,
) -> tuple[Model, list[Step]]:
    """Like `train`, but also gives the fitted steps, which hold their traces."""
    if basis not in BASES:
        raise InputError(f"The basis must be leaf or ground, not '{basis}'.")
    text, steps = model_steps(recipe, seed)
    samples = load_samples(table, target, group, second, season)
    rows, splits = samples.rows, validation_folds(samples, folds, seed)
    if samples.values != "reflectance":
        notice(
            f"{samples.spectra.name} does not hold reflectance (0–1), so this model will not "
            "carry over to other flights."
        )
    held_out = np.empty(len(samples))
    with quiet_fitting():
        fits = in_parallel(
            partial(_fit_on, steps, rows),
            [np.arange(len(samples)), *(train for train, _ in splits)],
            "Training",
        )
        fitted = next(fits)
        for part, (_, test) in zip(fits, splits):
            held_out[test] = predictions(part, rows.x[test])
    last: Any = fitted[-1]
    model = validated(
        samples,
        operations_of(fitted),
        text,
        seed,
        unit,
        splits,
        held_out,
        _trusted_bands(fitted, samples.dates[0]),
    )
    facts = {"features": len(last.predictors_), "tuned": getattr(last, "tuned_", {})}
    model = replace(
        model,
        selected=_selected(last.predictors_, samples.dates[0]),
        features=last.features_in_.names,
        head=len(operations_of(fitted[:-1])),
        training=model.training | facts,
        basis=basis,
    )
    return model, fitted


def validation_folds(samples: Samples, folds: int, seed: int) -> list[Split]:
    samples.spectra.setting(MASK)  # rows that disagree are refused before the work starts
    if folds < 2:
        raise InputError(f"Validation needs at least 2 folds, not {folds}.")
    splits = samples.rows.folds(folds, seed)
    if min(len(train) for train, _ in splits) < 3:
        raise InputError(
            f"{samples.spectra.name} leaves fewer than 3 rows to train on when a group is "
            "held out. Use finer groups."
        )
    return splits


def validated(
    samples: Samples,
    steps: Steps,
    recipe: str,
    seed: int,
    unit: str,
    splits: list[Split],
    held_out: Floats,
    trusted: Ints,
) -> Model:
    """A model with the scores and the limits that its held-out predictions give."""
    rows, spectra, known = samples.rows, samples.spectra, np.isfinite(held_out)
    if known.mean() < 0.5:
        raise RecipeError(
            f"'{recipe}' is undefined for most held-out samples. Crop the bands that are "
            "zero or negative."
        )
    if not known.all():
        notice(
            f"The recipe is undefined for {np.sum(~known)} held-out samples, which the "
            "scores leave out."
        )
    fold = np.empty(len(samples), int)
    for k, (_, test) in enumerate(splits):
        fold[test] = k
    validation = f"{len(splits)}-fold cross-validation" + (
        f", grouped by {samples.grouping}" if samples.grouping else ""
    )
    simulated = ORIGIN in spectra.fields and bool((spectra.fields[ORIGIN] == "simulated").all())
    broad_band = broad_bands(spectra.wavelengths, trusted)
    if simulated:
        validation = (
            f"not validated on measurements: its scores are from {validation} on simulated spectra"
        )
    return Model(
        Plan(tuple(map(Input, DATES, samples.dates)), steps, (Output(samples.target, unit),)),
        recipe,
        int(seed),
        selected=spectra.wavelengths,
        scores={
            name: value for name, value in score(rows.y, held_out).items() if np.isfinite(value)
        },
        validation=validation,
        training={
            "samples": len(samples),
            "groups": int(rows.groups.max()) + 1,
            "minimum": float(rows.y.min()),
            "maximum": float(rows.y.max()),
        },
        values=samples.values,
        mask=spectra.setting(MASK),
        domain=TrainingDomain(
            broad_band,
            (averaging(broad_band) @ spectra.values[known].T).T,
            fold[known].astype(np.int32),
            (held_out - rows.y)[known],
            int(_median(samples, "pixels") or 0),
            rows.y[known],
            group_codes(rows.groups[known], known.sum()).astype(np.int32),
            samples.seasons.codes[known].astype(np.int32),
            (samples.positions[known] + 1).astype(np.int32),
        ),
        seasons=samples.seasons.known,
        season_column=samples.seasons.column,
        sample_area=_median(samples, "area") or 0.0,
        buffer=_median(samples, "buffer"),
        simulated=simulated,
    )


def _selected(features: Features, wavelengths: Floats) -> Floats:
    return found if features.named and len(found := features.sources()) else wavelengths


def _trusted_bands(fitted: Sequence[Step], bands: Floats) -> Ints:
    """The bands that the user has not cropped, dropped or trimmed away."""
    kept = np.ones(len(bands), bool)
    for step in fitted:
        if isinstance(step, Trim | Crop | Drop):
            before = step.features_in_.wavelengths
            nearest = np.abs(before - bands[:, None]).argmin(axis=1)
            kept &= np.isin(before, step.features_out_.wavelengths)[nearest]
    return np.flatnonzero(kept if kept.any() else ~kept)


def _median(samples: Samples, name: str) -> float | None:
    """Of one of the columns in which `extract` gives the size of each sample."""
    fields = samples.spectra.fields
    if "pixels" not in fields or name not in fields:
        return None
    sizes = fields[name]
    return float(sizes.median()) if sizes.dtype.kind in "if" and sizes.notna().any() else None


def as_model(
    estimator: Any,
    wavelengths: Sequence[float] | Floats | None = None,
    *,
    target: str = "predicted",
    unit: str = "",
) -> Model:
    """A scikit-learn regressor or pipeline that you have fitted on reflectance, ready to map.

    It has no scores or limits; for those, give the estimator to `train`.

    Args:
        wavelengths: The nanometres of its columns, if it was not fitted on a spectra table's bands.
    """
    check_is_fitted(estimator)
    if wavelengths is None:
        wavelengths = Features.of(tuple(getattr(estimator, "feature_names_in_", ["?"]))).wavelengths
    centres = np.array(wavelengths, float)
    if not (np.diff(centres, prepend=0) > 0).all() or len(centres) != getattr(
        estimator, "n_features_in_", len(centres)
    ):
        raise WavelengthError(
            "Give the ascending wavelengths of the columns that the estimator was fitted on."
        )
    steps = tuple(lower(estimator, len(centres)))
    count = widths(steps, len(centres))[-1]
    outputs = tuple(
        Output(target if count == 1 else f"{target}_{i + 1}", unit) for i in range(count)
    )
    last = getattr(steps_of(estimator)[-1], "predictors_", None)
    return Model(
        Plan((Input(DATES[0], centres),), steps, outputs),
        " ".join(str(estimator).split()),
        0,
        centres if last is None else _selected(last, centres),
    )
