"""Two-dimensional correlation spectroscopy (Noda), and band selection by its peaks."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats, Ints
from uavhsi.errors import InputError
from uavhsi.estimators.features import REPEAT
from uavhsi.estimators.selectors.selector import Selection, Selector, largest
from uavhsi.estimators.step import Rows, estimator


class CorrelationMaps(NamedTuple):
    """Square tables, labelled by band on both sides."""

    synchronous: pd.DataFrame
    asynchronous: pd.DataFrame


def correlation_2d(
    spectra: Any, perturbation: Any = None, *, classes: int | None = 10
) -> CorrelationMaps:
    """Generalised 2D correlation of spectra, one to a row, along a perturbation such as a trait.

    Args:
        perturbation: Any spacing and order. Without it, the rows are evenly spaced as they stand.
        classes: Spectra are first averaged within so many quantile classes of the perturbation,
            since close values would dominate the asynchronous map. None averages only ties.
    """
    frame = pd.DataFrame(spectra)
    t = np.arange(len(frame)) if perturbation is None else np.asarray(perturbation, float)
    dynamic, weighted, hilbert = _dynamic(
        frame.to_numpy(float), t, None if perturbation is None else classes
    )
    return _labelled(weighted.T @ dynamic, weighted.T @ hilbert @ dynamic, frame.columns)


def two_trace_correlation(first: Any, second: Any) -> CorrelationMaps:
    """2T2D correlation between two spectra, or between the means of two tables of spectra."""
    s, r = (
        pd.DataFrame(side).mean() if np.ndim(side) == 2 else pd.Series(side)
        for side in (first, second)
    )
    if not s.index.equals(r.index):
        raise InputError("The two stages need the same bands.")
    return _labelled(
        (np.outer(s, s) + np.outer(r, r)) / 2, (np.outer(s, r) - np.outer(r, s)) / 2, s.index
    )


def _labelled(synchronous: Floats, asynchronous: Floats, bands: pd.Index) -> CorrelationMaps:
    return CorrelationMaps(
        pd.DataFrame(synchronous, bands, bands), pd.DataFrame(asynchronous, bands, bands)
    )


def _dynamic(x: Floats, t: Floats, classes: int | None) -> tuple[Floats, Floats, Floats]:
    """The centred spectra in order, the same times their weights, and the Hilbert–Noda matrix."""
    levels, label = np.unique(t, return_inverse=True)
    if classes is not None and len(levels) > classes:
        label = np.unique(
            np.searchsorted(np.quantile(t, np.arange(1, classes) / classes), t), return_inverse=True
        )[1]
    if label.max() < 1:
        raise InputError("2D correlation needs a perturbation with at least two values.")
    members = np.equal.outer(np.arange(label.max() + 1), label) / np.bincount(label)[:, None]
    x, t = members @ x, members @ t
    padded = np.r_[2 * t[0] - t[1], t, 2 * t[-1] - t[-2]]
    weights, gaps = padded[2:] - padded[:-2], t - t[:, None]
    dynamic = x - weights @ x / weights.sum()
    hilbert = np.divide(weights, 2 * np.pi * gaps, out=np.zeros(gaps.shape), where=gaps != 0)
    return dynamic, dynamic * weights[:, None] / (2 * (t[-1] - t[0])), hilbert


def peaks(power: Floats, centres: Floats, prominence: float, apart: float) -> Ints:
    """Local maxima that stand out by a share of the highest, strongest first, so far `apart`."""
    from scipy.signal import find_peaks

    found = find_peaks(np.r_[0, power, 0], prominence=prominence * power.max())[0] - 1
    kept: list[int] = []
    for peak in found[largest(power[found], len(found))]:
        if all(abs(centres[peak] - centres[other]) >= apart for other in kept):
            kept.append(peak)
    return np.array(kept or [int(power.argmax())])


def cross_peaks(asynchronous: Floats, centres: Floats, count: int, apart: float) -> list[int]:
    """Both bands of the strongest peaks of an asynchronous map."""
    from scipy.ndimage import maximum_filter

    size, kept = np.abs(np.triu(asynchronous)), list[tuple[int, int]]()
    tops = np.argwhere((size == maximum_filter(size, 3)) & (size > 0))
    for pair in tops[largest(size[tuple(tops.T)], len(tops))]:
        if len(kept) == count:
            break
        if all(np.abs(centres[pair] - centres[list(other)]).max() >= apart for other in kept):
            kept.append(tuple(pair))
    return [band for pair in kept for band in pair]


@estimator
class Cos2D(Selector):
    """Keep the autopeaks of the synchronous map along the target. ``fd+cos2d`` is 1Der-2DCOS.

    Args:
        classes: The quantile classes of the target, whose mean spectra are correlated.
        prominence: The share of the highest peak by which another must stand out.
        apart: The least distance between peaks, in nanometres.
        asynchronous: Also keep both bands of so many peaks of the asynchronous map.
    """

    classes: int = 10
    prominence: float = 0.05
    apart: float = 10.0
    asynchronous: int = 0
    top: int | None = None

    def _select(self, rows: Rows) -> Selection:
        centres, apart = rows.features.axis(self), self.number("apart", 0, 1e4)
        dynamic, weighted, hilbert = _dynamic(rows.x, rows.y, self.whole("classes", 2))
        power = (weighted * dynamic).sum(axis=0)
        kept = list(
            peaks(power, centres, self.number("prominence", 0, 1), apart)[
                : None if self.top is None else self.whole("top", 1)
            ]
        )
        if self.whole("asynchronous", 0):
            kept += cross_peaks(weighted.T @ hilbert @ dynamic, centres, self.asynchronous, apart)
        return kept, {"feature": rows.features.names, "autopower": power}


@estimator
class TwoTrace(Selector):
    """2T2D-COS between the mean spectra of two dates. Keeps both dates' values at its peaks.

    It never sees the target, so its bands are steady whether or not they are relevant.
    """

    asynchronous: int = 6
    prominence: float = 0.05
    apart: float = 10.0

    def _select(self, rows: Rows) -> Selection:
        names = rows.features.index
        later = names.get_indexer([f"{name}{REPEAT}2" for name in names])
        if not len(first := np.flatnonzero(later >= 0)):
            raise InputError(
                "two_trace needs the same bands at two dates. Give the later table with --second."
            )
        centres, apart = rows.features.take(first).axis(self), self.number("apart", 0, 1e4)
        synchronous, asynchronous = (
            side.to_numpy()
            for side in two_trace_correlation(rows.x[:, first], rows.x[:, later[first]])
        )
        kept = [
            *peaks(synchronous.diagonal(), centres, self.number("prominence", 0, 1), apart),
            *cross_peaks(asynchronous, centres, self.whole("asynchronous", 0), apart),
        ]
        return np.r_[first[kept], later[first[kept]]], {
            "feature": names[first],
            "autopower": synchronous.diagonal(),
        }
