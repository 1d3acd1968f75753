"""The bands that another selector keeps on choosing."""

from typing import Any

import numpy as np
from sklearn.base import clone

from uavhsi.errors import RecipeError, notice
from uavhsi.estimators.selectors.cars import CARS
from uavhsi.estimators.selectors.selector import Selection, Selector, largest, subsamples
from uavhsi.estimators.step import Rows, estimator


@estimator
class Stable(Selector):
    """Run a selector (CARS by default) on `runs` random shares of the groups.

    Keeps the bands that it picks in at least `min_share` of them.
    """

    selector: Any = None
    min_share: float = 0.5
    runs: int = 20
    share: float = 0.8
    random_state: int | None = 0

    def _select(self, rows: Rows) -> Selection:
        inner = CARS() if self.selector is None else self.selector
        chain = [step for _, step in inner.steps] if hasattr(inner, "steps") else [inner]
        if not all(isinstance(step, Selector) for step in chain):
            raise RecipeError(
                "stable takes a selector or a chain of them, like stable(sipls+cars)."
            )
        random, runs = np.random.default_rng(self.random_state), self.whole("runs", 1, 10_000)
        picks = np.zeros(len(rows.features))
        for sample in subsamples(rows.groups, self.number("share", 0.1, 1), runs, random):
            part = rows.take(sample)
            for step in map(clone, chain):
                if hasattr(step, "random_state"):
                    step.random_state = int(random.integers(2**31))
                part = part.through(step.fit_rows(part))
            picks += rows.features.index.isin(part.features.names)
        count = np.sum(picks / runs >= self.number("min_share", 0, 1))
        if not count:
            notice(
                f"No band is picked in {self.min_share:.0%} of the runs, so the three "
                "likeliest are kept."
            )
        return largest(picks, count or 3), {"feature": rows.features.names, "share": picks / runs}
