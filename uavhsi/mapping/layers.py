"""The layers that a program makes of a flight, as a lazy array or as a file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from uavhsi import __version__
from uavhsi.arrays import Floats, Ints, PathLike
from uavhsi.cube.arrays import labelled
from uavhsi.cube.flight import Flight
from uavhsi.cube.overlaps import meet
from uavhsi.cube.pixels import Pixels, State
from uavhsi.engine.affine import Affine
from uavhsi.engine.operation import run
from uavhsi.engine.plan import Output, Program
from uavhsi.errors import InputError, notice
from uavhsi.io.outputs import check_output
from uavhsi.io.rasters.grid import Grid, Window
from uavhsi.io.rasters.qgis_style import write_style
from uavhsi.io.rasters.writers import GEOTIFF, warped_grid, write_map
from uavhsi.parallel import in_parallel

if TYPE_CHECKING:
    from xarray import DataArray

    from uavhsi.cube.coverage import Runs
    from uavhsi.io.tables.reading import Table

_STYLE_SAMPLE = 50_000


@dataclass(frozen=True, eq=False)
class Layers:
    flight: Flight
    program: Program
    mask: Program | None
    outputs: tuple[Output, ...]
    tags: Mapping[str, str] = field(default_factory=dict)
    #: The side of the square whose mean spectrum each pixel is predicted from.
    window: int = 1

    @property
    def depth(self) -> int:
        """The values that a tile holds for each pixel."""
        return len(self.outputs) + (4 * len(self.program.bands) if self.window > 1 else 0)

    def tile(self, tile: Window, inside: "Runs | None" = None) -> Pixels:
        if inside is None:
            return self._read(*tile.pixels())
        rows, cols = inside.within(tile).pixels()[1:]
        pixels = Pixels.empty(len(self.outputs), int(np.prod(tile.shape)))
        pixels.put(
            (rows - tile.rows.start) * tile.shape[1] + cols - tile.cols.start,
            self._read(rows, cols),
        )
        return pixels

    def _read(self, rows: Ints, cols: Ints) -> Pixels:
        if self.window == 1 or not len(rows):
            return self.flight.read(rows, cols, self.program, self.mask)
        from scipy.ndimage import uniform_filter

        reach, steps = self.window // 2, self.program.steps
        wide = Window(
            *(slice(side.start - reach, side.stop + reach) for side in Window.around(rows, cols))
        ).within(self.flight.grid.whole)
        # An affine step gives the same before the mean as after it, and leaves fewer layers.
        first = int(bool(steps) and isinstance(steps[0], Affine))
        values, state = self.flight.read(
            *wide.pixels(), Program(self.program.bands, steps[:first]), self.mask
        )
        good = (state == State.OK) & np.isfinite(values).all(axis=0)
        stack = np.where(good, np.vstack([values, good]), 0).reshape(-1, *wide.shape)
        at = (rows - wide.rows.start) * wide.shape[1] + cols - wide.cols.start
        sums = (
            uniform_filter(stack, self.window, mode="constant", axes=(1, 2))
            .reshape(len(stack), -1)
            .take(at[good[at]], axis=1)
        )
        pixels = Pixels(np.full((len(self.outputs), len(at)), np.nan, np.float32), state[at])
        pixels.values[:, good[at]] = run(steps[first:], sums[:-1] / sums[-1])
        return pixels

    def block(self, block_info: dict[None, dict[str, Any]]) -> Floats:
        window = Window(*(slice(*side) for side in block_info[None]["array-location"][1:]))
        return self.tile(window).values.reshape(-1, *window.shape)

    def lazy(self) -> "DataArray":
        """A (layer, y, x) array that computes only the chunks that are asked for."""
        import uuid

        import dask.array

        grid, count = self.flight.grid, len(self.outputs)
        chunks = dask.array.core.normalize_chunks(
            (count, *self.flight.tile_shape(self.depth)), (count, *grid.shape)
        )
        data = dask.array.map_blocks(
            self.block,
            chunks=chunks,
            name=f"layers-{uuid.uuid4().hex}",
            meta=np.empty((0, 0, 0), np.float32),
        )
        return labelled(data, grid, "layer", [output.name for output in self.outputs]).assign_attrs(
            self.tags
        )

    def write(
        self, path: Path, clip: "Table | None", to_crs: object, resolution: float | None
    ) -> Ints:
        """Write the map and its QGIS style. Gives the number of values in each layer."""
        flight, count = self.flight, len(self.outputs)
        inside, frame = (None, flight.grid.whole) if clip is None else _boundary(clip, flight)
        grid = flight.grid.cropped(frame)
        target = warped_grid(grid, to_crs, resolution, flight.name)
        tiles = [tile.within(frame) for tile in flight.tiles(self.depth) if meet(tile, frame)]
        states, valued, sample = np.zeros(len(State), np.int64), np.zeros(count, np.int64), []

        def finished() -> Iterator[tuple[Window, Floats]]:
            work, size = (
                partial(_counted, self, inside),
                4 * count * int(np.prod(flight.tile_shape(self.depth))),
            )
            for tile, (values, tile_states, tile_valued) in zip(
                tiles, in_parallel(work, tiles, "Mapping", size)
            ):
                np.add(states, tile_states, out=states)
                np.add(valued, tile_valued, out=valued)
                sample.append(
                    values[0, :: (values.shape[1] * len(tiles) // _STYLE_SAMPLE) | 1].copy()
                )
                yield tile.counted_from(frame), values.reshape(-1, *tile.shape)

        sources = ", ".join(strip.name for strip in flight.strips)
        tags = {
            "software": f"uavhsi {__version__}",
            "cubes": sources,
            "calibration": ", ".join(file.name for file in flight.sources),
            **self.tags,
        }
        names, units = zip(*((output.name, output.unit) for output in self.outputs))
        write_map(
            path, grid, finished(), names, {k: v for k, v in tags.items() if v}, units, target
        )
        write_style(path.with_suffix(".qml"), np.concatenate(sample))
        _report(states, int(valued.max()))
        return valued


def check_map_output(path: PathLike, overwrite: bool, inputs: list[Any]) -> Path:
    path = check_output(path, overwrite, inputs, GEOTIFF)
    check_output(path.with_suffix(".qml"), overwrite, inputs)
    return path


def _counted(layers: Layers, inside: "Runs | None", tile: Window) -> tuple[Floats, Ints, Ints]:
    values, state = layers.tile(tile, inside)
    states = [np.count_nonzero(state == kind) for kind in range(len(State))]
    return values, np.array(states), np.array([np.count_nonzero(row == row) for row in values])


def _boundary(clip: "Table", flight: Flight) -> tuple["Runs", Window]:
    import shapely

    from uavhsi.cube.coverage import cover
    from uavhsi.io.tables.places import read_places

    grid: Grid = flight.grid
    places = read_places(clip, grid, flight.name)
    outline = shapely.buffer(shapely.union_all(shapely.make_valid(places.shapes)), 0)
    runs = cover(np.array([outline]), grid)[0]
    if not len(runs.row):
        raise InputError(f"{places.name} holds no polygon that covers a pixel of {flight.name}.")
    return runs, Window.around(runs.row, np.r_[runs.left, runs.right - 1])


def _report(states: Ints, valued: int) -> None:
    present = states.sum() - states[State.FILL]
    for count, what in (
        (states[State.MASKED], "fail the mask, and have no value"),
        (states[State.SATURATED], "are saturated, and have no value"),
        (max(states[State.OK] - valued, 0), "lack a needed band or give an undefined value"),
    ):
        if count:
            notice(f"{count:,} pixels ({count / present:.1%}) {what}.")
    if not valued:
        notice("The map is empty. Check the mask and the calibration.")
