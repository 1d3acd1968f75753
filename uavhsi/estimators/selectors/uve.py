"""Uninformative variable elimination: classic (Centner et al. 1996) and Monte Carlo."""

from functools import cache, partial
from typing import Literal

import numpy as np

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.jit import kernel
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
from uavhsi.findings import notice

#: The fewest bands that are kept, and how many numbers of bands are scored.
_FEWEST = 3
_COUNTS = 20
#: For more fits than this, it pays to compact the bands first.
_MANY_FITS = 10


@estimator
class UVE(Selector):
    """Uninformative variable elimination (Centner et al. 1996).

    It keeps the bands whose PLS coefficient is steady: its mean over its standard deviation among
    many fits.

    Parameters
    ----------
    method : {"monte_carlo", "classic"}
        ``monte_carlo`` fits on random shares of the groups. ``classic`` leaves out one group at a
        time, or one of `runs` folds if there are more groups than that.
    runs : int
        The number of fits.
    share : float
        The share of the groups in each random fit.
    cutoff : {"rmsecv", "noise"}, optional
        ``rmsecv`` keeps as many bands as score best, and ``noise`` those that are steadier than
        added noise. By default only ``classic`` uses ``noise``.
    alpha : float
        The quantile of the noise's steadiness that a band must exceed.
    top : int, optional
        Keep so many of the best features, in place of the threshold.
    n_components : int, optional
        Of every fit. By default, the number with the lowest RMSECV on all bands.
    max_components : int
        The most PLS components to try.
    folds : int
        The number of inner folds, none of which splits a group.
    ridge : float
        A penalty in the regression on each PLS score.
    random_state : int or None
        Decides everything that is random.

    Attributes
    ----------
    selected_ : list of str
        The features that are kept.
    trace_ : pandas.DataFrame
        How they were chosen.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.UVE(top=10).fit(spectra, table["SPAD"])
    >>> step.transform(spectra).shape[1] < spectra.shape[1]
    True
    """

    method: Literal["monte_carlo", "classic"] = "monte_carlo"
    runs: int = 200
    share: float = 0.8
    cutoff: Literal["rmsecv", "noise"] | None = None
    alpha: float = 1.0
    top: int | None = None
    n_components: int | None = None
    max_components: int = 10
    folds: int = 5
    ridge: float = 0.0
    random_state: int | None = 0

    def _select(self, rows: Rows) -> Selection:
        classic = self.choice("method", "monte_carlo", "classic") == "classic"
        by_noise = classic
        if self.cutoff is not None:
            by_noise = self.choice("cutoff", "rmsecv", "noise") == "noise"
        runs = self.whole("runs", 2, 100_000)
        ridge = self.number("ridge", 0, 1e9)
        random = np.random.default_rng(self.random_state)
        scorer = cache(partial(validator, self, rows, ridge))  # built only if it is needed
        n, total = rows.x.shape
        x = pls.standardised(by_band(rows), np.arange(total), np.arange(n), n, True)[0]
        if classic:
            samples = [train for train, _ in rows.folds(runs, self.random_state)]
        else:
            samples = subsamples(rows.groups, self.number("share", 0.1, 0.99), runs, random)
        components = self.whole_or("n_components", None) or scorer().best(np.arange(total))[1]
        compact = pls.fewer_bands(x) if len(samples) > _MANY_FITS else x
        duals = np.array([_dual(compact, sample, rows.y, components, ridge) for sample in samples])
        # Noise too faint to sway a fit still gets coefficients from it, so it need not be in it.
        steadiness = _reliability(x, duals)
        trace = {"feature": rows.features.names, "reliability": steadiness}
        ranked = largest(np.abs(steadiness), total)
        if self.top is not None:
            return ranked[: self.whole("top", 1)], trace
        if not by_noise:
            counts = np.unique(
                np.geomspace(min(_FEWEST, total), total, _COUNTS).round().astype(int)
            )
            return ranked[: min(counts, key=lambda count: scorer().best(ranked[:count])[0])], trace
        noise = np.abs(_reliability(random.random(x.shape), duals))
        self.cutoff_ = float(np.quantile(noise, self.number("alpha", 0, 1)))
        count = int(np.sum(np.abs(steadiness) > self.cutoff_))
        if count < min(_FEWEST, total):
            text = (
                f"UVE finds only {count} bands steadier than noise, and keeps the best {_FEWEST}."
            )
            notice("nothing_selected", text, severity="caution", subject="uve")
        return ranked[: max(count, _FEWEST)], trace


@kernel
def _dual(x: Floats, sample: Ints, y: Floats, components: int, ridge: float) -> Floats:
    bands = np.arange(len(x))
    target = y[sample]
    out = np.zeros(len(y))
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
    """Run CARS, and then Monte Carlo UVE against noise on its survivors.

    Parameters
    ----------
    iterations : int
        The rounds of CARS.
    runs : int
        The fits of UVE.
    alpha : float
        The quantile of the noise's steadiness that a band must exceed.
    patience : int or None
        CARS stops after so many rounds without a better RMSECV.
    ridge : float
        A penalty in the regression on each PLS score.
    max_components : int
        The most PLS components to try.
    folds : int
        The number of inner folds, none of which splits a group.
    random_state : int or None
        Decides everything that is random.

    Attributes
    ----------
    selected_ : list of str
        The features that are kept.
    trace_ : pandas.DataFrame
        How they were chosen.
    cars_, uve_ : CARS, UVE
        The two fitted selectors.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.CarsUVE().fit(spectra, table["SPAD"])
    >>> step.transform(spectra).shape[1] < spectra.shape[1]
    True
    """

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
