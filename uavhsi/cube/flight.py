"""One or many strips, seen as a single cube."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from affine import Affine

from uavhsi.arrays import Floats, Ints
from uavhsi.cube.overlaps import Placement, claim, extent, meet, won
from uavhsi.cube.pixels import Pixels, State
from uavhsi.cube.strip import TILE_VALUES, Strip
from uavhsi.engine.expressions import mask_program
from uavhsi.engine.model import require_reflectance
from uavhsi.engine.plan import Program
from uavhsi.errors import InputError, WavelengthError, notice
from uavhsi.io.rasters.grid import Grid, Window
from uavhsi.wavelengths import band_spacing, describe_range

if TYPE_CHECKING:
    from uavhsi.cube.calibration_report import CalibrationReport

#: A mosaic may be this many times larger than its strips. More means that one is misplaced.
_SPARSEST = 1_000


@dataclass(frozen=True, eq=False)
class Flight:
    """Strips that share their bands. A program runs on each strip's own pixels."""

    strips: tuple[Strip, ...]
    #: Blend overlaps by each strip's distance from its edge, instead of taking the deepest.
    feather: bool = False
    report: "CalibrationReport | None" = None
    #: References, panels and other files that went into it.
    sources: tuple[Path, ...] = ()

    @classmethod
    def of(cls, strips: Sequence[Strip], **settings: Any) -> "Flight":
        """Keeps the bands that every strip has."""
        first = strips[0]
        shared, reach = first.wavelengths, 0.1 * band_spacing(first.wavelengths)
        for strip in strips[1:]:
            kept = np.abs(strip.wavelengths - shared[:, None]).min(axis=1) <= reach
            shared, reach = shared[kept], reach[kept]
            if 2 * len(shared) < len(first.wavelengths):
                raise WavelengthError(
                    f"{strip.name} has other bands ({describe_range(strip.wavelengths)}) than "
                    f"{first.name} ({describe_range(first.wavelengths)}). Give one sensor's cubes."
                )
        if lost := max(len(strip.bands) for strip in strips) - len(shared):
            notice(f"{lost} bands are dropped, as some strips lack them.")
        alike = [
            strip
            if np.array_equal(strip.wavelengths, shared)
            else replace(
                strip.subset(np.abs(strip.wavelengths - shared[:, None]).argmin(axis=1)),
                wavelengths=shared,
            )
            for strip in strips
        ]
        return cls(tuple(alike), **settings)

    def with_strips(self, strips: Sequence[Strip]) -> "Flight":
        return replace(self, strips=Flight.of(strips).strips)

    @property
    def name(self) -> str:
        others = len(self.strips) - 1
        return self.strips[0].name + (f" (with {others} more)" if others else "")

    @property
    def wavelengths(self) -> Floats:
        return self.strips[0].wavelengths

    @property
    def fwhm(self) -> Floats | None:
        return self.strips[0].fwhm

    @property
    def every_band(self) -> Program:
        return self.strips[0].every_band

    @property
    def files(self) -> list[Path]:
        return [*(file for strip in self.strips for file in strip.raster.files), *self.sources]

    @cached_property
    def grid(self) -> Grid:
        """The strips' union, on the pixels of the first one that is not rotated."""
        if len(self.strips) == 1:
            return self.strips[0].grid
        base = min(self.strips, key=lambda strip: strip.grid.rotated)
        for strip in self.strips:
            if not strip.grid.placed:
                raise InputError(
                    f"{strip.name} is not georeferenced, so it cannot join a mosaic. Give one cube "
                    "at a time, or place each with ground control points (--gcps)."
                )
            if strip.grid.crs != base.grid.crs:
                raise InputError(
                    f"{strip.name} is in another CRS ({strip.grid.crs}) than {base.name} "
                    f"({base.grid.crs}). Export the strips in one CRS."
                )
        corners = np.concatenate([strip.grid.corners() for strip in self.strips], axis=1)
        at = np.round(~base.grid.transform @ tuple(corners), 4)
        low = np.floor(at.min(axis=1))
        width, height = (int(side) for side in np.ceil(at.max(axis=1)) - low)
        if width * height > max(2**26, _SPARSEST * sum(np.prod(s.grid.shape) for s in self.strips)):
            raise InputError(
                f"The strips of {self.name} lie far apart: their mosaic would have {width:,} × "
                f"{height:,} pixels. Give the strips of one site, and check their georeferencing."
            )
        return Grid(height, width, base.grid.transform @ Affine.translation(*low), base.grid.crs)

    @cached_property
    def extents(self) -> list[Window]:
        return [extent(strip, self.grid) for strip in self.strips]

    @cached_property
    def placements(self) -> list[Placement]:
        met = [sum(meet(own, other) for other in self.extents) for own in self.extents]
        return [Placement.of(strip, self.grid, count > 1) for strip, count in zip(self.strips, met)]

    def require_reflectance(self, needs: str) -> None:
        for strip in self.strips:
            require_reflectance(strip.sample, needs, strip.name)

    def mask(self, condition: str | None) -> Program | None:
        if not condition or condition.strip().lower() == "none":
            return None
        program = mask_program(condition, self.wavelengths, self.name)
        self.require_reflectance(f"The mask '{condition}'")
        return program

    def tile_shape(self, outputs: int) -> tuple[int, int]:
        """The size of a piece of work that gives so many values for each pixel."""
        pixels = min(2**19, max(1, TILE_VALUES // 2 // outputs))
        if len(self.strips) > 1:
            width = min(self.grid.width, 2048, 2 * int(np.sqrt(pixels)))
            return max(1, pixels // width), width
        height, width = self.strips[0].tile_shape
        rows = self.strips[0].raster.block[0]
        return min(height, max(1, pixels // width // rows) * rows), width

    def tiles(self, outputs: int) -> list[Window]:
        """The pieces of work that have a strip under them."""
        if len(self.strips) > 1:
            self.placements  # noqa: B018 (found here once, not by every worker)
        tiles = self.grid.tiles(*self.tile_shape(outputs))
        return [tile for tile in tiles if any(meet(tile, strip) for strip in self.extents)]

    def read(self, rows: Ints, cols: Ints, program: Program, mask: Program | None = None) -> Pixels:
        """Run the program on the pixels that the mask keeps. They are best given row by row."""
        if len(rows) == 0:
            return Pixels.empty(program.outputs, 0)
        if len(self.strips) == 1:
            return self.strips[0].read(rows, cols, program, mask)
        pixels = Pixels.empty(program.outputs, len(rows))
        weight = np.zeros(pixels.values.shape if self.feather else 0, np.float32)
        for where, found, depth in self._layers(rows, cols, program, mask):
            if not self.feather:
                pixels.put(where, found)
                continue
            state = pixels.state[where]
            pixels.state[where] = state = np.where(state == State.FILL, found.state, state)
            share = np.where(np.isfinite(found.values) & (state != State.MASKED), depth[where], 0)
            weight[:, where] += share
            share = np.divide(share, weight[:, where], out=share, where=share > 0)
            known = np.nan_to_num(pixels.values[:, where])
            blend = known + share * (found.values - known)
            pixels.values[:, where] = np.where(share > 0, blend, pixels.values[:, where])
        return pixels

    def _layers(
        self, rows: Ints, cols: Ints, program: Program, mask: Program | None
    ) -> Iterator[tuple[Ints, Pixels, Floats]]:
        """Each pixel from its deepest strip, then from the next while it is fill or is blended."""
        window = Window.around(rows, cols)
        near = [index for index, strip in enumerate(self.extents) if meet(window, strip)]
        below = np.full(len(rows), np.inf)
        rows, cols = rows.astype(np.int32, copy=False), cols.astype(np.int32, copy=False)
        for _ in near:
            depth, winner = np.zeros(len(rows)), np.full(len(rows), -1, np.int16)
            for index in near:
                claim(self.placements[index], index, rows, cols, below, depth, winner)
            below = np.zeros(len(rows))
            for index in near:
                where, *own = won(self.placements[index], index, rows, cols, winner)
                if len(where):
                    found = self.strips[index].read(own[0], own[1], program, mask)
                    yield where, found, depth
                    again = where if self.feather else where[found.state == State.FILL]
                    below[again] = depth[again]
            if not below.any():
                return
