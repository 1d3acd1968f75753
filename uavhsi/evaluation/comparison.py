"""Which recipe predicts best, and whether the difference can be believed."""

import html
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
import pandas as pd

from uavhsi.arrays import Array
from uavhsi.errors import InputError, listing
from uavhsi.estimators.folds import Split
from uavhsi.evaluation import summaries, uncertainty
from uavhsi.evaluation.designs import Design, design, folds_design
from uavhsi.evaluation.summaries import Trials
from uavhsi.evaluation.trials import Recipes, Trial, named_steps, report_failures, run_trials
from uavhsi.io.tables.reading import Table
from uavhsi.training.fitting import Training, predictions
from uavhsi.training.samples import Samples, load_samples

BASELINE = "stage mean"
_SIGNIFICANT = 0.05
#: The best of more recipes than this owes some of its score to luck.
_FEW_RECIPES = 3
_SUMMARY = "recipe r2 r2_low r2_high rmse rpd within_stage_r2 r2_gap features".split()
_PLAIN = {"index": False, "float_format": "{:.4g}".format, "na_rep": ""}


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found.

    Attributes
    ----------
    target, unit : str
        The trait, and its unit.
    validation : str
        How the samples were split, in words.
    verdict : str
        What can be concluded, in words.
    scores : pandas.DataFrame
        One row for each recipe, the best first. One that failed has only its ``error``.
    splits, stages : pandas.DataFrame
        The scores of each recipe on each split, and in each stage or date.
    predictions : pandas.DataFrame
        Every test prediction, with the sample's ``id``. ``row`` counts the table's rows from 1.
    tests : pandas.DataFrame
        Paired tests between recipes. ``p`` is from the test that suits the design.
    bands, regions : pandas.DataFrame
        How often each band reached the model, and the runs of bands that did in half the splits.
    design : str
        The ``validation`` argument, as it was given.

    Examples
    --------
    >>> table = uavhsi.extract("sample_cubes/flight.hdr", "sample_cubes/samples.csv")
    >>> uavhsi.compare(table, "SPAD", ["plsr", "bands(900)+mlr"]).best
    'plsr'
    """

    target: str
    unit: str
    validation: str
    verdict: str
    scores: pd.DataFrame
    splits: pd.DataFrame
    stages: pd.DataFrame
    predictions: pd.DataFrame
    tests: pd.DataFrame
    bands: pd.DataFrame
    regions: pd.DataFrame
    design: str = "kfold"

    @property
    def best(self) -> str:
        """The recipe with the lowest RMSE."""
        return next(name for name in self.scores["recipe"] if name != BASELINE)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table that has rows, by its name."""
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            name: table
            for name, table in found.items()
            if isinstance(table, pd.DataFrame) and len(table)
        }

    @property
    def summary(self) -> pd.DataFrame:
        """The main scores of the recipes that did not fail."""
        return self.scores[[name for name in _SUMMARY if name in self.scores]].dropna(subset="rmse")

    def __repr__(self) -> str:
        return f"{self.summary.to_string(**_PLAIN)}\n\n{self.verdict}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self.verdict)}</p>{self.summary.to_html(**_PLAIN)}"


def compare(
    table: Table,
    target: str,
    recipes: Recipes = ("plsr", "auto"),
    *,
    group: str | None = None,
    validation: str = "kfold",
    stage: str | None = None,
    interval: Literal["corrected", "plain"] = "corrected",
    seed: int = 0,
    unit: str = "",
) -> Comparison:
    """Score recipes on the same splits, fitting each whole recipe afresh in every split.

    Parameters
    ----------
    table : path or pandas.DataFrame
        A spectra table, with a row for each sample and a column for each band.
    target : str
        The column to predict.
    recipes : str, list or dict
        Recipes, grids such as ``{snv,fd}+{plsr,svr}``, scikit-learn regressors, or a dict that
        gives each of them a name.
    group : str, optional
        The column, such as the plot, whose rows no split may divide. By default the groups are
        found as in `train`.
    validation : str
        ``kfold``, ``loo``, ``split``, ``repeated``, ``stratified(COLUMN)``, ``sorted``, ``blocks``
        or ``transfer(COLUMN)``, with any settings in the brackets.
    stage : str, optional
        A column of growth stages. Recipes are then also scored within the stages, and beside the
        mean of each stage. By default the table's dates serve, if it has several. ``none`` gives
        only the pooled scores.
    interval : {"corrected", "plain"}
        For repeated splits, whether intervals allow for their overlap (Nadeau and Bengio).
    seed : int
        Decides the splits, and whatever is random in the recipes.
    unit : str
        The target's unit, for figures.

    Returns
    -------
    Comparison
        The scores, the held-out predictions, tests between the recipes, and a verdict.

    Examples
    --------
    >>> table = uavhsi.extract("sample_cubes/flight.hdr", "sample_cubes/samples.csv")
    >>> found = uavhsi.compare(table, "SPAD", "{snv,fd}+plsr")
    >>> sorted(found.scores["recipe"])
    ['fd+plsr', 'snv+plsr']
    """
    if interval not in ("corrected", "plain"):
        raise InputError(f"The interval must be corrected or plain, not '{interval}'.")
    steps = named_steps(recipes, seed)
    samples = load_samples(table, target, group)
    plan = design(validation, samples, seed)
    stages = _stages(samples, stage)
    trials, failures = run_trials(samples.rows, steps, list(plan.splits.values()))
    return _comparison(trials, failures, plan, samples, stages, seed, unit, interval == "corrected")


