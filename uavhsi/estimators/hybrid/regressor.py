"""A model that learns from PROSAIL, and needs only a few samples to learn the target's units."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from uavhsi.arrays import Floats
from uavhsi.engine.affine import Affine
from uavhsi.engine.filters import covered
from uavhsi.engine.model import Model
from uavhsi.engine.normalising import Reciprocal
from uavhsi.engine.operation import Operation, run
from uavhsi.engine.plan import DATES, Branches, Input, Output, Plan, Steps
from uavhsi.errors import RecipeError, suggestion
from uavhsi.estimators.hybrid.local_ranges import narrowed
from uavhsi.estimators.hybrid.screening import farthest_first, screened
from uavhsi.estimators.hybrid.simulation import (
    TRAITS,
    Ranges,
    Simulator,
    noisy,
    sensor_of,
    sun_over,
    within_prosail,
)
from uavhsi.estimators.regressors.matern import fit_process, group_errors
from uavhsi.estimators.regressors.regressor import Regressor
from uavhsi.estimators.step import Rows, estimator
from uavhsi.io.levels import kind_of_values

_COMPONENTS, _COPIES = 16, 4
#: The errors that simulations are given: of the overall gain, of its slow bends, and an offset.
_GAIN, _BEND, _OFFSET = 0.07, 0.015, 0.0015
_NOISE, _FLOOR = (0.003, 0.015), 0.005
#: Folds would otherwise each start on the same simulations before any had finished.
_one_at_a_time = threading.Lock()


class Library(NamedTuple):
    """Simulations that depend on no measurement, so that every fold can share them."""

    #: From a spectrum to the leading components of its logarithm.
    front: Steps
    scores: Floats
    labels: Floats
    head: Steps


@lru_cache(maxsize=8)
def _library(simulator: Simulator, trait: str, count: int, seed: int | None) -> Library:
    random, centres = np.random.default_rng(seed), np.array(simulator.wavelengths)
    unit = simulator.draw(count, random)
    clean, labels = (
        np.tile(simulator.spectra(unit), (_COPIES, 1)),
        simulator.parameters(unit)[trait].to_numpy(),
    )
    bends = np.cos(np.outer(np.arange(4), np.pi * (centres - centres[0]) / np.ptp(centres)))
    gains = np.exp(random.normal(0, [_GAIN, _BEND, _BEND / 2, _BEND / 3], (len(clean), 4)) @ bends)
    seen = noisy(
        clean * gains + random.normal(0, _OFFSET, (len(clean), 1)),
        random.uniform(*_NOISE, (len(clean), 1)),
        random,
    )
    logs = Reciprocal(True, _FLOOR)
    x = logs(np.ascontiguousarray(seen.T)).T
    _, sizes, axes = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    matrix = axes[:_COMPONENTS] / np.sqrt(sizes[:_COMPONENTS, None] * sizes[0] / len(x))
    scores = (x[:count] - x.mean(axis=0)) @ matrix.T
    return Library(
        (logs, Affine.of(matrix, -matrix @ x.mean(axis=0))), scores, labels, _learnt(scores, labels)
    )


def _learnt(scores: Floats, labels: Floats) -> Steps:
    process = fit_process(scores - scores.mean(axis=0), labels, np.arange(len(labels)), _COMPONENTS)
    return Affine.scale(process.gains, -scores.mean(axis=0) * process.gains), process.head


def library(simulator: Simulator, trait: str, count: int, seed: int | None) -> Library:
    if trait not in TRAITS:
        raise RecipeError(f"PROSAIL gives no trait '{trait}'. {suggestion(str(trait), TRAITS)}")
    with _one_at_a_time:
        return _library(simulator, trait, count, seed)


@estimator
class Hybrid(Regressor):
    """A Gaussian process on simulated canopies estimates `trait`. The samples convert that to the
    target, and correct it further if that helps on samples left out. Needs the ``hybrid`` extra.

    Args:
        trait: What the target is closest to: ``cab``, ``lai``, ``leaf_biomass`` or
            ``canopy_chlorophyll``. `crop`, `ranges` and `sun` are those of `simulate`.
        screening: ``nrbo`` trains only on simulations that NRBO-AL keeps; ``random`` does the
            same from randomly chosen samples; ``none`` uses them all.
        local: First narrow the ranges to the training spectra.
    """

    trait: str = "cab"
    crop: str = "maize"
    ranges: Any = None
    sun: float = 30.0
    simulations: int = 1500
    screening: str | None = "none"
    local: bool = False
    random_state: int | None = 0

    def _head(self, rows: Rows) -> Sequence[Operation]:
        centres, angles = rows.features.axis(self, True), (self.number("sun", 0, 85), 0.0, 0.0)
        # A derivative or SNV leaves half of all values negative.
        if kind_of_values(rows.x) != "reflectance" or np.mean(rows.x < 0) > 0.1:
            raise RecipeError(
                "hybrid needs reflectance. Put only steps such as trim, crop, drop and sg "
                "before it."
            )
        inside = np.flatnonzero(within_prosail(centres))
        simulator = Simulator.of(centres, None, self.crop, self.ranges, angles)
        if self.local:
            self.ranges_ = narrowed(simulator, rows.x[:, inside], self.random_state or 0)
            simulator = Simulator.of(centres, None, self.crop, self.ranges_, angles)
        known = library(
            simulator, self.trait, self.whole("simulations", 200, 10_000), self.random_state
        )
        scores, head = run(known.front, np.ascontiguousarray(rows.x.T[inside])), known.head
        if self.screening and self.choice("screening", "nrbo", "random", "none") != "none":
            count, random = (
                min(max(10, -(-len(rows.y) // 10)), len(rows.y)),
                np.random.default_rng(self.random_state),
            )
            chosen = (
                farthest_first(scores.T, count)
                if self.screening == "nrbo"
                else random.permutation(len(rows.y))[:count].tolist()
            )
            labels = np.polyval(np.polyfit(run(head, scores)[0], rows.y, 1), known.labels)
            kept = screened(known.scores, labels, scores.T, rows.y, chosen, self.random_state)
            head, self.tuned_["simulations_kept"] = (
                _learnt(known.scores[kept], known.labels[kept]),
                len(kept),
            )
        both = Branches((head, ()))
        return [
            Affine.take(inside, len(centres)),
            *known.front,
            both,
            self._adapter(both(scores).T, rows),
        ]

    def _adapter(self, x: Floats, rows: Rows) -> Affine:
        """A line on the estimate, plus a ridge regression on the components, averaged over
        penalties by how well each predicts the groups left out."""
        centred, y = x - x.mean(axis=0), rows.y - rows.y.mean()
        groups = np.unique(rows.groups, return_inverse=True)[1]
        groups = groups if groups.max() > 2 else np.arange(len(y))
        spreads = (
            np.array([centred[:, 0].var(), *[centred[:, 1:].var(axis=0).sum()] * (x.shape[1] - 1)])
            + 1e-30
        )
        solutions, errors = [], []
        for trust in (0, 0.3, 3, 30, 300):
            prior = np.r_[1e4, np.full(x.shape[1] - 1, trust)] / spreads
            inverse = np.linalg.inv((centred * prior) @ centred.T + 1e4 + np.eye(len(y)))
            solutions.append(prior * (centred.T @ inverse @ y))
            errors.append(np.mean(group_errors(inverse, y, groups) ** 2) + 1e-300)
        belief = (np.array(errors) / min(errors)) ** (-(groups.max() + 1) / 4) * [3, 1, 1, 1, 1]
        weights = belief @ np.array(solutions) / belief.sum()
        return Affine.of([weights], rows.y.mean() - weights @ x.mean(axis=0))


def simulated_model(
    like: Any,
    trait: str = "cab",
    *,
    crop: str = "maize",
    ranges: Ranges | None = None,
    sun: float | str = 30.0,
    seed: int = 0,
) -> Model:
    """A model from simulations alone, in the trait's own units, and marked as not validated.

    The arguments are those of `simulate`. It maps only vegetation, by a mask on NDVI.
    """
    simulator = Simulator.of(*sensor_of(like), crop, ranges, (sun_over(like, sun), 0.0, 0.0))
    known, centres = (
        library(simulator, trait, Hybrid.simulations, seed),
        np.array(simulator.wavelengths),
    )
    plan = Plan(
        (Input(DATES[0], centres),), (*known.front, *known.head), (Output(trait, TRAITS[trait]),)
    )
    mask = "NDVI>0.3" if covered(centres, np.array([670.0, 800.0])).all() else ""
    return Model(
        plan,
        f"hybrid(trait={trait},crop={crop})",
        seed,
        centres,
        validation="not validated: it was trained on simulated spectra alone",
        mask=mask,
        training={"minimum": 0.0},
        simulated=True,
    )
