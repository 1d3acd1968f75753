"""A genetic search for the bands with the lowest RMSECV."""

import numpy as np

from uavhsi.estimators.selectors.selector import Selection, Selector, validator
from uavhsi.estimators.step import Rows, estimator

_ELITES, _TOURNAMENT, _CROSSOVER = 2, 3, 0.8


@estimator
class GA(Selector):
    """Evolve sets of `min_bands` to `max_bands` bands, by tournaments, crossover and mutation."""

    min_bands: int = 5
    max_bands: int = 25
    population: int = 50
    generations: int = 30
    max_components: int = 10
    folds: int = 5
    random_state: int | None = 0

    def _select(self, rows: Rows) -> Selection:
        size, total = self.whole("population", _ELITES + 1, 10_000), len(rows.features)
        fewest = self.whole("min_bands", 1)
        fewest, most = min(fewest, total), min(self.whole("max_bands", fewest), total)
        random, scorer = (
            np.random.default_rng(self.random_state),
            validator(self, rows).for_many_subsets(),
        )
        known: dict[bytes, float] = {}

        def resized(masks: np.ndarray, counts: np.ndarray) -> np.ndarray:
            for mask, count, wanted in zip(masks, masks.sum(axis=1), counts):
                if count != wanted:
                    flippable = np.flatnonzero(mask if count > wanted else ~mask)
                    mask[random.choice(flippable, abs(count - wanted), replace=False)] ^= True
            return masks

        masks = resized(np.zeros((size, total), bool), random.integers(fewest, most + 1, size))
        history = []
        for _ in range(self.whole("generations", 0, 10_000) + 1):
            keys = [row.tobytes() for row in np.packbits(masks, axis=1)]
            if new := {key: i for i, key in enumerate(keys) if key not in known}:
                known.update(zip(new, scorer.best_of_each(masks[list(new.values())])))
            errors = np.array([known[key] for key in keys])
            ranked = masks[np.argsort(errors, kind="stable")]
            history.append((ranked[0].sum(), errors.min(), errors.mean()))
            first, second = ranked[
                random.integers(0, size, (2, size - _ELITES, _TOURNAMENT)).min(axis=2)
            ]
            differing = np.nonzero(
                (first != second) & (random.random((len(first), 1)) < _CROSSOVER)
            )
            first[differing] ^= random.random(len(differing[0])) < 0.5
            first.reshape(-1)[
                random.integers(0, first.size, random.binomial(first.size, 1 / total))
            ] ^= True
            masks = np.vstack(
                [ranked[:_ELITES], resized(first, first.sum(axis=1).clip(fewest, most))]
            )
        trace = {"iteration": range(len(history))} | dict(
            zip(("bands", "rmsecv", "mean_rmsecv"), zip(*history))
        )
        return np.flatnonzero(masks[0]), trace
