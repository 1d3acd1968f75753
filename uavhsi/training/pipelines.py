"""Steps one after another, and side by side."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from uavhsi.engine import plan
from uavhsi.engine.affine import Affine
from uavhsi.engine.operation import Operation, run
from uavhsi.errors import each_notice_once
from uavhsi.estimators.features import REPEAT, Features
from uavhsi.estimators.regressors.lowering import lower
from uavhsi.estimators.step import Lowered, Rows, Step, Transform, estimator


class Recipe(Pipeline):
    """A scikit-learn pipeline whose `fit` hands `groups` to every step."""

    def _with(self, groups: Any) -> dict[str, Any]:
        if groups is None or get_config()["enable_metadata_routing"]:
            return {} if groups is None else {"groups": groups}
        return {
            f"{name}__groups": groups
            for name, step in self.steps
            if hasattr(step, "fit") and has_fit_parameter(step, "groups")
        }

    def fit(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> "Recipe":
        return super().fit(X, y, **self._with(groups), **params)

    @available_if(lambda self: hasattr(self.steps[-1][1], "transform"))
    def fit_transform(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> Any:
        return super().fit_transform(X, y, **self._with(groups), **params)


@contextmanager
def quiet_fitting() -> Iterator[None]:
    """What every fold would say is said once. An optimiser's budget running out is no news."""
    with each_notice_once(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield


def steps_of(estimator: Any) -> list[Any]:
    if not isinstance(estimator, Pipeline):
        return [estimator]
    return [
        inner
        for _, step in estimator.steps
        if step not in (None, "passthrough")
        for inner in steps_of(step)
    ]


@estimator
class Foreign(Step):
    """Any scikit-learn estimator, as a step."""

    estimator: Any = None

    def _lower(self, rows: Rows) -> Lowered:
        wants_groups = has_fit_parameter(self.estimator, "groups") or hasattr(
            self.estimator, "param_grid"
        )
        self.estimator_ = clone(self.estimator).fit(
            rows.frame(), rows.y, **({"groups": rows.groups} if wants_groups else {})
        )
        operations = lower(self.estimator_, len(rows.features))
        if hasattr(self.estimator_, "predict"):
            self.predictors_ = rows.features
            return operations, Features.of(("predicted",))
        if hasattr(self.estimator_, "get_feature_names_out"):
            return operations, Features.of(tuple(self.estimator_.get_feature_names_out()))
        return operations, Features.of(tuple(range(len(run(operations, rows.x[:1].T)))))


def fresh(step: Any) -> Step:
    return clone(step) if isinstance(step, Step) else Foreign(step)


def fit_steps(steps: Sequence[Any], rows: Rows) -> list[Step]:
    """Fitted copies. Each learns from what the ones before it make of the rows."""
    fitted: list[Step] = []
    for step in steps:
        rows = rows.through(fitted[-1]) if fitted else rows
        fitted.append(fresh(step).fit_rows(rows))
    return fitted


def operations_of(fitted: Sequence[Step]) -> tuple[Operation, ...]:
    return tuple(operation for step in fitted for operation in step.operations_)


@estimator
class Branches(Transform):
    """Several recipes on the same input, with their features side by side.

    A feature that two branches compute alike is kept once.
    """

    branches: Sequence[Any] = ()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = any(
            getattr(step, "supervised", True)
            or (isinstance(step, Branches) and step.__sklearn_tags__().target_tags.required)
            for branch in self.branches
            for step in steps_of(branch)
        )
        return tags

    def _lower(self, rows: Rows) -> Lowered:
        self.branches_ = [fit_steps(steps_of(branch), rows) for branch in self.branches]
        joined = plan.Branches(tuple(map(operations_of, self.branches_)))
        values = joined(np.ascontiguousarray(rows.x.T))
        names = [name for branch in self.branches_ for name in branch[-1].features_out_.names]
        kept: dict[str, int] = {}
        for column, name in enumerate(names):
            label, count = name, 1
            while label in kept and not np.array_equal(
                values[kept[label]], values[column], equal_nan=True
            ):
                count += 1
                label = f"{name}{REPEAT}{count}"
            kept.setdefault(label, column)
        return [joined, Affine.take(np.array(list(kept.values())), len(names))], Features.of(
            tuple(kept)
        )
