"""The default model: a weighted sum of unlike models on unlike views of the spectrum."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.ndimage import uniform_filter1d
from scipy.optimize import nnls
from sklearn.ensemble import ExtraTreesRegressor

from uavhsi.arrays import Floats
from uavhsi.engine.affine import Affine
from uavhsi.engine.dense import Dense
from uavhsi.engine.distances import Neighbours
from uavhsi.engine.operation import Operation
from uavhsi.engine.plan import Branches
from uavhsi.estimators.features import Features
from uavhsi.estimators.regressors.kernel_machines import squared_distances
from uavhsi.estimators.regressors.linear import PLSR
from uavhsi.estimators.regressors.lowering import lower
from uavhsi.estimators.regressors.matern import fit_process
from uavhsi.estimators.regressors.regressor import Regressor, standardising
from uavhsi.estimators.step import Rows, Step, estimator
from uavhsi.estimators.transforms.spectral import SNV, Absorbance, FirstDerivative, SavitzkyGolay
from uavhsi.wavelengths import segments

_REGIONS = 8
#: Finer bands are averaged down to about so many. With fewer than the least, it is no spectrum.
_BANDS, _FINE_BANDS, _LEAST_BANDS = 240, 500, 20
#: How strongly the weights are drawn towards equal ones, and the smallest that is worth mapping.
_SHRINKAGE, _LEAST_WEIGHT = 1.0, 0.02
#: Each member adds to the time of a map, and more than these add little to its accuracy.
_MOST_MEMBERS = 6


class View(NamedTuple):
    """The training rows after some operations."""

    steps: tuple[Operation, ...]
    rows: Rows

    def then(self, step: Step) -> "View":
        return View((*self.steps, *step.fit_rows(self.rows).operations_), self.rows.through(step))

    def times(self, operation: Operation, features: Features | None = None) -> "View":
        x = operation(np.ascontiguousarray(self.rows.x.T)).T
        return View(
            (*self.steps, operation),
            self.rows._replace(x=x, features=features or Features.of(tuple(range(x.shape[1])))),
        )

    def standardised(self) -> "View":
        return self.times(standardising(self.rows.x)[1])


class Member(NamedTuple):
    name: str
    steps: tuple[Operation, ...]
    held_out: Floats


@estimator
class Auto(Regressor):
    """Gaussian processes on several transforms of the spectrum, PLSR, neighbours and trees,
    stacked.

    Each is weighted by how it predicts groups that it has not seen. ``tuned_`` holds the weights.
    """

    random_state: int | None = 0

    def _head(self, rows: Rows) -> Sequence[Operation]:
        codes = np.unique(rows.groups, return_inverse=True)[1]
        rows = rows._replace(groups=codes if codes.max() else np.arange(len(codes)))
        members = list(self._members(rows))
        weights = _weights(np.array([member.held_out for member in members]) - rows.y)
        kept = [(member, weight) for member, weight in zip(members, weights) if weight]
        self.tuned_ = {member.name: round(float(weight), 2) for member, weight in kept}
        return [
            Branches(tuple(member.steps for member, _ in kept)),
            Affine.of([weights[weights > 0]]),
        ]

    def _members(self, rows: Rows) -> Iterator[Member]:
        views = _views(rows)
        for name, view in views.items():
            member, weighted = _process(f"gp {name}", view.standardised(), _REGIONS)
            yield member
            if name in ("absorbance", "snv", "absorbance slope", "features"):
                yield _process(f"gp whitened {name}", _whitened(weighted), 1)[0]
        yield _neighbours(views.get("absorbance", next(iter(views.values()))).standardised())
        folds, held_out = rows.folds(5, self.random_state), np.empty((2, len(rows.y)))
        chosen = [
            views[name]
            for name in ("absorbance", "snv", "slope", "absorbance slope", "features")
            if name in views
        ]
        wide = View((), rows).times(Branches(tuple(view.steps for view in chosen)))
        for train, test in folds:
            held_out[0, test] = (
                PLSR(random_state=self.random_state)
                .fit_rows(rows.take(train))
                .apply(rows.x[test])[:, 0]
                if len(train) > 1
                else rows.y[train]
            )
            held_out[1, test] = self._trees(wide.rows.take(train), 25).predict(wide.rows.x[test])
        yield Member(
            "plsr", PLSR(random_state=self.random_state).fit_rows(rows).operations_, held_out[0]
        )
        yield Member(
            "extra trees",
            (*wide.steps, *lower(self._trees(wide.rows, 100), wide.rows.x.shape[1])),
            held_out[1],
        )

    def _trees(self, rows: Rows, count: int) -> ExtraTreesRegressor:
        tried = min(rows.x.shape[1], round(2 * rows.x.shape[1] ** 0.5))
        return ExtraTreesRegressor(
            count,
            max_features=tried,
            min_samples_leaf=max(2, len(rows.y) // 250),
            random_state=self.random_state,
        ).fit(rows.x, rows.y)


def _views(rows: Rows) -> dict[str, View]:
    whole, centres = View((), rows), rows.features.wavelengths
    is_spectrum = (
        rows.features.named and (np.diff(centres) > 0).all() and len(centres) >= _LEAST_BANDS
    )
    if not is_spectrum or max(run.stop - run.start for run in segments(centres)) < 10:
        return {"features": whole}
    clean = _without_noise(whole)
    raw, coarse = _binned(clean, _BANDS), _binned(clean, _BANDS // 2)
    views = {
        "snv": coarse.then(SNV()),
        "slope": raw.then(SavitzkyGolay(7, 2, 1)),
        "curvature": raw.then(SavitzkyGolay(13, 2, 2)),
        "fine slope": _binned(clean, _FINE_BANDS).then(FirstDerivative()),
    }
    if np.mean(raw.rows.x <= 0) > 0.05:  # already transformed, and so has no logarithm
        views["features"] = raw
    else:
        logarithm = Absorbance(min(0.02 * float(np.median(raw.rows.x)), 1.0))
        views["absorbance"] = coarse.then(logarithm)
        views["absorbance slope"] = raw.then(logarithm).then(SavitzkyGolay(7, 2, 1))
        views["local absorbance"] = _locally_centred(views["absorbance"])
    return {name: view for name, view in views.items() if np.isfinite(view.rows.x).all()}


def _without_noise(view: View) -> View:
    """Without the stretches, such as water bands, that are ten times rougher than the rest."""
    x = view.rows.x
    rough = uniform_filter1d(np.pad(np.diff(x, 2, axis=1).std(axis=0), 1, "edge"), 9)
    kept = np.flatnonzero(rough <= max(10 * np.median(rough), 0.05 * np.median(np.abs(x))))
    return (
        view
        if len(kept) < 3 * _LEAST_BANDS
        else view.times(Affine.take(kept, x.shape[1]), view.rows.features.take(kept))
    )


def _binned(view: View, count: int) -> View:
    centres = view.rows.features.wavelengths
    if (size := round(len(centres) / count)) < 2:
        return view
    # Equal bins keep the spacing even, so each segment loses its last few bands.
    starts = np.concatenate(
        [np.arange(part.start, part.stop - size + 1, size) for part in segments(centres)]
    )
    columns = (starts[:, None] + np.arange(size)).ravel()
    matrix = sparse.csr_array(
        (np.full(len(columns), 1 / size), columns, np.arange(len(starts) + 1) * size),
        (len(starts), len(centres)),
    )
    return (
        view.times(Affine.of(matrix), Features.bands(matrix @ centres))
        if len(starts) >= _LEAST_BANDS
        else view
    )


def _locally_centred(view: View) -> View:
    """Each region less its own mean, which leaves the shape of its absorption features."""
    sizes = [len(part) for part in np.array_split(view.rows.x[0], _REGIONS)]
    return view.times(Affine.of(sparse.block_diag([np.eye(size) - 1 / size for size in sizes])))


def _whitened(view: View) -> View:
    """Principal components with the strong ones damped, so that faint features count too."""
    _, sizes, axes = np.linalg.svd(view.rows.x, full_matrices=False)
    count = min(80, len(sizes))
    return view.times(
        Dense(
            axes[:count] / np.sqrt(sizes[:count, None] + 0.03 * sizes[0] + 1e-300), np.zeros(count)
        )
    )


def _process(name: str, view: View, regions: int) -> tuple[Member, View]:
    process = fit_process(view.rows.x, view.rows.y, view.rows.groups, regions)
    weighted = view.times(Affine.scale(process.gains))
    return Member(name, (*weighted.steps, process.head), process.held_out), weighted


def _neighbours(view: View) -> Member:
    """The mean of the nearest samples, of as many as best predict the groups left out."""
    x, y, groups = view.rows.x, view.rows.y, view.rows.groups
    distances = np.where(np.equal.outer(groups, groups), np.inf, squared_distances(x, x))
    most = min(30, len(y) - np.bincount(groups).max())
    means = y[np.argsort(distances, axis=1)[:, :most]].cumsum(axis=1) / np.arange(1, most + 1)
    best = int(((means - y[:, None]) ** 2).sum(axis=0).argmin())
    return Member(
        "neighbours",
        (*view.steps, Neighbours(np.ascontiguousarray(x), y, best + 1, False)),
        means[:, best],
    )


def _weights(errors: Floats) -> Floats:
    """Non-negative weights that sum to one, and give the least squared error with a penalty."""
    scaled = errors.T / (np.sqrt((errors**2).sum(axis=1).min()) or 1.0)
    kept = np.arange(len(errors))
    while True:
        design = np.vstack(
            [scaled[:, kept], _SHRINKAGE * np.eye(len(kept)), np.full(len(kept), 100.0)]
        )
        found = nnls(design, np.r_[np.zeros(len(design) - 1), 100.0], maxiter=1000)[0]
        if len(kept) <= _MOST_MEMBERS and found.min() >= _LEAST_WEIGHT:
            return np.bincount(kept, found / found.sum(), len(errors))
        kept = np.delete(kept, found.argmin())
