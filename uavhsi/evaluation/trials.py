"""Many recipes on the same splits. Steps that recipes begin with alike are fitted once."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import joblib
import numpy as np

from uavhsi.arrays import Floats
from uavhsi.errors import InputError, UavhsiError
from uavhsi.estimators.folds import Split
from uavhsi.estimators.step import Rows, Step
from uavhsi.parallel import in_parallel
from uavhsi.training.fitting import model_steps
from uavhsi.training.pipelines import fresh, quiet_fitting
from uavhsi.training.recipes import expand_grid

#: Recipes or grids; or names, each with a recipe or a scikit-learn regressor.
Recipes = str | Sequence[Any] | Mapping[str, Any]
#: From a fitted model and the test rows' features, to predictions along the last axis.
Tester = Callable[[Step, Floats], Floats]


class Trial(NamedTuple):
    """One recipe on one split."""

    tested: Floats
    trained: Floats
    seconds: float
    #: The number of features that reach the model, and the wavelengths behind them.
    features: int
    wavelengths: Floats


def named_steps(recipes: Recipes, seed: int) -> dict[str, list[Any]]:
    if isinstance(recipes, Mapping):
        return {name: model_steps(recipe, seed)[1] for name, recipe in recipes.items()}
    listed = [recipes] if isinstance(recipes, str) else recipes
    if not listed:
        raise InputError("No recipe was given.")
    return dict(
        model_steps(one, seed)
        for recipe in listed
        for one in (expand_grid(recipe) if isinstance(recipe, str) else [recipe])
    )


def _plainly(model: Step, x: Floats) -> Floats:
    return model.apply(x)[:, 0]


def run_trials(
    rows: Rows, recipes: dict[str, list[Any]], splits: Sequence[Split], tester: Tester = _plainly
) -> tuple[dict[str, list[Trial]], dict[str, str]]:
    """Each recipe's trials in the order of the splits; and why the other recipes failed."""
    families: dict[str, dict[str, list[tuple[str, Any]]]] = {}
    for name, steps in recipes.items():
        keyed = [(joblib.hash(step), step) for step in steps]
        families.setdefault(keyed[0][0], {})[name] = keyed
    pieces = [(family, split) for split in splits for family in families.values()]
    trials, failures = {name: list[Trial]() for name in recipes}, dict[str, str]()
    with quiet_fitting():
        for found in in_parallel(partial(_family, rows, tester), pieces, "Comparing"):
            for name, outcome in found.items():
                failures.setdefault(name, outcome) if isinstance(outcome, str) else trials[
                    name
                ].append(outcome)
    if len(failures) == len(recipes):
        raise InputError(
            "Every recipe failed. "
            + " ".join(f"{name}: {why}" for name, why in list(failures.items())[:3])
        )
    return {name: found for name, found in trials.items() if name not in failures}, failures


def _family(
    rows: Rows, tester: Tester, piece: tuple[dict[str, list[tuple[str, Any]]], Split]
) -> dict[str, Trial | str]:
    family, (train, test) = piece
    return _descend(family, rows.take(train), rows.x[test], 0.0, tester)


def _descend(
    family: dict[str, list[tuple[str, Any]]],
    rows: Rows,
    test: Floats,
    seconds: float,
    tester: Tester,
) -> dict[str, Trial | str]:
    outcomes: dict[str, Trial | str] = {}
    for key, step in dict(steps[0] for steps in family.values()).items():
        rest = {name: steps[1:] for name, steps in family.items() if steps[0][0] == key}
        try:
            started = time.perf_counter()
            fitted = fresh(step).fit_rows(rows)
            spent = seconds + time.perf_counter() - started
            if any(rest.values()):
                outcomes |= _descend(rest, rows.through(fitted), fitted.apply(test), spent, tester)
                continue
            tested, used = tester(fitted, test), fitted.predictors_
            if np.isfinite(tested).mean() < 0.5 and len(test) > 3:
                raise InputError("It is undefined for most test rows.")
            outcomes |= dict.fromkeys(
                rest, Trial(tested, _plainly(fitted, rows.x), spent, len(used), used.sources())
            )
        except Exception as error:  # whatever one recipe does, the others go on
            outcomes |= dict.fromkeys(
                rest,
                str(error)
                if isinstance(error, UavhsiError)
                else f"{type(error).__name__}: {error}",
            )
    return outcomes
