"""The extended Fourier amplitude sensitivity test (Saltelli et al. 1999)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats
from uavhsi.errors import InputError
from uavhsi.estimators.hybrid.simulation import Ranges, Simulator, sensor_of, sun_over

_HARMONICS = 4


def efast(
    model: Callable[[Floats], Floats], parameters: int, runs: int, seed: int
) -> tuple[Floats, Floats]:
    """First-order and total indices, as (parameters, outputs), of a model on the unit cube."""
    if not 4 * _HARMONICS**2 < runs <= 100_000:
        raise InputError(
            f"EFAST needs {4 * _HARMONICS**2 + 1} to 100,000 runs for each parameter, not {runs}."
        )
    own, random = (runs - 1) // (2 * _HARMONICS), np.random.default_rng(seed)
    top = own // (2 * _HARMONICS)
    others = (
        np.linspace(1, top, parameters - 1).astype(int)
        if top >= parameters - 1
        else np.arange(parameters - 1) % top + 1
    )
    first, total = [], []
    for parameter in range(parameters):
        # Each has its own phase, or parameters that share a frequency would move as one.
        angles = np.outer(
            2 * np.pi * np.arange(runs) / runs, np.insert(others, parameter, own)
        ) + 2 * np.pi * random.random(parameters)
        power = (
            np.abs(
                np.fft.rfft(model(0.5 + np.arcsin(np.sin(angles)) / np.pi), axis=0)[
                    1 : (runs + 1) // 2
                ]
            )
            ** 2
        )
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
    """Each PROSAIL parameter's share of the variance in each band: ``first_order`` and ``total``.

    The arguments are those of `simulate`, with so many `runs` for each parameter.
    """
    simulator = Simulator.of(*sensor_of(like), crop, ranges, (sun_over(like, sun), 0.0, 0.0))
    first, total = efast(simulator.spectra, len(simulator.ranges), runs, seed)
    index = pd.MultiIndex.from_product(
        [[name for name, *_ in simulator.ranges], simulator.wavelengths],
        names=["parameter", "wavelength"],
    )
    return pd.DataFrame({"first_order": first.ravel(), "total": total.ravel()}, index).reset_index()
