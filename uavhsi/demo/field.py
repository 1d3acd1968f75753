"""A simulated field trial, defined everywhere on the ground, so that any strip can fly over it.

The optics are a caricature, with the right features in the right places. They are no substitute
for a radiative transfer model.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS

from uavhsi.arrays import Array, Floats, Ints
from uavhsi.io.rasters.grid import Grid

EAST, NORTH, EPSG = 500_000.0, 5_800_000.0, 32633
PANELS = (0.04, 0.22, 0.55)
#: Metres: the side of a plot, the soil between plots, and the headland that holds the panels.
PLOT, ALLEY, HEADLAND = 1.6, 0.4, 2.0
_PITCH = PLOT + ALLEY


class Truth(NamedTuple):
    """What stands at each place. SPAD and biomass (g/m²) are NaN outside the plots."""

    spad: Floats
    biomass: Floats
    leaf_area: Floats
    #: The number of the panel, or -1.
    panel: Ints


def _bump(wavelengths: Floats, centre: float, width: float) -> Floats:
    return np.exp(-0.5 * ((wavelengths - centre) / width) ** 2)


@dataclass(frozen=True)
class Field:
    rows: int = 7
    columns: int = 10
    seed: int = 0
    #: The least and the greatest leaf area index of a plot.
    leaf_area: tuple[float, float] = (1.2, 4.5)

    @cached_property
    def _plots(self) -> Floats:
        """SPAD, leaf area index and grams for each unit of it, as (3, rows, columns)."""
        random, shape = np.random.default_rng(self.seed), (self.rows, self.columns)
        nitrogen, growth = random.random((2, *shape))
        leaf_area = np.interp(0.3 * nitrogen + 0.7 * growth, [0, 1], self.leaf_area)
        return np.array([28 + 30 * nitrogen, leaf_area, random.normal(190, 6, shape)])

    def grid(self, pixel: float) -> Grid:
        height, width = HEADLAND + self.rows * _PITCH, ALLEY + self.columns * _PITCH
        return Grid(
            round(height / pixel),
            round(width / pixel),
            Affine(pixel, 0, EAST, 0, -pixel, NORTH),
            CRS.from_epsg(EPSG),
        )

    def plot_outlines(self) -> Array:
        row, column = np.divmod(np.arange(self.rows * self.columns), self.columns)
        left, top = EAST + ALLEY + column * _PITCH, NORTH - HEADLAND - row * _PITCH
        return shapely.box(left, top - PLOT, left + PLOT, top)

    def panel_outlines(self) -> Array:
        left = EAST + ALLEY + 1.2 * np.arange(len(PANELS))
        return shapely.box(left, NORTH - 1.4, left + 0.8, NORTH - 0.6)

    def _wave(self, x: Floats, y: Floats, length: float, salt: int) -> Floats:
        """A smooth pattern of about unit variance."""
        turns, phases = 2 * np.pi * np.random.default_rng([self.seed, salt]).random((2, 4, 1))
        return (
            np.sin(
                2 * np.pi / length * (np.cos(turns) * (x - EAST) + np.sin(turns) * (y - NORTH))
                + phases
            ).sum(axis=0)
            / 2**0.5
        )

    def truth(self, x: Floats, y: Floats) -> Truth:
        (column, across), (row, down) = (
            np.divmod(x - EAST - ALLEY, _PITCH),
            np.divmod(NORTH - HEADLAND - y, _PITCH),
        )
        planted = (
            (across < PLOT)
            & (down < PLOT)
            & (column >= 0)
            & (column < self.columns)
            & (row >= 0)
            & (row < self.rows)
        )
        spad, leaf_area, grams = self._plots[
            :, row.clip(0, self.rows - 1).astype(int), column.clip(0, self.columns - 1).astype(int)
        ]
        leaf_area = np.where(planted, leaf_area * (1 + 0.07 * self._wave(x, y, 1.7, 1)), 0)
        panel = np.full(len(x), -1)
        for number, (left, bottom, right, top) in enumerate(shapely.bounds(self.panel_outlines())):
            panel[(left <= x) & (x < right) & (bottom < y) & (y <= top)] = number
        spad = spad + 1.2 * self._wave(x, y, 2.3, 2)
        return Truth(
            np.where(planted, spad, np.nan),
            np.where(planted, leaf_area * grams, np.nan),
            leaf_area,
            panel,
        )

    def reflectance(self, x: Floats, y: Floats, wavelengths: Floats) -> Floats:
        """(bands, places), float32: soil seen through a canopy whose leaves absorb and scatter."""
        truth, nm = self.truth(x, y), wavelengths[:, None]
        pigments = (
            0.10 / (1 + np.exp((nm - 505) / 12))
            + 0.075 * _bump(nm, 672, 19)
            + 0.028 * _bump(nm, 620, 48)
            + 0.007 * _bump(nm, 545, 45)
        )
        rest = (
            0.03
            + 0.05 * _bump(nm, 975, 28)
            + 0.09 * _bump(nm, 1200, 45)
            + 1.2 * _bump(nm, 1450, 55)
            + 2.5 * _bump(nm, 1940, 65)
            + 0.5 * np.clip((nm - 1300) / 1200, 0, 1)
        )
        chlorophyll = 0.14 * np.nan_to_num(truth.spad, nan=40) ** 1.5
        pigments, rest, chlorophyll, leaf_area = (
            part.astype(np.float32) for part in (pigments, rest, chlorophyll, truth.leaf_area)
        )
        loss = np.sqrt(0.89 - 0.83 * np.exp(-(pigments * chlorophyll + rest)))
        deep = (1 - loss) / (1 + loss)
        soil = (0.08 + 0.2 / (1 + np.exp((680 - nm) / 170))).astype(np.float32) * (
            1 + 0.08 * self._wave(x, y, 5.1, 3)
        ).astype(np.float32)
        values = deep + (soil - deep) * np.exp(-1.4 * loss * leaf_area)
        values *= (1 + 0.015 * self._wave(x, y, 0.9, 4)).astype(np.float32)
        values[:, truth.panel >= 0] = np.array(PANELS)[truth.panel[truth.panel >= 0]]
        return values
