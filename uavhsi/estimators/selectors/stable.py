"""The bands that another selector keeps on choosing."""

from typing import Any

import numpy as np
from sklearn.base import clone

from uavhsi.errors import RecipeError
from uavhsi.estimators.selectors.cars import CARS
from uavhsi.estimators.selectors.selector import Selection, Selector, largest, subsamples
from uavhsi.estimators.step import Rows, estimator
from uavhsi.findings import notice


@estimator
class Stable(Selector):
    """Keep the bands that another selector picks in most random shares of the groups.

    Parameters
    ----------
    selector : selector or pipeline of selectors, optional
        By default, CARS.
    min_share : float
        The share of the runs that must pick a band.
    runs : int
        The number of runs.
    share : float
        The share of the groups in each run.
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
    >>> step = uavhsi.Stable(uavhsi.VIP(), runs=5).fit(spectra, table["SPAD"])
    >>> step.transform(spectra).shape[1] < spectra.shape[1]
    True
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
        random = np.random.default_rng(self.random_state)
        runs = self.whole("runs", 1, 10_000)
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
            text = (
                f"No band is picked in {self.min_share:.0%} of the runs, so the three "
                "likeliest are kept."
            )
            notice("nothing_selected", text, severity="caution", subject="stable")
        return largest(picks, count or 3), {"feature": rows.features.names, "share": picks / runs}
