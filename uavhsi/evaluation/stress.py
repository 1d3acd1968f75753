"""How scores change with noise, fewer samples, fewer features or another derivative."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats, Ints
from uavhsi.errors import InputError, notice, suggestion
from uavhsi.estimators.selectors.ranking import Correlation
from uavhsi.estimators.step import Step
from uavhsi.estimators.transforms import bands
from uavhsi.estimators.transforms import spectral as transforms
from uavhsi.evaluation.comparison import split_scores
from uavhsi.evaluation.designs import Design, design
from uavhsi.evaluation.trials import Recipes, Trial, named_steps, run_trials
from uavhsi.io.tables.reading import Table
from uavhsi.training.metrics import score
from uavhsi.training.samples import Samples, load_samples

#: Each test, with the name and the usual values of what it varies.
TESTS: dict[str, tuple[str, Sequence[float]]] = {
    "noise": ("snr_db", (5, 10, 15, 20, 30, 50)),
    "fraction": ("training_fraction", (1 / 3, 1 / 2, 2 / 3)),
    "samples": ("share_of_samples", tuple(n / 10 for n in range(1, 11))),
    "features": ("top_features", (5, 10, 15, 20, 30, 40, 54)),
    "order": ("derivative_order", tuple(n / 5 for n in range(11))),
}
_DRAWS = 10
_DERIVATIVES = (
    transforms.FirstDerivative,
    transforms.SecondDerivative,
    transforms.FractionalDerivative,
)
_PREPARING = (
    bands.Trim,
    bands.Crop,
    bands.Drop,
    bands.Resample,
    transforms.SavitzkyGolay,
    transforms.Raw,
)


def stress_test(
    table: Table,
    target: str,
    recipes: Recipes,
    test: str,
    *,
    levels: Sequence[float] | None = None,
    group: str | None = None,
    validation: str = "kfold",
    stage: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The scores of each recipe at each level. The other arguments are those of `compare`.

    Args:
        test: ``noise`` adds noise to the test rows' features, by SNR in decibels. ``fraction``
            trains on a share of all rows, drawn within each `stage` if one is given. ``samples``
            keeps a share of each split's training rows, spread over the target's range.
            ``features`` keeps the best-correlated ones. ``order`` sets the derivative's order.
    """
    if test not in TESTS:
        raise InputError(f"There is no stress test '{test}'. {suggestion(test, TESTS)}")
    (label, usual), steps, samples = (
        TESTS[test],
        named_steps(recipes, seed),
        load_samples(table, target, group),
    )
    levels, plan, rows = (
        list(usual if levels is None else levels),
        design(validation, samples, seed),
        [],
    )
    if test in ("fraction", "samples") and not all(0 < level <= 1 for level in levels):
        raise InputError(f"The levels of the {test} test are shares between 0 and 1.")
    if test == "noise":
        noisy = _run(samples, steps, plan, partial(_with_noise, levels, seed))
    for at, level in enumerate(levels):
        if test == "noise":
            draws = [
                {
                    name: [t._replace(tested=t.tested[at, draw]) for t in found]
                    for name, found in noisy.items()
                }
                for draw in range(_DRAWS)
            ]
            rows += [
                row | {label: level} for trials in draws for row in _scored(trials, plan, samples)
            ]
            continue
        varied, own = {name: _varied(recipe, test, level) for name, recipe in steps.items()}, plan
        if test == "fraction":
            own = design(
                f"{f'stratified({stage},' if stage else 'repeated('}10,{1 - level})", samples, seed
            )
        elif test == "samples":
            random = np.random.default_rng(seed)
            own = plan._replace(
                splits={
                    name: (_spread(samples, train, level, random), held)
                    for name, (train, held) in plan.splits.items()
                }
            )
        rows += [row | {label: level} for row in _scored(_run(samples, varied, own), own, samples)]
    return pd.DataFrame(rows).groupby(["recipe", label], sort=False, as_index=False).mean()


def _run(
    samples: Samples, steps: dict[str, list[Any]], plan: Design, *tester: Callable[..., Floats]
) -> dict[str, list[Trial]]:
    trials, failures = run_trials(samples.rows, steps, list(plan.splits.values()), *tester)
    for name, why in failures.items():
        notice(f"{name} failed: {why}")
    return trials


def _scored(trials: dict[str, list[Trial]], plan: Design, samples: Samples) -> list[dict[str, Any]]:
    observed, rows = np.concatenate([samples.rows.y[test] for _, test in plan.splits.values()]), []
    for name, splits in split_scores(trials, plan, samples).groupby("recipe", sort=False):
        row = splits.drop(columns=["recipe", "split", "fit_seconds"]).mean().to_dict()
        if not plan.repeated:
            row |= score(observed, np.concatenate([trial.tested for trial in trials[name]]))
        rows.append(
            {
                "recipe": name,
                **row,
                **{
                    f"{key}_gap": abs(row[key] - row[f"train_{key}"])
                    for key in ("r2", "rmse", "mae")
                },
            }
        )
    return rows


def _with_noise(levels: list[float], seed: int, model: Step, x: Floats) -> Floats:
    """(levels, draws, rows). A feature's noise has its mean square over 10^(SNR/10) as variance."""
    noise = np.random.default_rng(seed).standard_normal((_DRAWS, *x.shape)) * np.sqrt(
        np.mean(np.nan_to_num(x) ** 2, axis=0)
    )
    return np.array(
        [
            model.apply((x + noise / 10 ** (level / 20)).reshape(-1, x.shape[1])).reshape(
                _DRAWS, -1
            )
            for level in levels
        ]
    )


def _varied(steps: list[Any], test: str, level: float) -> list[Any]:
    if test == "features":
        ranked = len(steps) > 1 and isinstance(steps[-2], Correlation)
        return [*steps[: -1 - ranked], Correlation(top=int(level)), steps[-1]]
    if test != "order":
        return steps
    own = [at for at, step in enumerate(steps) if isinstance(step, _DERIVATIVES)]
    at = (
        own[0]
        if own
        else next(at for at, step in enumerate(steps) if not isinstance(step, _PREPARING))
    )
    return [*steps[:at], transforms.FractionalDerivative(level), *steps[at + bool(own) :]]


def _spread(samples: Samples, train: Ints, share: float, random: np.random.Generator) -> Ints:
    """One random row from each of so many equal parts of the rows, in order of the target."""
    ordered = train[np.argsort(samples.rows.y[train], kind="stable")]
    return np.sort(
        [
            random.choice(part)
            for part in np.array_split(ordered, min(len(train), max(4, round(share * len(train)))))
        ]
    )
