"""Competitive adaptive reweighted sampling (Li et al. 2009)."""

import numpy as np

from uavhsi.estimators.selectors import pls
from uavhsi.estimators.selectors.selector import (
    Selection,
    Selector,
    by_band,
    largest,
    subsamples,
    validator,
)
from uavhsi.estimators.step import Rows, estimator


@estimator
class CARS(Selector):
    """Competitive adaptive reweighted sampling (Li et al. 2009).

    It shrinks the bands round by round, by their PLS coefficients, and keeps the best round's.

    Parameters
    ----------
    iterations : int
        The number of rounds.
    max_components : int
        The most PLS components to try.
    folds : int
        The number of inner folds, none of which splits a group.
    share : float
        The share of the groups that each round's model is fitted on.
    resample : bool
        Also draw among the survivors, with chances in proportion to their coefficients.
    patience : int, optional
        Stop after so many rounds without a better RMSECV.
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
    coefficients_ : numpy.ndarray
        Each round's coefficients, with zero for a band that is gone.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.CARS().fit(spectra, table["SPAD"])
    >>> step.transform(spectra).shape[1] < spectra.shape[1]
    True
    """

    iterations: int = 50
    max_components: int = 10
    folds: int = 5
    share: float = 0.9
    resample: bool = True
    patience: int | None = None
    ridge: float = 0.0
    random_state: int | None = 0

    def _select(self, rows: Rows) -> Selection:
        rounds = self.whole("iterations", 1, 10_000)
        ridge = self.number("ridge", 0, 1e9)
        patience = self.whole_or("patience", rounds)
        x = by_band(rows)
        total = len(x)
        random = np.random.default_rng(self.random_state)
        scorer = validator(self, rows, ridge)
        # The number of bands falls exponentially, from all of them to two.
        counts = np.rint(total * (2 / total) ** np.linspace(0, 1, rounds)).clip(2).astype(int)
        samples = subsamples(rows.groups, self.number("share", 0.1, 1), rounds, random)
        self.coefficients_ = np.zeros((rounds, total))
        bands = np.arange(total)
        error, components = scorer.best(bands)
        subsets = []
        errors = []
        used = []
        for turn, sample in enumerate(samples):
            found = pls.coefficients(x, bands, sample, rows.y, components, ridge)
            self.coefficients_[turn, bands] = found
            sizes = np.abs(found)
            kept = largest(sizes, counts[turn])
            if self.resample and sizes[kept[0]] > 0:
                drawn = random.multinomial(total, sizes[kept] / sizes[kept].sum()) > 0
                kept = kept[drawn] if drawn.sum() >= 2 else kept[:2]
            if len(kept) < len(bands):
                bands = np.sort(bands[kept])
                error, components = scorer.best(bands)
            subsets.append(bands)
            errors.append(error)
            used.append(components)
            if turn - np.argmin(errors) >= patience:
                break
        self.coefficients_ = self.coefficients_[: len(errors)]
        trace = {
            "iteration": np.arange(len(errors)) + 1,
            "bands": list(map(len, subsets)),
            "components": used,
            "rmsecv": errors,
        }
        return subsets[int(np.argmin(errors))], trace