def compare_training(
    training: Training, recipes: Recipes = ("plsr",), *, stage: str | None = None
) -> Comparison:
    """A trained model's own cross-validation, beside other recipes on the same folds."""
    model = training.model
    samples = training.samples
    trials: Trials = {model.recipe: []}
    for fitted, (train, test) in zip(training.fold_steps, training.splits):
        used: Any = getattr(fitted[-1], "predictors_", fitted[-1].features_in_)
        trained = predictions(fitted, samples.rows.x[train])
        trial = Trial(training.held_out[test], trained, np.nan, len(used), used.sources())
        trials[model.recipe].append(trial)
    others = named_steps(recipes, model.seed)
    others.pop(model.recipe, None)
    rivals, failures = run_trials(samples.rows, others, training.splits)
    plan = folds_design(training.splits, model.validation)
    stages = _stages(samples, stage)
    return _comparison(trials | rivals, failures, plan, samples, stages, model.seed, model.unit)


def _stages(samples: Samples, column: str | None) -> Array | None:
    """Each sample's stage: from a column, or else its date, where there are several."""
    if column is None:
        names = np.array([season.name or "undated" for season in samples.seasons.known])
        dates = names[samples.seasons.codes]
        return dates if len(set(dates)) > 1 else None
    if column.strip().lower() == "none" and column not in samples.spectra.fields:
        return None
    return samples.labels(column).to_numpy()


def _comparison(
    trials: Trials,
    failures: dict[str, str],
    plan: Design,
    samples: Samples,
    stages: Array | None,
    seed: int,
    unit: str,
    corrected: bool = True,
) -> Comparison:
    report_failures(trials, failures)
    bands = summaries.band_frequencies(trials, samples)
    if stages is not None:
        baseline = [_stage_means(samples, stages, split) for split in plan.splits.values()]
        trials = trials | {BASELINE: baseline}
    held_out = summaries.held_out_predictions(trials, plan, samples, stages)
    splits = summaries.split_scores(trials, plan, samples)
    overlap = plan.overlap if corrected else 0.0
    scores = summaries.recipe_scores(held_out, splits, plan, overlap, seed)
    tests = summaries.paired_tests(list(scores["recipe"]), held_out, splits, plan, overlap)
    verdict = _verdict(scores, tests, plan, failures)
    if failures:
        failed = pd.DataFrame({"recipe": list(failures), "error": list(failures.values())})
        scores = pd.concat([scores, failed], ignore_index=True)
    return Comparison(
        target=samples.target,
        unit=unit,
        validation=plan.description,
        verdict=verdict,
        scores=scores,
        splits=splits,
        stages=summaries.stage_scores(held_out),
        predictions=held_out,
        tests=tests,
        bands=bands,
        regions=summaries.band_regions(bands, samples),
        design=plan.text,
    )


def _stage_means(samples: Samples, stages: Array, split: Split) -> Trial:
    """The baseline that knows a sample's stage, but not its spectrum."""
    train, test = split
    known = pd.Series(samples.rows.y[train])
    means = pd.Series(stages).map(known.groupby(stages[train]).mean())
    predicted = means.fillna(known.mean()).to_numpy(float)
    return Trial(predicted[test], predicted[train], 0.0, 0, np.empty(0))


def _verdict(
    scores: pd.DataFrame, tests: pd.DataFrame, plan: Design, failures: dict[str, str]
) -> str:
    best = scores.iloc[0]
    rank = "the lowest" if len(scores) > 1 else "an"
    said = [
        f"Validation: {plan.description}.",
        f"{best.recipe} has {rank} RMSE, {best.rmse:.4g}, with R² {best.r2:.2f} "
        f"(95%: {best.r2_low:.2f} to {best.r2_high:.2f}).",
    ]
    if not best.r2 > 0:
        said.append("That is no better than the mean of the test samples.")
    if best.recipe == BASELINE:
        said.append("No recipe does better than knowing each sample's stage or date.")
    elif np.isfinite(best.get("within_stage_r2", np.nan)):
        said.append(f"Within a stage or date, its R² is {best.within_stage_r2:.2f}.")
    rivals = tests[tests["recipe"] == best.recipe]
    alike = rivals["against"][uncertainty.holm(rivals["p"].to_numpy(float)) >= _SIGNIFICANT]
    if len(alike):
        said.append(f"It cannot be told apart from {listing(alike)}.")
    elif len(rivals):
        said.append(f"It is better than each of the others (p < {_SIGNIFICANT}).")
    if len(scores) > _FEW_RECIPES:
        said.append(f"As the best of {len(scores)}, its score is somewhat flattering.")
    if failures:
        said.append(f"Failed: {listing(failures)}.")
    return " ".join(said)
