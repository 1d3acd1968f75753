"""Uninformative variable elimination: classic (Centner et al. 1996) and Monte Carlo."""

from functools import cache, partial

import numpy as np

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.jit import kernel
from uavhsi.errors import notice
from uavhsi.estimators.selectors import pls
from uavhsi.estimators.selectors.cars import CARS
from uavhsi.estimators.selectors.selector import (
    Selection,
    Selector,
    by_band,
    largest,
    subsamples,
    validator,
)
from uavhsi.estimators.step import Rows, estimator

_FEWEST = 3


@estimator
class UVE(Selector):
    """Keep the bands whose PLS coefficient is steady: its mean over its SD among many fits.

    Args:
        method: ``monte_carlo`` fits on random shares of the groups. ``classic`` leaves out one
            group at a time, or one of `runs` folds if there are more groups than that.
        cutoff: ``rmsecv`` keeps as many bands as score best, and ``noise`` those steadier than
            the `alpha` quantile of added noise columns. By default ``classic`` uses ``noise``.
        n_components: Of every fit. By default, the number with the lowest RMSECV on all bands.
        top: Keep so many bands, in place of a cutoff.
    """

    method: str = "monte_carlo"
    runs: int = 200
    share: float = 0.8
    cutoff: str | None = None
    alpha: float = 1.0
    top: int | None = None
    n_components: int | None = None
    max_components: int = 10
    folds: int = 5
    ridge: float = 0.0
    random_state: int | None = 0

    def _select(self, rows: Rows) -> Selection:
        classic, runs = (
            self.choice("method", "monte_carlo", "classic") == "classic",
            self.whole("runs", 2, 100_000),
        )
        by_noise = (
            classic if self.cutoff is None else self.choice("cutoff", "rmsecv", "noise") == "noise"
        )
        random, ridge = np.random.default_rng(self.random_state), self.number("ridge", 0, 1e9)
        scorer, (n, total) = cache(partial(validator, self, rows, ridge)), rows.x.shape
        x = pls.standardised(by_band(rows), np.arange(total), np.arange(n), n, True)[0]
        samples = (
            [train for train, _ in rows.folds(runs, self.random_state)]
            if classic
            else subsamples(rows.groups, self.number("share", 0.1, 0.99), runs, random)
        )
        components = (
            scorer().best(np.arange(total))[1]
            if self.n_components is None
            else self.whole("n_components", 1)
        )
        compact = pls.fewer_bands(x) if len(samples) > 10 else x
        duals = np.array([_dual(compact, sample, rows.y, components, ridge) for sample in samples])
        # Noise too faint to sway a fit still gets coefficients from it, so it need not be in it.
        steadiness = _reliability(x, duals)
        trace = {"feature": rows.features.names, "reliability": steadiness}
        ranked = largest(np.abs(steadiness), total)
        if self.top is not None:
            return ranked[: self.whole("top", 1)], trace
        if not by_noise:
            counts = np.unique(np.geomspace(min(_FEWEST, total), total, 20).round().astype(int))
            return ranked[: min(counts, key=lambda count: scorer().best(ranked[:count])[0])], trace
        noise = np.abs(_reliability(random.random(x.shape), duals))
        self.cutoff_ = float(np.quantile(noise, self.number("alpha", 0, 1)))
        if (count := int(np.sum(np.abs(steadiness) > self.cutoff_))) < min(_FEWEST, total):
            notice(
                f"UVE finds fewer than {_FEWEST} bands steadier than noise, and keeps the "
                f"best {_FEWEST}."
            )
        return ranked[: max(count, _FEWEST)], trace


@kernel
def _dual(x: Floats, sample: Ints, y: Floats, components: int, ridge: float) -> Floats:
    bands, target, out = np.arange(len(x)), y[sample], np.zeros(len(y))
    centred = pls.standardised(x, bands, sample, len(sample), False)[0]
    weights = pls.dual(pls.fit(centred, bands, target - target.mean(), components, ridge))
    out[sample] = weights - weights.mean()
    return out


def _reliability(x: Floats, duals: Floats) -> Floats:
    found = x @ duals.T
    spread = found.std(axis=1, ddof=1)
    return np.divide(found.mean(axis=1), spread, out=np.zeros(len(x)), where=spread > 0)


@estimator
class CarsUVE(Selector):
    """CARS, then Monte Carlo UVE against noise on its survivors. See ``cars_`` and ``uve_``."""

    iterations: int = 50
    runs: int = 200
    alpha: float = 0.99
    patience: int | None = 10
    ridge: float = 0.1
    max_components: int = 15
    folds: int = 5
    random_state: int | None = 0

    def _select(self, rows: Rows) -> Selection:
        shared = {
            name: getattr(self, name)
            for name in ("max_components", "folds", "ridge", "random_state")
        }
        self.cars_ = CARS(self.iterations, patience=self.patience, **shared).fit_rows(rows)
        self.uve_ = UVE(runs=self.runs, cutoff="noise", alpha=self.alpha, **shared).fit_rows(
            rows.through(self.cars_)
        )
        return self.cars_.get_support(True)[self.uve_.get_support()], self.cars_._trace
