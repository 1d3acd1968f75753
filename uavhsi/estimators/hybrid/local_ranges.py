"""PROSAIL's ranges, narrowed to what a site's measured spectra show."""

from functools import lru_cache, partial

import numpy as np

from uavhsi.arrays import Bools, Floats
from uavhsi.engine.model import require_reflectance
from uavhsi.errors import InputError
from uavhsi.estimators.hybrid.efast import efast
from uavhsi.estimators.hybrid.optimisers import sparrow_search
from uavhsi.estimators.hybrid.screening import farthest_first
from uavhsi.estimators.hybrid.simulation import Ranges, Simulator, within_prosail
from uavhsi.io.tables.reading import Table
from uavhsi.io.tables.spectra_tables import load_spectra
from uavhsi.parallel import in_parallel

#: So many of the most different spectra are fitted, each by so many sparrows in so many turns.
_SPECTRA = 8
_SPARROWS = 20
_TURNS = 50
#: A parameter that explains less than this share of every band, in so many runs, is fixed.
_SENSITIVE = 0.1
_RUNS = 257
#: Fits are rough, so each range is widened by this share of its preset on both sides.
_PADDING = 0.1


def local_ranges(
    table: Table,
    *,
    crop: str = "maize",
    ranges: Ranges | None = None,
    sun: float = 30.0,
    seed: int = 0,
) -> dict[str, tuple[float, float]]:
    """Narrow the ranges of `simulate`, by fitting PROSAIL to a table's most different spectra.

    A parameter to which no band is sensitive (EFAST) is fixed at its median fit. To validate a
    model that uses such ranges, let ``hybrid(local=true)`` find them inside each fold.

    Parameters
    ----------
    table : table
        Measured reflectance spectra.
    crop, ranges, seed
        As in `simulate`. They give the ranges to start from.
    sun : float
        The sun's zenith angle in degrees.

    Returns
    -------
    dict
        Each parameter's lowest and highest value.

    Examples
    --------
    >>> measured = uavhsi.simulate("sample_cubes/flight.hdr", 1)
    >>> uavhsi.local_ranges(measured, ranges={"n": 1.5})["n"]
    (1.5, 1.5)
    """
    spectra = load_spectra(table)
    require_reflectance(spectra.values, "PROSAIL", spectra.name, is_table=True)
    values = spectra.values[:, within_prosail(spectra.wavelengths)]
    values = values[np.isfinite(values).all(axis=1)]
    if not len(values):
        raise InputError(f"{spectra.name} has no whole spectrum.")
    simulator = Simulator.of(spectra.wavelengths, spectra.fwhm, crop, ranges, (sun, 0.0, 0.0))
    return narrowed(simulator, values, seed)


def narrowed(simulator: Simulator, measured: Floats, seed: int) -> dict[str, tuple[float, float]]:
    chosen = [tuple(measured[row]) for row in farthest_first(measured, _SPECTRA)]
    fits = np.array(
        list(in_parallel(partial(_inverted, simulator, seed), chosen, "Fitting PROSAIL"))
    )
    spanned = [fits.min(axis=0) - _PADDING, fits.max(axis=0) + _PADDING]
    ends = np.where(_sensitive(simulator, seed), spanned, np.median(fits, axis=0))
    found = simulator.parameters(ends.clip(0, 1))
    return {name: (float(found[name][0]), float(found[name][1])) for name, *_ in simulator.ranges}


@lru_cache(maxsize=8)
def _sensitive(simulator: Simulator, seed: int) -> Bools:
    """It depends on no measurement, so every fold shares it."""
    _, total = efast(simulator.spectra, len(simulator.ranges), _RUNS, seed)
    return total.max(axis=1) > _SENSITIVE


@lru_cache(maxsize=8 * _SPECTRA)
def _inverted(simulator: Simulator, seed: int, measured: tuple[float, ...]) -> Floats:
    """Folds mostly choose the same spectra, and a fit depends on its own spectrum alone."""
    spectrum = np.array(measured)

    def misfit(unit: Floats) -> float:
        return float(np.mean((simulator.spectrum(unit) - spectrum) ** 2))

    return sparrow_search(misfit, len(simulator.ranges), _SPARROWS, _TURNS, seed)
