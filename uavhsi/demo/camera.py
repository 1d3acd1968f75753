"""A simulated 12-bit push-broom camera."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
from affine import Affine

from uavhsi.arrays import Array, Floats
from uavhsi.io.rasters.cube_writers import write_envi_cube
from uavhsi.io.rasters.grid import Grid, Window
from uavhsi.parallel import in_parallel

_SATURATION = 4095
#: The light that the air scatters into the lens, as a reflectance.
_HAZE = 0.012


class Scene(Protocol):
    def reflectance(self, x: Floats, y: Floats, wavelengths: Floats) -> Floats:
        """(bands, places) at map coordinates."""


@dataclass(frozen=True)
class Camera:
    bands: int = 224
    #: The share of light lost at the edge of the swath.
    vignetting: float = 0.0
    #: 1 is photon and read noise as in a good camera.
    noise: float = 1.0
    seed: int = 0
    #: The counts in darkness. The half makes up for rounding down.
    dark: float = 96.5

    @property
    def wavelengths(self) -> Floats:
        return np.linspace(400, 1000, self.bands).round(2)

    def fly(self, scene: Scene, grid: Grid, header: Path, exposure: float = 1.0) -> Path:
        """Write the raw counts of one strip."""
        return self._record(partial(self._light, scene, grid, exposure), grid, header)

    def stare(self, reflectance: float, columns: int, header: Path) -> Path:
        """Write the counts of a reference that fills the view; zero for the lens cap."""
        return self._record(
            partial(self._flat, reflectance), Grid(12, columns, Affine.identity()), header
        )

    def _light(self, scene: Scene, grid: Grid, exposure: float, tile: Window) -> Floats:
        rows, cols = tile.pixels()
        x, y = grid.transform @ (cols + 0.5, rows + 0.5)
        return exposure * (scene.reflectance(x, y, self.wavelengths) + _HAZE)

    def _flat(self, reflectance: float, tile: Window) -> Floats:
        return np.full((self.bands, np.prod(tile.shape)), reflectance, np.float32)

    def _counts(self, light: Callable[[Window], Floats], salt: int, tile: Window) -> Array:
        nm = self.wavelengths[:, None, None]
        across = np.linspace(-1, 1, tile.shape[1])
        oxygen = 1 - 0.3 * np.exp(-(((nm - 761) / 4) ** 2))
        vapour = 1 - 0.35 * np.exp(-(((nm - 940) / 18) ** 2))
        sensitivity = np.exp(-0.5 * ((nm - 640) / 230) ** 2)
        response = 3600 * (oxygen * vapour) * sensitivity * (1 - self.vignetting * across**2)
        signal = light(tile).reshape(self.bands, *tile.shape) * response.astype(np.float32)
        random = np.random.default_rng([self.seed, salt, tile.rows.start])
        noise = random.standard_normal(signal.shape, np.float32)
        counts = signal + self.noise * np.sqrt(4 + 0.03 * signal) * noise + self.dark
        return counts.clip(0, _SATURATION).astype(np.uint16)

    def _record(self, light: Callable[[Window], Floats], grid: Grid, header: Path) -> Path:
        tiles = grid.tiles(max(1, 4096 // grid.width), grid.width)
        counts = in_parallel(
            partial(self._counts, light, sum(header.stem.encode())), tiles, "Simulating", 2**21
        )
        write_envi_cube(
            header,
            grid,
            zip(tiles, counts),
            self.wavelengths,
            np.full(self.bands, 5.5),
            "uint16",
            "Simulated by uavhsi",
        )
        return header
