"""Interval PLS, and its synergy form (Nørgaard et al. 2000)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from uavhsi.arrays import Floats, Ints
from uavhsi.errors import RecipeError
from uavhsi.estimators.selectors import pls
from uavhsi.estimators.selectors.selector import Selection, Selector, validator
from uavhsi.estimators.step import Rows, estimator

MAX_COMBINATIONS = 200_000


class _Intervals:
    """Runs of bands, and the RMSECV of any combination of them."""

    def __init__(self, step: Any, rows: Rows) -> None:
        total = len(rows.features)
        if step.edges is None:
            self.parts = np.array_split(np.arange(total), min(step.whole("intervals", 1), total))
        else:
            centres = rows.features.axis(step, needs_nanometres=True)
            cuts = np.searchsorted(centres, np.sort(np.array(step.edges, float)))
            self.parts = [part for part in np.split(np.arange(total), cuts)[1:-1] if len(part)]
            if not self.parts:
                raise RecipeError(f"No band lies between the edges {step.edges}.")
        self.names = [
            f"{rows.features.names[part[0]]}–{rows.features.names[part[-1]]}" for part in self.parts
        ]
        scorer = validator(step, rows)
        blocks = [
            np.array([pls.fewer_bands(fold[part]) for fold in scorer.x]) for part in self.parts
        ]
        self.scorer = replace(scorer, x=np.concatenate(blocks, axis=1)).for_many_subsets()
        self.owner = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])

    def errors(self, choices: Sequence[Sequence[int]]) -> Floats:
        chosen = np.zeros((len(choices), len(self.parts)), bool)
        np.put_along_axis(chosen, np.array(choices), True, axis=1)
        batches = np.array_split(chosen, len(chosen) // 1000 + 1)
        masks = (np.ascontiguousarray(batch[:, self.owner]) for batch in batches)
        return np.concatenate(list(map(self.scorer.best_of_each, masks)))

    def selection(
        self, choices: Sequence[Sequence[int]], errors: Floats
    ) -> tuple[Ints, dict[str, Any]]:
        trace = {
            "intervals": [" ".join(str(i + 1) for i in choice) for choice in choices],
            "ranges": [", ".join(self.names[i] for i in choice) for choice in choices],
            "bands": [sum(len(self.parts[i]) for i in choice) for choice in choices],
            "rmsecv": errors,
        }
        return np.concatenate([self.parts[i] for i in choices[int(np.argmin(errors))]]), trace


@estimator
class IPLS(Selector):
    """Interval PLS (Nørgaard et al. 2000): keep the interval that predicts best.

    Parameters
    ----------
    intervals : int
        The number of equal intervals.
    combine : int
        Add further intervals one by one, up to so many in all, while the RMSECV falls.
    max_components : int
        The most PLS components to try.
    edges : list of float, optional
        The intervals' ends in nanometres, in place of equal ones.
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
    >>> step = uavhsi.IPLS(combine=2).fit(spectra, table["SPAD"])
    >>> step.transform(spectra).shape[1] < spectra.shape[1]
    True
    """

    intervals: int = 10
    combine: int = 1
    max_components: int = 10
    edges: Sequence[float] | None = None
    folds: int = 5
    random_state: int | None = 0

    def _select(self, rows: Rows) -> Selection:
        runs = _Intervals(self, rows)
        best: tuple[int, ...] = ()
        tried: list[tuple[int, ...]] = []
        errors = np.empty(0)
        for _ in range(min(self.whole("combine", 1), len(runs.parts))):
            choices = [tuple(sorted([*best, i])) for i in range(len(runs.parts)) if i not in best]
            tried += choices
            errors = np.r_[errors, runs.errors(choices)]
            winner = tried[errors.argmin()]
            if winner == best:
                break
            best = winner
        return runs.selection(tried, errors)


@estimator
class SiPLS(IPLS):
    """Synergy interval PLS: try every combination of intervals, and keep the best.

    Parameters
    ----------
    intervals : int
        The number of equal intervals.
    combine : int
        The number of intervals in each combination.
    max_components : int
        The most PLS components to try.
    edges : list of float, optional
        The intervals' ends in nanometres, in place of equal ones.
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
    >>> step = uavhsi.SiPLS(intervals=6, combine=2).fit(spectra, table["SPAD"])
    >>> step.transform(spectra).shape[1] < spectra.shape[1]
    True
    """

    combine: int = 4

    def _select(self, rows: Rows) -> Selection:
        count = (
            len(self.edges) - 1 if self.edges is not None else self.whole("intervals", 1, 10_000)
        )
        if math.comb(count, self.whole("combine", 1, max(count, 1))) > MAX_COMBINATIONS:
            raise RecipeError(
                f"sipls would try more than {MAX_COMBINATIONS:,} combinations. Use fewer "
                "intervals, or ipls."
            )
        runs = _Intervals(self, rows)
        choices = list(combinations(range(len(runs.parts)), min(self.combine, len(runs.parts))))
        return runs.selection(choices, runs.errors(choices))
