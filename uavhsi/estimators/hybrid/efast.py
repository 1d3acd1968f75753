"""The extended Fourier amplitude sensitivity test (Saltelli et al. 1999)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats
from uavhsi.errors import InputError
from uavhsi.estimators.hybrid.simulation import Ranges, simulator_like

#: The multiples of a parameter's frequency that count as its own effect, as is customary.
_HARMONICS = 4
_MOST_RUNS = 100_000


def efast(
    model: Callable[[Floats], Floats], parameters: int, runs: int, seed: int
) -> tuple[Floats, Floats]:
    """First-order and total indices, as (parameters, outputs), of a model on the unit cube."""
    fewest = 4 * _HARMONICS**2 + 1
    if not fewest <= runs <= _MOST_RUNS:
        raise InputError(
            f"EFAST needs {fewest} to {_MOST_RUNS:,} runs for each parameter, not {runs}."
        )
    random = np.random.default_rng(seed)
    own = (runs - 1) // (2 * _HARMONICS)
    top = own // (2 * _HARMONICS)
    if top >= parameters - 1:
        others = np.linspace(1, top, parameters - 1).astype(int)
    else:
        others = np.arange(parameters - 1) % top + 1
    turns = np.arange(runs) / runs
    first = []
    total = []
    for parameter in range(parameters):
        frequencies = np.insert(others, parameter, own)
        # Each has its own phase, or parameters that share a frequency would move as one.
        angles = 2 * np.pi * (np.outer(turns, frequencies) + random.random(parameters))
        outputs = model(0.5 + np.arcsin(np.sin(angles)) / np.pi)
        power = np.abs(np.fft.rfft(outputs, axis=0)[1 : (runs + 1) // 2]) ** 2
        power /= power.sum(axis=0) + 1e-300
        first.append(power[own - 1 :: own][:_HARMONICS].sum(axis=0))
        total.append(power[own // 2 :].sum(axis=0))
    return np.array(first), np.array(total)


def sensitivity(
    like: Any,
    *,
    crop: str = "maize",
    ranges: Ranges | None = None,
    sun: float | str = 30.0,
    runs: int = 1025,
    seed: int = 0,
) -> pd.DataFrame:
    """Find how much each PROSAIL parameter moves each band. Needs the ``hybrid`` extra.

    Parameters
    ----------
    like, crop, ranges, sun, seed
        As in `simulate`.
    runs : int
        The number of simulations for each parameter.

    Returns
    -------
    pandas.DataFrame
        For each ``parameter`` and ``wavelength`` (nm), its share of the band's variance: by itself
        (``first_order``), and with its interactions (``total``).

    Examples
    --------
    >>> list(uavhsi.sensitivity("sample_cubes/flight.hdr", runs=65))
    ['parameter', 'wavelength', 'first_order', 'total']
    """
    simulator = simulator_like(like, crop, ranges, sun)
    first, total = efast(simulator.spectra, len(simulator.ranges), runs, seed)
    index = pd.MultiIndex.from_product(
        [[name for name, *_ in simulator.ranges], simulator.wavelengths],
        names=["parameter", "wavelength"],
    )
    return pd.DataFrame({"first_order": first.ravel(), "total": total.ravel()}, index).reset_index()
