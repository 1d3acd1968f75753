"""The successive projections algorithm (Araújo et al. 2001)."""

import numpy as np

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.jit import kernel
from uavhsi.estimators.selectors import pls
from uavhsi.estimators.selectors.selector import Selection, Selector, by_band
from uavhsi.estimators.step import Rows, estimator


@estimator
class SPA(Selector):
    """The successive projections algorithm (Araújo et al. 2001).

    From each band, it chains those least like the ones before. It keeps the start of a chain that
    has the lowest RMSECV in multiple linear regression.

    Parameters
    ----------
    min_bands : int
        The fewest bands to keep.
    max_bands : int
        The most bands to keep.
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

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.SPA(max_bands=5).fit(spectra, table["SPAD"])
    >>> step.transform(spectra).shape[1] < spectra.shape[1]
    True
    """

    min_bands: int = 1
    max_bands: int = 15
    folds: int = 5
    random_state: int | None = 0

    def _select(self, rows: Rows) -> Selection:
        x = by_band(rows)
        fewest = self.whole("min_bands", 1)
        folds = rows.folds(self.whole("folds", 2), self.random_state)
        most = self.whole("max_bands", fewest, 200)
        scorer = pls.Validator.of(x, rows.y, folds, most).for_many_subsets()
        centred = x - x.mean(axis=1, keepdims=True)
        chains = _chains(centred @ centred.T, scorer.components)
        errors = np.sqrt(_chain_errors(scorer.x, scorer.y, scorer.training, chains) / len(rows.y))
        best = errors.min(axis=0)
        fewest = min(fewest, int(np.isfinite(best).sum()))
        length = fewest + int(best[fewest - 1 :].argmin())
        trace = {
            "bands": np.arange(len(best)) + 1,
            "rmsecv": np.where(np.isfinite(best), best, np.nan),
        }
        return chains[errors[:, length - 1].argmin(), :length], trace


@kernel
def _chains(gram: Floats, length: int) -> Ints:
    """Each band's chain, padded with -1 where the rank ends. It is a pivoted Cholesky factoring."""
    total = len(gram)
    chains = np.full((total, length), -1)
    factor = np.empty((length, total))
    norms = np.diag(gram)
    floor = 1e-13 * norms.max()
    for start in range(total):
        left = norms.copy()
        pick = start
        chains[start, 0] = start
        for k in range(length - 1):
            if not left[pick] > floor:
                break
            row = factor[k]
            unit = 1 / np.sqrt(left[pick])
            for j in range(total):
                row[j] = gram[pick, j]
            for earlier in range(k):
                pls.add(row, -factor[earlier, pick], factor[earlier])
            for j in range(total):
                row[j] *= unit
                left[j] -= row[j] * row[j]
            most = floor
            for j in range(total):
                if left[j] > most:
                    most = left[j]
                    pick = j
            if most == floor:
                break
            chains[start, k + 1] = pick
    return chains


@kernel
def _chain_errors(x: Floats, y: Floats, training: Ints, chains: Ints) -> Floats:
    """Squared errors for every start of every chain. Orthogonal bands each add one term."""
    errors = np.where(chains >= 0, 0.0, np.inf)
    basis = np.empty((chains.shape[1], x.shape[2]))
    sizes = np.empty(chains.shape[1])
    for fold in range(len(x)):
        n = training[fold]
        for c, chain in enumerate(chains):
            left = y[fold].copy()
            for k in range(np.sum(chain >= 0)):
                band = basis[k]
                source = x[fold, chain[k]]
                for i in range(len(band)):
                    band[i] = source[i]
                for j in range(k):
                    pls.add(band, -pls.dot(basis[j], band, n) / sizes[j], basis[j])
                size = pls.dot(band, band, n)
                sizes[k] = size if size > 1e-18 * n else np.inf
                pls.add(left, -pls.dot(band, left, n) / sizes[k], band)
                errors[c, k] += pls.dot(left[n:], left[n:], len(left) - n)
    return errors
