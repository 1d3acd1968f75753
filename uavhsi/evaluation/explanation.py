"""SHAP values: how much each feature moves each prediction away from the average one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats, Ints, PathLike
from uavhsi.engine.affine import Affine
from uavhsi.engine.model import Model, load_model
from uavhsi.engine.networks import Network
from uavhsi.engine.operation import Operation, run
from uavhsi.engine.plan import fold
from uavhsi.engine.prediction import on_tables
from uavhsi.engine.trees import Trees
from uavhsi.errors import InputError, need, notice
from uavhsi.estimators.features import Features
from uavhsi.io.tables.reading import Table
from uavhsi.io.tables.spectra_tables import load_spectra
from uavhsi.parallel import in_parallel

#: Sampling treats neighbouring features as one, where there are more than this.
_PLAYERS = 64
#: Predictions that sampling may spend, and the fewest and the most orders for one row.
_BUDGET, _NETWORK_BUDGET, _ORDERS = 1_500_000, 300_000, (8, 256)


@dataclass(frozen=True, repr=False)
class Explanation:
    """Each row's values sum to its prediction less `base`."""

    target: str
    unit: str
    #: (rows, features): the SHAP values in the target's units, and the features themselves.
    values: pd.DataFrame
    features: pd.DataFrame
    base: float
    method: str

    @property
    def predicted(self) -> pd.Series:
        return self.values.sum(axis=1) + self.base

    @property
    def importance(self) -> pd.DataFrame:
        """The mean absolute value of each feature, the largest first."""
        centres = Features.of(tuple(self.values.columns)).wavelengths
        found = pd.DataFrame(
            {
                "feature": self.values.columns,
                "wavelength": centres,
                "mean_abs_shap": self.values.abs().mean().to_numpy(),
            }
        )
        return found.sort_values("mean_abs_shap", ascending=False, kind="stable", ignore_index=True)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        rows = pd.DataFrame(
            {"row": self.values.index, "base": self.base, "predicted": self.predicted}
        )
        return {
            "shap_values": pd.concat([rows, self.values], axis=1),
            "importance": self.importance,
        }

    def __repr__(self) -> str:
        return (
            f"SHAP values of {self.target} "
            f"({self.method})\n{self.importance.head(10).to_string(index=False, na_rep='')}"
        )


def explain(
    model: Model | PathLike, table: Table, *, second: Table | None = None, seed: int = 0
) -> Explanation:
    """SHAP values of the features that reach the regressor, against the rows of the table itself.

    They are exact for linear models and for trees, which need the ``explain`` extra, and are
    sampled for the others. They tell what the model uses, not what causes the trait.
    """
    model, spectra = load_model(model), load_spectra(table)
    names = list(
        model.features or Features.dates([source.wavelengths for source in model.plan.inputs]).names
    )
    head = fold(model.plan.steps[model.head :], len(names))
    front = [*model.plan.steps[: model.head], Affine.take(head.bands, len(names))]
    program, values = on_tables(model, spectra, second, front)
    x = program(values)
    rows = np.flatnonzero(np.isfinite(x).all(axis=1))
    if len(rows) < 2:
        raise InputError(
            f"{spectra.name} needs at least two whole spectra, to compare each with the others."
        )
    if len(rows) < len(x):
        notice(f"{len(x) - len(rows)} rows lack a needed band, and are not explained.")
    x = x[rows]
    match head.steps:
        case (Affine() as linear,):
            values, method = (x - x.mean(axis=0)) * linear.matrix.toarray()[0], "exact"
        case (Trees() as trees,):
            values, method = _tree_values(trees, x), "exact, against the training samples"
        case steps:
            values, method = _sampled(steps, x, seed)
    base = float(np.mean(run(head.steps, np.ascontiguousarray(x.T))[0] - values.sum(axis=1)))
    values_table, features = (
        pd.DataFrame(part, rows + 1, [names[i] for i in head.bands]) for part in (values, x)
    )
    return Explanation(model.target, model.unit, values_table, features, base, method)


def _tree_values(trees: Trees, x: Floats) -> Floats:
    # A leaf that no sample reached must still have a share of its parent.
    cover, inner = trees.cover + 1e-9, np.flatnonzero(trees.left >= 0)
    for node in inner[::-1].tolist():
        cover[node] = cover[trees.left[node]] + cover[trees.right[node]]
    listed = []
    for nodes in map(slice, trees.roots, [*trees.roots[1:], len(cover)]):
        left, right = (
            np.where(trees.left[nodes] >= 0, side[nodes] - nodes.start, -1)
            for side in (trees.left, trees.right)
        )
        listed.append(
            {
                "children_left": left,
                "children_right": right,
                "children_default": left.copy(),
                "features": trees.feature[nodes],
                "thresholds": trees.threshold[nodes].astype(float),
                "values": trees.value[nodes, None].copy(),
                "node_sample_weight": cover[nodes],
            }
        )
    explainer = need("shap", "explain").TreeExplainer({"trees": listed, "input_dtype": np.float64})
    return np.reshape(
        explainer.shap_values(x.astype(np.float32).astype(float), check_additivity=False), x.shape
    )


def _sampled(steps: Sequence[Operation], x: Floats, seed: int) -> tuple[Floats, str]:
    """Features change over from another row's values to this one's, in random orders and back."""
    random, (n, count) = np.random.default_rng(seed), x.shape
    player = np.arange(count) * min(count, _PLAYERS) // count
    budget = _NETWORK_BUDGET if any(isinstance(step, Network) for step in steps) else _BUDGET
    orders = int(np.clip(budget // (2 * n * (player[-1] + 2)), *_ORDERS))
    # Others spread evenly over the predictions have nearly the mean of them all.
    predicted = run(steps, np.ascontiguousarray(x.T))[0]
    others = x[
        np.argsort(predicted, kind="stable")[((np.arange(orders) + 0.5) * n / orders).astype(int)]
    ]
    turns = random.permuted(np.tile(np.arange(player[-1] + 1), (orders, 1)), axis=1)
    work = partial(
        _walk, steps, np.vstack([others, others]), np.vstack([turns, player[-1] - turns]), player
    )
    values = np.array(list(in_parallel(work, list(x), "Explaining")))
    shared = (
        f", {count / _PLAYERS:.0f} neighbouring features sharing each value"
        if count > _PLAYERS
        else ""
    )
    return (values / np.bincount(player))[:, player], f"sampled in {2 * orders} orders{shared}"


def _walk(
    steps: Sequence[Operation], others: Floats, turns: Ints, player: Ints, row: Floats
) -> Floats:
    changed = turns.T[player][:, :, None] < np.arange(turns.shape[1] + 1)
    mixed = np.where(changed, row[:, None, None], others.T[:, :, None])
    gains = np.diff(run(steps, mixed.reshape(len(row), -1))[0].reshape(len(turns), -1))
    return np.take_along_axis(gains, turns, axis=1).mean(axis=0)
