"""A library's regressor, scaled and tuned inside the training rows."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, fields
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ParameterGrid

from uavhsi.arrays import Floats
from uavhsi.engine.affine import Affine
from uavhsi.engine.operation import Operation
from uavhsi.errors import RecipeError, UavhsiError, notice, suggestion
from uavhsi.estimators.regressors.lowering import lower
from uavhsi.estimators.regressors.regressor import Regressor, standardising
from uavhsi.estimators.step import Rows, estimator
from uavhsi.parallel import in_parallel

Settings = dict[str, Any]
MAX_CANDIDATES = 10_000


class Span(NamedTuple):
    """A range for the Bayesian search. It is of whole numbers if its ends are."""

    low: float
    high: float
    log: bool = False


class Space(NamedTuple):
    #: What is used unless it is given or searched.
    fixed: Settings
    grid: dict[str, Sequence[Any]]
    bayes: dict[str, Span]
    #: The grid of the wheat regression study, where it had one.
    wheat: dict[str, Sequence[Any]] | None = None


class Fold(NamedTuple):
    x: Floats
    y: Floats
    test_x: Floats
    test_y: Floats


@estimator
class Tuned(Regressor):
    """A parameter given is fixed, and a list is searched. The usual ones left out are tuned.

    ``estimator_`` is the library's own fitted object, and ``trials_`` lists every candidate.

    Args:
        search: ``grid`` (quick), ``bayes`` (optuna, for so many `trials`), ``wheat`` (the wheat
            regression study's grid), or ``none``.
        params: Any further parameters of the library's estimator.
    """

    _: KW_ONLY
    search: str = "grid"
    trials: int = 50
    folds: int = 5
    random_state: int | None = 0
    params: Settings | None = None

    scales_x: ClassVar[bool] = True
    scales_y: ClassVar[bool] = False

    def _make(self, **settings: Any) -> Any:
        raise NotImplementedError

    def _space(self, samples: int, features: int, spread: float) -> Space:
        """`samples` is the size of the smallest training fold, and `spread` the target's SD."""
        raise NotImplementedError

    def _cheaper(self, settings: Settings) -> Settings:
        """Settings that rank the candidates alike in less time."""
        return settings

    def library_parameters(self) -> list[str]:
        return list(self._make().get_params())

    def _given(self) -> Settings:
        own = {f.name: getattr(self, f.name) for f in fields(self) if not f.kw_only}
        for name in self.params or ():
            if name not in (known := self.library_parameters()):
                raise RecipeError(
                    f"{type(self).__name__} has no parameter '{name}'. "
                    f"{suggestion(name, [*own, *known])}"
                )
        return {name: value for name, value in own.items() if value is not None} | (
            self.params or {}
        )

    def _head(self, rows: Rows) -> Sequence[Operation]:
        given, search = (
            self._given(),
            self.search and self.choice("search", "grid", "bayes", "wheat", "none"),
        )
        splits = rows.folds(self.whole("folds", 2), self.random_state)
        space = self._space(
            min(len(train) for train, _ in splits), len(rows.features), float(rows.y.std()) or 1.0
        )
        listed = {name: value for name, value in given.items() if isinstance(value, list)}
        usual: Settings = {
            "grid": space.grid,
            "bayes": space.bayes,
            "wheat": space.wheat or space.grid,
        }.get(search, {})  # type: ignore[assignment]
        searched = {name: values for name, values in usual.items() if name not in given} | listed
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if searched:
                folds = [self._fold(rows, *split) for split in splits]
                self.tuned_ = self._search(searched, space.fixed | given, folds, search == "bayes")
            x, y, before, after = self._scaled(rows)
            self.estimator_ = self._fitted(space.fixed | given | self.tuned_, x, y)
        return [*before, *lower(self.estimator_, x.shape[1]), *after]

    def _scaled(self, rows: Rows) -> tuple[Floats, Floats, list[Affine], list[Affine]]:
        x, y, before, after = rows.x, rows.y, [], []
        if self.scales_x:
            x, scaling = standardising(x)
            before = [scaling]
        if self.scales_y:
            mean, spread = y.mean(), y.std() or 1.0
            y, after = (y - mean) / spread, [Affine.of([[spread]], mean)]
        return np.ascontiguousarray(x), y, before, after

    def _fold(self, rows: Rows, train: Any, test: Any) -> Fold:
        x, y, before, after = self._scaled(rows.take(train))
        test_x = before[0](rows.x[test].T).T if before else rows.x[test]
        return Fold(
            x,
            y,
            np.ascontiguousarray(test_x),
            (rows.y[test] - after[0].bias) / after[0].weights if after else rows.y[test],
        )

    def _fitted(self, settings: Settings, x: Floats, y: Floats) -> Any:
        try:
            return self._make(**settings).fit(x, y)
        except UavhsiError:
            raise
        except Exception as error:  # each library has its own class for a bad parameter
            raise RecipeError(
                f"{type(self).__name__} cannot be fitted: {str(error).splitlines()[0]}"
            ) from error

    def _squares(self, candidates: list[Settings], fold: Fold) -> Floats:
        models = (self._fitted(self._cheaper(settings), fold.x, fold.y) for settings in candidates)
        return np.array(
            [np.sum((model.predict(fold.test_x) - fold.test_y) ** 2) for model in models]
        )

    def _search(
        self, searched: Settings, base: Settings, folds: list[Fold], bayes: bool
    ) -> Settings:
        self.trials_: list[Settings] = []

        def errors(candidates: list[Settings]) -> Floats:
            whole = [base | candidate for candidate in candidates]
            squares = in_parallel(partial(self._squares, whole), folds, "Tuning")
            found = np.sqrt(sum(squares) / sum(len(fold.test_y) for fold in folds))
            self.trials_ += [
                candidate | {"rmsecv": float(error)} for candidate, error in zip(candidates, found)
            ]
            return found

        if bayes:
            _bayesian(searched, errors, self.whole("trials", 1, MAX_CANDIDATES), self.random_state)
        elif np.prod(
            [float(len(values)) for values in searched.values()]
        ) > MAX_CANDIDATES or not all(map(len, searched.values())):
            raise RecipeError(
                f"A search needs 1 to {MAX_CANDIDATES:,} candidates. For more, use search='bayes'."
            )
        else:
            errors(list(ParameterGrid({name: list(values) for name, values in searched.items()})))
        best = min(self.trials_, key=lambda trial: np.nan_to_num(trial["rmsecv"], nan=np.inf))
        for name, values in searched.items():
            if not bayes and len(values) > 10 and name == "C" and best[name] == max(values):
                notice(
                    "The best C is the largest that was tried, so a larger one may be better still."
                )
        return {name: best[name] for name in searched}


def _bayesian(
    searched: Settings, errors: Callable[[list[Settings]], Floats], trials: int, seed: int | None
) -> None:
    import optuna

    def suggest(trial: Any, name: str, span: Any) -> Any:
        if not isinstance(span, Span):
            return span[trial.suggest_categorical(name, range(len(span)))]
        whole = isinstance(span.low, int) and isinstance(span.high, int)
        return (trial.suggest_int if whole else trial.suggest_float)(
            name, span.low, span.high, log=span.log
        )

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    for _ in range(trials):
        trial = study.ask()
        study.tell(
            trial,
            errors([{name: suggest(trial, name, span) for name, span in searched.items()}])[0],
        )
