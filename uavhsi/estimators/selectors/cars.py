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
    """Shrink the bands round by round, by their PLS coefficients, and keep the best round's.

    ``coefficients_`` holds each round's coefficients, with zero for a band that is gone.

    Args:
        share: The share of the groups that each round's model is fitted on.
        resample: Also draw among the survivors, with chances in proportion to their coefficients.
        patience: Stop after so many rounds without a better RMSECV.
        ridge: A penalty in the regression on each PLS score.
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
        rounds, ridge = self.whole("iterations", 1, 10_000), self.number("ridge", 0, 1e9)
        patience = rounds if self.patience is None else self.whole("patience", 1)
        x, random = by_band(rows), np.random.default_rng(self.random_state)
        scorer, total = validator(self, rows, ridge), len(x)
        counts = np.rint(total * (2 / total) ** np.linspace(0, 1, rounds)).clip(2).astype(int)
        bands, self.coefficients_ = np.arange(total), np.zeros((rounds, total))
        error, components = scorer.best(bands)
        subsets, errors, used = [], [], []
        for turn, sample in enumerate(
            subsamples(rows.groups, self.number("share", 0.1, 1), rounds, random)
        ):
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
