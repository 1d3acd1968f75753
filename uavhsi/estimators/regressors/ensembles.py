"""Trees, forests and boosting. The Bayesian ranges are those of the wetland study."""

import inspect
from typing import Any

from uavhsi.errors import need
from uavhsi.estimators.regressors.tuning import Settings, Space, Span, Tuned
from uavhsi.estimators.step import estimator
from uavhsi.parallel import threads


class _Trees(Tuned):
    scales_x = False


def _some(features: int) -> int:
    """Features to try at each split. Neighbouring bands are so alike that a few dozen suffice."""
    return max(1, min(features // 3, round(2 * features**0.5)))


@estimator
class Tree(_Trees):
    """One decision tree."""

    max_depth: Any = None
    min_samples_leaf: Any = None

    def _make(self, **settings: Any) -> Any:
        from sklearn.tree import DecisionTreeRegressor

        return DecisionTreeRegressor(random_state=self.random_state, **settings)

    def _space(self, samples: int, features: int, spread: float) -> Space:
        return Space(
            {},
            {"max_depth": [2, 4, 8], "min_samples_leaf": [2, 8]},
            {"max_depth": Span(2, 12), "min_samples_leaf": Span(1, 10)},
        )


@estimator
class RandomForest(_Trees):
    """A random forest. A whole number for `max_features` is a count, and a fraction a share."""

    n_estimators: Any = None
    max_depth: Any = None
    max_features: Any = None
    min_samples_leaf: Any = None

    def _make(self, **settings: Any) -> Any:
        from sklearn.ensemble import RandomForestRegressor

        return RandomForestRegressor(
            **{"random_state": self.random_state, "n_jobs": threads()} | settings
        )

    def _cheaper(self, settings: Settings) -> Settings:
        return (
            settings | {"n_estimators": 30}
            if self.search == "grid" and not isinstance(self.n_estimators, list)
            else settings
        )

    def _space(self, samples: int, features: int, spread: float) -> Space:
        return Space(
            {"n_estimators": 300, "max_features": _some(features)},
            {"min_samples_leaf": [1, 5]},
            {
                "n_estimators": Span(50, 500),
                "max_depth": Span(3, 10),
                "min_samples_split": Span(0.01, 0.1),
                "min_samples_leaf": Span(1, 10),
                "max_features": Span(0.1, 1.0),
            },
            {"n_estimators": range(20, 2001, 20), "max_features": range(1, min(10, features) + 1)},
        )


@estimator
class GradientBoosting(_Trees):
    """scikit-learn's gradient-boosted trees."""

    n_estimators: Any = None
    max_depth: Any = None
    learning_rate: Any = None

    def _make(self, **settings: Any) -> Any:
        from sklearn.ensemble import GradientBoostingRegressor

        return GradientBoostingRegressor(random_state=self.random_state, **settings)

    def _cheaper(self, settings: Settings) -> Settings:
        return _fewer_rounds(self, settings, "n_estimators")

    def _space(self, samples: int, features: int, spread: float) -> Space:
        return Space(
            {
                "n_estimators": 200,
                "learning_rate": 0.05,
                "subsample": 0.7 if samples > 4 else 1.0,
                "max_features": _some(features),
            },
            {"max_depth": [2, 4]},
            {
                "n_estimators": Span(50, 500),
                "max_depth": Span(2, 8),
                "learning_rate": Span(0.01, 0.2, True),
            },
        )


def _fewer_rounds(step: Tuned, settings: Settings, rounds: str) -> Settings:
    """A quarter of the rounds at four times the rate, while neither is being searched."""
    free = step.search == "grid" and getattr(step, rounds) is None and step.learning_rate is None
    return (
        settings | {rounds: settings[rounds] // 4, "learning_rate": 4 * settings["learning_rate"]}
        if free
        else settings
    )


@estimator
class XGBoost(_Trees):
    """XGBoost. Training needs the ``boost`` extra; mapping does not."""

    n_estimators: Any = None
    max_depth: Any = None
    learning_rate: Any = None

    def _make(self, **settings: Any) -> Any:
        return need("xgboost", "boost").XGBRegressor(
            **{"random_state": self.random_state, "n_jobs": threads()} | settings
        )

    def _cheaper(self, settings: Settings) -> Settings:
        return _fewer_rounds(self, settings, "n_estimators")

    def _space(self, samples: int, features: int, spread: float) -> Space:
        return Space(
            {
                "n_estimators": 200,
                "learning_rate": 0.05,
                "subsample": 0.7,
                "colsample_bytree": max(0.1, _some(features) / features),
                "max_bin": 64,
            },
            {"max_depth": [2, 4]},
            {
                "n_estimators": Span(50, 500),
                "max_depth": Span(3, 10),
                "learning_rate": Span(0.01, 0.1),
                "gamma": Span(0.0, 0.5),
                "min_child_weight": Span(1, 10),
                "subsample": Span(0.6, 1.0),
                "colsample_bytree": Span(0.6, 1.0),
            },
        )


@estimator
class CatBoost(_Trees):
    """CatBoost. Training needs the ``boost`` extra; mapping does not."""

    iterations: Any = None
    depth: Any = None
    learning_rate: Any = None

    def _make(self, **settings: Any) -> Any:
        quiet = {"verbose": False, "allow_writing_files": False, "thread_count": threads()}
        return need("catboost", "boost").CatBoostRegressor(
            **{"random_seed": self.random_state or 0, **quiet} | settings
        )

    def library_parameters(self) -> list[str]:
        return list(inspect.signature(need("catboost", "boost").CatBoostRegressor).parameters)

    def _cheaper(self, settings: Settings) -> Settings:
        return _fewer_rounds(self, settings, "iterations")

    def _space(self, samples: int, features: int, spread: float) -> Space:
        return Space(
            {
                "iterations": 200,
                "learning_rate": 0.08,
                "border_count": 32,
                "rsm": min(1.0, 100 / features),
            },
            {"depth": [3, 5]},
            {
                "iterations": Span(10, 100),
                "learning_rate": Span(0.01, 0.35),
                "depth": Span(1, 11),
                "l2_leaf_reg": Span(1.0, 11.0),
            },
        )
