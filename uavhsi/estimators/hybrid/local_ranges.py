"""PROSAIL's ranges, narrowed to what a site's measured spectra show."""

from functools import partial

import numpy as np

from uavhsi.arrays import Floats
from uavhsi.engine.model import require_reflectance
from uavhsi.errors import InputError
from uavhsi.estimators.hybrid.efast import efast
from uavhsi.estimators.hybrid.optimisers import sparrow_search
from uavhsi.estimators.hybrid.screening import farthest_first
from uavhsi.estimators.hybrid.simulation import Ranges, Simulator, within_prosail
from uavhsi.io.tables.reading import Table
from uavhsi.io.tables.spectra_tables import load_spectra
from uavhsi.parallel import in_parallel

_SPECTRA, _SENSITIVE, _PADDING = 8, 0.1, 0.1


def local_ranges(
    table: Table,
    *,
    crop: str = "maize",
    ranges: Ranges | None = None,
    sun: float = 30.0,
    seed: int = 0,
) -> dict[str, tuple[float, float]]:
    """Ranges for `simulate`, from fitting PROSAIL to a table's most different spectra.

    A parameter to which no band is sensitive (EFAST) is fixed at its median fit. To validate a
    model that uses such ranges, let ``hybrid(local=true)`` find them inside each fold.
    """
    spectra = load_spectra(table)
    require_reflectance(spectra.values, "PROSAIL", spectra.name)
    values = spectra.values[:, within_prosail(spectra.wavelengths)]
    if not len(values := values[np.isfinite(values).all(axis=1)]):
        raise InputError(f"{spectra.name} has no whole spectrum.")
    return narrowed(
        Simulator.of(spectra.wavelengths, None, crop, ranges, (sun, 0.0, 0.0)), values, seed
    )


def narrowed(simulator: Simulator, measured: Floats, seed: int) -> dict[str, tuple[float, float]]:
    chosen = measured[farthest_first(measured, _SPECTRA)]
    fits = np.array(
        list(in_parallel(partial(_inverted, simulator, seed), list(chosen), "Fitting PROSAIL"))
    )
    sensitive = (
        efast(simulator.spectra, len(simulator.ranges), 257, seed)[1].max(axis=1) > _SENSITIVE
    )
    ends = np.where(
        sensitive,
        [fits.min(axis=0) - _PADDING, fits.max(axis=0) + _PADDING],
        np.median(fits, axis=0),
    )
    found = simulator.parameters(ends.clip(0, 1))
    return {name: (float(found[name][0]), float(found[name][1])) for name, *_ in simulator.ranges}


def _inverted(simulator: Simulator, seed: int, spectrum: Floats) -> Floats:
    return sparrow_search(
        lambda unit: float(np.mean((simulator.spectrum(unit) - spectrum) ** 2)),
        len(simulator.ranges),
        20,
        50,
        seed,
    )
