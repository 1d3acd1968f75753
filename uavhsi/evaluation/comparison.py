"""Which recipe predicts best, and whether the difference can be believed."""

import html
from dataclasses import dataclass, fields
from itertools import combinations
from typing import Any, Literal

import numpy as np
import pandas as pd

from uavhsi.errors import InputError, listing, notice
from uavhsi.evaluation import uncertainty
from uavhsi.evaluation.designs import Design, design
from uavhsi.evaluation.trials import Recipes, Trial, named_steps, run_trials
from uavhsi.io.tables.reading import Table
from uavhsi.training.metrics import score
from uavhsi.training.samples import Samples, load_samples
from uavhsi.wavelengths import segments

BASELINE = "stage mean"
#: With more recipes than this, each is tested only against the best.
_ALL_PAIRS = 20
_PLAIN = {"index": False, "float_format": "{:.4g}".format, "na_rep": ""}


@dataclass(frozen=True, repr=False)
class Comparison:
    target: str
    unit: str
    validation: str
    #: What can be concluded, in words.
    verdict: str
    #: One row for each recipe, the best first. One that failed has only its ``error``.
    scores: pd.DataFrame
    #: The scores of each recipe on each split, and in each stage.
    splits: pd.DataFrame
    stages: pd.DataFrame
    #: Every test prediction. ``row`` counts the table's data rows from 1.
    predictions: pd.DataFrame
    #: Paired tests. ``p`` is the one that suits the design.
    tests: pd.DataFrame
    #: How often each band reached the model, and the runs of bands that did in half the splits.
    bands: pd.DataFrame
    regions: pd.DataFrame

    @property
    def best(self) -> str:
        return next(name for name in self.scores["recipe"] if name != BASELINE)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            name: table
            for name, table in found.items()
            if isinstance(table, pd.DataFrame) and len(table)
        }

    @property
    def summary(self) -> pd.DataFrame:
        shown = [
            "recipe",
            "r2",
            "r2_low",
            "r2_high",
            "rmse",
            "rpd",
            "within_stage_r2",
            "r2_gap",
            "features",
        ]
        return self.scores[[name for name in shown if name in self.scores]].dropna(subset="rmse")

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

    Args:
        recipes: Recipes, grids such as ``{snv,fd}+{plsr,svr}``, or names with their recipes.
        group: As in `train`.
        validation: ``kfold``, ``loo``, ``split``, ``repeated``, ``stratified(COLUMN)``, ``sorted``,
            ``blocks`` or ``transfer(COLUMN)``, with their settings in the brackets.
        stage: A column of growth stages, for scores within them and the stage-mean baseline.
        interval: For repeated splits: ``corrected`` allows for their overlap (Nadeau–Bengio).
    """
    if interval not in ("corrected", "plain"):
        raise InputError(f"The interval must be corrected or plain, not '{interval}'.")
    steps, samples = named_steps(recipes, seed), load_samples(table, target, group)
    plan, stages = (
        design(validation, samples, seed),
        None if stage is None else samples.labels(stage).to_numpy(),
    )
    trials, failures = run_trials(samples.rows, steps, list(plan.splits.values()))
    for name, why in failures.items():
        notice(f"{name} failed: {why}")
    bands = _frequencies(trials, samples)
    if stages is not None:
        trials[BASELINE] = [_stage_means(samples, stages, *split) for split in plan.splits.values()]
    predictions = _predictions(trials, plan, samples, stages)
    splits = split_scores(trials, plan, samples)
    overlap = np.mean([len(test) / len(train) for train, test in plan.splits.values()]) * (
        interval == "corrected"
    )
    rows = [
        _summarised(
            name,
            predictions[predictions["recipe"] == name].dropna(),
            splits[splits["recipe"] == name],
            plan,
            overlap,
            seed,
        )
        for name in trials
    ]
    scores = pd.DataFrame(rows).sort_values("rmse", kind="stable", ignore_index=True)
    tests = _tests(list(scores["recipe"]), predictions, splits, plan, overlap)
    verdict = _verdict(scores, tests, plan, failures)
    if failures:
        scores = pd.concat(
            [scores, pd.DataFrame({"recipe": list(failures), "error": list(failures.values())})],
            ignore_index=True,
        )
    by_stage = (
        []
        if stages is None
        else [
            {
                "recipe": name,
                "stage": value,
                "samples": part["row"].nunique(),
                **score(part["observed"], part["predicted"]),
            }
            for (name, value), part in predictions.dropna().groupby(["recipe", "stage"], sort=False)
        ]
    )
    return Comparison(
        samples.target,
        unit,
        plan.description,
        verdict,
        scores,
        splits,
        pd.DataFrame(by_stage),
        predictions,
        tests,
        bands,
        _regions(bands, samples),
    )


def _stage_means(samples: Samples, stages: Any, train: Any, test: Any) -> Trial:
    y = pd.Series(samples.rows.y)
    means = (
        pd.Series(stages)
        .map(y[train].groupby(stages[train]).mean())
        .fillna(y[train].mean())
        .to_numpy(float)
    )
    return Trial(means[test], means[train], 0.0, 0, np.empty(0))


def _predictions(
    trials: dict[str, list[Trial]], plan: Design, samples: Samples, stages: Any
) -> pd.DataFrame:
    tested = np.concatenate([test for _, test in plan.splits.values()])
    shared = {
        "split": np.repeat(list(plan.splits), [len(test) for _, test in plan.splits.values()]),
        "row": samples.positions[tested] + 1,
        "group": samples.rows.groups[tested] + 1,
    }
    shared |= ({} if stages is None else {"stage": stages[tested]}) | {
        "observed": samples.rows.y[tested]
    }
    return pd.concat(
        [
            pd.DataFrame(
                {
                    "recipe": name,
                    **shared,
                    "predicted": np.concatenate([trial.tested for trial in found]),
                }
            )
            for name, found in trials.items()
        ],
        ignore_index=True,
    )


def split_scores(trials: dict[str, list[Trial]], plan: Design, samples: Samples) -> pd.DataFrame:
    rows, y = [], samples.rows.y
    for name, found in trials.items():
        for (label, (train, test)), trial in zip(plan.splits.items(), found):
            trained = {
                f"train_{key}": value
                for key, value in score(y[train], trial.trained).items()
                if key in ("r2", "rmse", "mae")
            }
            rows.append(
                {
                    "recipe": name,
                    "split": label,
                    "train_rows": len(train),
                    "test_rows": len(test),
                    **score(y[test], trial.tested),
                    **trained,
                    "features": trial.features,
                    "fit_seconds": trial.seconds,
                }
            )
    return pd.DataFrame(rows)


def _summarised(
    name: str, tested: pd.DataFrame, splits: pd.DataFrame, plan: Design, overlap: float, seed: int
) -> dict[str, Any]:
    y, predicted = tested["observed"].to_numpy(), tested["predicted"].to_numpy()
    found = score(y, predicted)
    if plan.repeated:
        found = {key: splits[key].mean() for key in found}
        for key in ("r2", "rmse"):
            found[f"{key}_low"], found[f"{key}_high"] = uncertainty.mean_interval(
                splits[key].to_numpy(), overlap
            )
            found[f"{key}_sd"] = splits[key].std()
    else:
        found |= uncertainty.bootstrap(y, predicted, tested["group"].to_numpy(), seed)
    if "stage" in tested:
        within = ((y - tested.groupby("stage")["observed"].transform("mean")) ** 2).sum()
        found["within_stage_r2"] = 1 - ((y - predicted) ** 2).sum() / within if within else np.nan
    found |= splits[["train_r2", "train_rmse", "features", "fit_seconds"]].mean().to_dict()
    gaps = {
        "r2_gap": found["train_r2"] - found["r2"],
        "rmse_gap": found["rmse"] - found["train_rmse"],
    }
    return {"recipe": name, **found, **gaps, "undefined": splits["test_rows"].sum() - len(y)}


def _tests(
    names: list[str], predictions: pd.DataFrame, splits: pd.DataFrame, plan: Design, overlap: float
) -> pd.DataFrame:
    """Repeated splits are compared split by split. Other designs are compared group by group."""
    errors = predictions.assign(error=(predictions["predicted"] - predictions["observed"]).abs())
    paired = (
        splits.pivot(index="split", columns="recipe", values="r2")
        if plan.repeated
        else errors.groupby(["group", "recipe"])["error"].mean().unstack()
    )
    rmse, rows = splits.pivot(index="split", columns="recipe", values="rmse"), []
    for first, second in combinations(names, 2):
        if len(names) <= _ALL_PAIRS or first == names[0]:
            plain = uncertainty.wilcoxon((paired[first] - paired[second]).to_numpy())
            p = (
                uncertainty.corrected_t_test((rmse[first] - rmse[second]).to_numpy(), overlap)
                if plan.repeated
                else plain
            )
            rows.append({"recipe": first, "against": second, "p": p, "wilcoxon_p": plain})
    return pd.DataFrame(rows, columns=["recipe", "against", "p", "wilcoxon_p"])


def _verdict(
    scores: pd.DataFrame, tests: pd.DataFrame, plan: Design, failures: dict[str, str]
) -> str:
    best = scores.iloc[0]
    said = [
        f"Validation: {plan.description}.",
        f"{best.recipe} has {'the lowest' if len(scores) > 1 else 'an'} RMSE, "
        f"{best.rmse:.4g}, with R² {best.r2:.2f} (95%: {best.r2_low:.2f} to "
        f"{best.r2_high:.2f}).",
    ]
    if not best.r2 > 0:
        said.append("That is no better than the mean of the test samples.")
    rivals = tests[tests["recipe"] == best.recipe]
    if len(alike := rivals["against"][uncertainty.holm(rivals["p"].to_numpy(float)) >= 0.05]):
        said.append(f"It cannot be told apart from {listing(alike)}.")
    elif len(rivals):
        said.append("It is better than each of the others (p < 0.05).")
    if len(scores) > 3:
        said.append(f"As the best of {len(scores)}, its score is somewhat flattering.")
    if failures:
        said.append(f"Failed: {listing(failures)}.")
    return " ".join(said)


def _frequencies(trials: dict[str, list[Trial]], samples: Samples) -> pd.DataFrame:
    """For the recipes whose bands differ from split to split, or are few."""
    centres, tables = samples.rows.features.wavelengths, []
    middles = (centres[1:] + centres[:-1]) / 2
    for name, found in trials.items():
        share = sum(
            np.bincount(
                np.unique(np.searchsorted(middles, trial.wavelengths)), minlength=len(centres)
            )
            for trial in found
        ) / len(found)
        if np.any(share % 1) or np.mean(share) < 0.25:
            tables.append(pd.DataFrame({"recipe": name, "wavelength": centres, "share": share}))
    return (
        pd.concat(tables, ignore_index=True)
        if tables
        else pd.DataFrame(columns=["recipe", "wavelength", "share"])
    )


def _regions(bands: pd.DataFrame, samples: Samples) -> pd.DataFrame:
    starts, rows = [run.start for run in segments(samples.rows.features.wavelengths)], []
    for name, own in bands.groupby("recipe", sort=False):
        often = np.flatnonzero(own["share"] >= 0.5)
        for run in (
            np.split(often, np.flatnonzero((np.diff(often) > 1) | np.isin(often[1:], starts)) + 1)
            if len(often)
            else ()
        ):
            part = own.iloc[run]
            rows.append(
                {
                    "recipe": name,
                    "from_nm": part["wavelength"].min(),
                    "to_nm": part["wavelength"].max(),
                    "bands": len(run),
                    "share": part["share"].mean(),
                }
            )
    return pd.DataFrame(rows)
