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
            cuts = np.searchsorted(
                rows.features.axis(step, True), np.sort(np.array(step.edges, float))
            )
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
        return np.concatenate(
            [
                self.scorer.best_of_each(np.ascontiguousarray(batch[:, self.owner]))
                for batch in batches
            ]
        )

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
    """Keep the best interval, and add up to `combine` in all, one by one, while the RMSECV falls.

    `edges` in nanometres take the place of so many equal `intervals`.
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
            tried, errors = tried + choices, np.r_[errors, runs.errors(choices)]
            if best == (best := tried[errors.argmin()]):
                break
        return runs.selection(tried, errors)


@estimator
class SiPLS(IPLS):
    """Try every combination of `combine` intervals, and keep the one with the lowest RMSECV.

    `edges` in nanometres take the place of so many equal `intervals`.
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
