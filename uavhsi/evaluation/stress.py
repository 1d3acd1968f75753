"""How scores change with noise, fewer samples, fewer features or another derivative."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats
from uavhsi.engine.metrics import score
from uavhsi.errors import InputError, suggestion
from uavhsi.estimators.selectors.ranking import Correlation
from uavhsi.estimators.step import Step
from uavhsi.estimators.transforms import bands
from uavhsi.estimators.transforms import spectral as transforms
from uavhsi.evaluation.designs import Design, design
from uavhsi.evaluation.summaries import Trials, split_scores
from uavhsi.evaluation.trials import Recipes, named_steps, report_failures, run_trials
from uavhsi.io.tables.reading import Table
from uavhsi.training.samples import Samples, load_samples

#: Each test, with the name and the usual values of what it varies.
TESTS: dict[str, tuple[str, Sequence[float]]] = {
    "noise": ("snr_db", (5, 10, 15, 20, 30, 50)),
    "fraction": ("training_fraction", (1 / 3, 1 / 2, 2 / 3)),
    "samples": ("share_of_samples", tuple(n / 10 for n in range(1, 11))),
    "features": ("top_features", (5, 10, 15, 20, 30, 40, 54)),
    "order": ("derivative_order", tuple(n / 5 for n in range(11))),
}
#: The scores under noise are the mean of so many draws of it.
_DRAWS = 10
_FEWEST_ROWS = 4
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
    """Score recipes under conditions that get harder, to see which of them hold up.

    Parameters
    ----------
    table, target, recipes
        As in `compare`.
    test : {"noise", "fraction", "samples", "features", "order"}
        ``noise`` adds noise to the test rows' features, by signal-to-noise ratio in decibels.
        ``fraction`` trains on a share of all rows. ``samples`` keeps a share of each split's
        training rows, spread over the target's range. ``features`` keeps so many of the
        best-correlated features. ``order`` sets the order of the derivative.
    levels : list of float, optional
        The values to try, in place of the test's usual ones.
    group, validation, seed
        As in `compare`.
    stage : str, optional
        A column of growth stages, within each of which ``fraction`` draws its rows.

    Returns
    -------
    pandas.DataFrame
        The scores of each recipe at each level, and their gaps to its scores on the training rows.

    Examples
    --------
    >>> table = uavhsi.extract("sample_cubes/flight.hdr", "sample_cubes/samples.csv")
    >>> found = uavhsi.stress_test(table, "SPAD", "plsr", "noise", levels=[10, 50])
    >>> found["rmse"].is_monotonic_decreasing
    True
    """
    if test not in TESTS:
        raise InputError(f"There is no stress test '{test}'. {suggestion(test, TESTS)}")
    label, usual = TESTS[test]
    levels = list(usual if levels is None else levels)
    if test in ("fraction", "samples") and not all(0 < level <= 1 for level in levels):
        raise InputError(f"The levels of the {test} test are shares between 0 and 1.")
    steps = named_steps(recipes, seed)
    samples = load_samples(table, target, group)
    plan = design(validation, samples, seed)
    if test == "noise":
        runs = _noise_runs(samples, steps, plan, levels, seed)
    elif test in ("fraction", "samples"):
        if test == "fraction":
            plans = [_fraction_design(samples, stage, level, seed) for level in levels]
        else:
            plans = [_thinned(plan, samples, level, seed) for level in levels]
        runs = [(level, _run(samples, steps, own), own) for level, own in zip(levels, plans)]
    else:
        vary = _with_top_features if test == "features" else _with_order
        runs = []
        for level in levels:
            varied = {name: vary(recipe, level) for name, recipe in steps.items()}
            runs.append((level, _run(samples, varied, plan), plan))
    rows = [
        row | {label: level} for level, trials, own in runs for row in _scored(trials, own, samples)
    ]
    return pd.DataFrame(rows).groupby(["recipe", label], sort=False, as_index=False).mean()


def _run(
    samples: Samples, steps: dict[str, list[Any]], plan: Design, *tester: Callable[..., Floats]
) -> Trials:
    trials, failures = run_trials(samples.rows, steps, list(plan.splits.values()), *tester)
    report_failures(trials, failures)
    return trials


def _scored(trials: Trials, plan: Design, samples: Samples) -> list[dict[str, Any]]:
    observed = np.concatenate([samples.rows.y[test] for _, test in plan.splits.values()])
    rows = []
    for name, splits in split_scores(trials, plan, samples).groupby("recipe", sort=False):
        row = splits.drop(columns=["recipe", "split", "fit_seconds"]).mean().to_dict()
        if not plan.repeated:
            row |= score(observed, np.concatenate([trial.tested for trial in trials[name]]))
        gaps = {f"{key}_gap": abs(row[key] - row[f"train_{key}"]) for key in ("r2", "rmse", "mae")}
        rows.append({"recipe": name, **row, **gaps})
    return rows


def _noise_runs(
    samples: Samples, steps: dict[str, list[Any]], plan: Design, levels: list[float], seed: int
) -> list[tuple[float, Trials, Design]]:
    """Each model is fitted once, and tested on every draw of noise at every level."""
    noisy = _run(samples, steps, plan, partial(_with_noise, levels, seed))
    runs = []
    for at, draw in np.ndindex(len(levels), _DRAWS):
        trials = {
            name: [trial._replace(tested=trial.tested[at, draw]) for trial in found]
            for name, found in noisy.items()
        }
        runs.append((levels[at], trials, plan))
    return runs


def _with_noise(levels: list[float], seed: int, model: Step, x: Floats) -> Floats:
    """(levels, draws, rows). A feature's noise has its mean square over 10^(SNR/10) as variance."""
    signal = np.sqrt(np.mean(np.nan_to_num(x) ** 2, axis=0))
    noise = signal * np.random.default_rng(seed).standard_normal((_DRAWS, *x.shape))
    found = [model.apply(np.vstack(x + noise / 10 ** (level / 20))) for level in levels]
    return np.reshape(found, (len(levels), _DRAWS, len(x)))


def _with_top_features(steps: list[Any], count: float) -> list[Any]:
    *before, model = steps
    if before and isinstance(before[-1], Correlation):
        before.pop()
    return [*before, Correlation(top=int(count)), model]


def _with_order(steps: list[Any], order: float) -> list[Any]:
    """In place of the recipe's own derivative, or else after its smoothing."""
    derivative = transforms.FractionalDerivative(order)
    for at, step in enumerate(steps):
        if isinstance(step, _DERIVATIVES):
            return [*steps[:at], derivative, *steps[at + 1 :]]
    at = next(at for at, step in enumerate(steps) if not isinstance(step, _PREPARING))
    return [*steps[:at], derivative, *steps[at:]]


def _fraction_design(samples: Samples, stage: str | None, share: float, seed: int) -> Design:
    text = f"stratified({stage},10,{1 - share})" if stage else f"repeated(10,{1 - share})"
    return design(text, samples, seed)


def _thinned(plan: Design, samples: Samples, share: float, seed: int) -> Design:
    """Each split keeps one random row from each of so many equal parts, in order of the target."""
    random = np.random.default_rng(seed)
    splits = {}
    for name, (train, test) in plan.splits.items():
        ordered = train[np.argsort(samples.rows.y[train], kind="stable")]
        count = min(len(train), max(_FEWEST_ROWS, round(share * len(train))))
        kept = np.sort([random.choice(part) for part in np.array_split(ordered, count)])
        splits[name] = kept, test
    return plan._replace(splits=splits)
