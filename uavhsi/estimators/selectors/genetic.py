"""A genetic search for the bands with the lowest RMSECV."""

import numpy as np

from uavhsi.arrays import Bools, Ints
from uavhsi.estimators.selectors.selector import Selection, Selector, validator
from uavhsi.estimators.step import Rows, estimator

#: The best sets, which pass on unchanged; the sets among which each parent is the best;
_ELITES = 2
_TOURNAMENT = 3
#: and the share of children that have bands from two parents.
_CROSSOVER = 0.8


@estimator
class GA(Selector):
    """Evolve sets of bands by tournaments, crossover and mutation, towards the lowest RMSECV.

    Parameters
    ----------
    min_bands : int
        The fewest bands to keep.
    max_bands : int
        The most bands to keep.
    population : int
        The number of sets in each generation.
    generations : int
        The number of generations.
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

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.GA(generations=5).fit(spectra, table["SPAD"])
    >>> step.transform(spectra).shape[1] < spectra.shape[1]
    True
    """

    min_bands: int = 5
    max_bands: int = 25
    population: int = 50
    generations: int = 30
    max_components: int = 10
    folds: int = 5
    random_state: int | None = 0

    def _select(self, rows: Rows) -> Selection:
        size = self.whole("population", _ELITES + 1, 10_000)
        total = len(rows.features)
        fewest = min(self.whole("min_bands", 1), total)
        most = min(self.whole("max_bands", self.min_bands), total)
        random = np.random.default_rng(self.random_state)
        scorer = validator(self, rows).for_many_subsets()
        masks = np.zeros((size, total), bool)
        _resize(masks, random.integers(fewest, most + 1, size), random)
        known: dict[bytes, float] = {}
        history = []
        for _ in range(self.whole("generations", 0, 10_000) + 1):
            keys = [row.tobytes() for row in np.packbits(masks, axis=1)]
            if new := {key: i for i, key in enumerate(keys) if key not in known}:
                known.update(zip(new, scorer.best_of_each(masks[list(new.values())])))
            errors = np.array([known[key] for key in keys])
            ranked = masks[np.argsort(errors, kind="stable")]
            history.append((ranked[0].sum(), errors.min(), errors.mean()))
            children = _children(ranked, random)
            _resize(children, children.sum(axis=1).clip(fewest, most), random)
            masks = np.vstack([ranked[:_ELITES], children])
        columns = dict(zip(("bands", "rmsecv", "mean_rmsecv"), zip(*history)))
        return np.flatnonzero(masks[0]), {"iteration": range(len(history)), **columns}


def _children(ranked: Bools, random: np.random.Generator) -> Bools:
    """From sets of bands in order of merit. Each child has one mutation on average."""
    size, total = ranked.shape
    winners = random.integers(0, size, (2, size - _ELITES, _TOURNAMENT)).min(axis=2)
    children, partners = ranked[winners]
    crossed = random.random((len(children), 1)) < _CROSSOVER
    differing = np.nonzero((children != partners) & crossed)
    children[differing] ^= random.random(len(differing[0])) < 0.5
    mutations = random.binomial(children.size, 1 / total)
    children.reshape(-1)[random.integers(0, children.size, mutations)] ^= True
    return children


def _resize(masks: Bools, counts: Ints, random: np.random.Generator) -> None:
    """Add or drop random bands, until each set has its count."""
    for mask, count, wanted in zip(masks, masks.sum(axis=1), counts):
        if count != wanted:
            flippable = np.flatnonzero(mask if count > wanted else ~mask)
            mask[random.choice(flippable, abs(count - wanted), replace=False)] ^= True
