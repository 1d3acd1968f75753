"""The spectra of simulated soil, leaves and shade.

They are a caricature, with the right features in the right places, and no substitute for a
radiative transfer model. Wavelengths run down the first axis, and places along the second.
"""

import numpy as np

from uavhsi.arrays import Floats


def _bump(wavelengths: Floats, centre: float, width: float) -> Floats:
    return np.exp(-0.5 * ((wavelengths - centre) / width) ** 2)


def soil_reflectance(wavelengths: Floats, brightness: Floats) -> Floats:
    """A brown soil, times the `brightness` of each place."""
    spectrum = 0.08 + 0.2 / (1 + np.exp((680 - wavelengths[:, None]) / 170))
    return spectrum.astype(np.float32) * brightness.astype(np.float32)


def canopy_reflectance(
    wavelengths: Floats, spad: Floats, leaf_area: Floats, soil: Floats
) -> Floats:
    """Soil seen through a canopy whose leaves absorb and scatter."""
    nm = wavelengths[:, None]
    pigments = (
        0.10 / (1 + np.exp((nm - 505) / 12))
        + 0.075 * _bump(nm, 672, 19)
        + 0.028 * _bump(nm, 620, 48)
        + 0.007 * _bump(nm, 545, 45)
    )
    water_and_walls = (
        0.03
        + 0.05 * _bump(nm, 975, 28)
        + 0.09 * _bump(nm, 1200, 45)
        + 1.2 * _bump(nm, 1450, 55)
        + 2.5 * _bump(nm, 1940, 65)
        + 0.5 * np.clip((nm - 1300) / 1200, 0, 1)
    )
    chlorophyll = (0.14 * spad**1.5).astype(np.float32)
    absorption = pigments.astype(np.float32) * chlorophyll + water_and_walls.astype(np.float32)
    loss = np.sqrt(0.89 - 0.83 * np.exp(-absorption))
    deep_canopy = (1 - loss) / (1 + loss)
    return deep_canopy + (soil - deep_canopy) * np.exp(-1.4 * loss * leaf_area.astype(np.float32))


def light_in_shade(wavelengths: Floats) -> Floats:
    """The share of full light that reaches shade: blue sky, and the infrared that leaves pass."""
    nm = wavelengths[:, None]
    sky = 0.22 * (550 / nm) ** 1.5
    through_leaves = 0.35 / (1 + np.exp((715 - nm) / 12))
    return (sky + through_leaves).astype(np.float32)


def pattern(x: Floats, y: Floats, length: float, seed: list[int]) -> Floats:
    """A smooth pattern of about unit variance, whose waves are `length` metres long."""
    turns, phases = 2 * np.pi * np.random.default_rng(seed).random((2, 4, 1))
    waves = np.sin(2 * np.pi / length * (np.cos(turns) * x + np.sin(turns) * y) + phases)
    return waves.sum(axis=0) / 2**0.5
