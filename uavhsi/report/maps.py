"""Pictures of maps and cubes."""

from typing import TYPE_CHECKING, Any

import numpy as np
from affine import Affine
from matplotlib.collections import LineCollection
from matplotlib.transforms import Affine2D
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from rasterio import warp

from uavhsi.arrays import Floats, PathLike
from uavhsi.cube.arrays import Cubes, as_flight
from uavhsi.cube.flight import Flight
from uavhsi.engine.plan import Program
from uavhsi.io.rasters.geotiff import open_dataset
from uavhsi.io.rasters.grid import Grid
from uavhsi.io.rasters.qgis_style import colour_range
from uavhsi.io.text import existing_file
from uavhsi.report.style import Chart, canvas, styled, with_unit

if TYPE_CHECKING:
    from uavhsi.io.tables.reading import Table

TRUE_COLOUR, FALSE_COLOUR = (640, 550, 460), (800, 660, 550)


def coarser(grid: Grid, longest: int) -> Grid:
    height, width = (max(1, round(side / max(1, max(grid.shape) / longest))) for side in grid.shape)
    return Grid(
        height,
        width,
        grid.transform @ Affine.scale(grid.width / width, grid.height / height),
        grid.crs,
    )


def read_overview(path: PathLike, band: int, longest: int) -> tuple[Floats, Grid, str]:
    """One band of a map at reduced size, its grid, and its name with its unit."""
    with open_dataset(existing_file(path)) as dataset:
        grid = coarser(Grid(dataset.height, dataset.width, dataset.transform, dataset.crs), longest)
        values = dataset.read(band, out_shape=grid.shape, masked=True).astype("f4").filled(np.nan)
        return (
            values,
            grid,
            with_unit(dataset.descriptions[band - 1] or f"Band {band}", dataset.units[band - 1]),
        )


def composite(flight: Flight, centres: tuple[int, int, int], grid: Grid) -> tuple[Floats, Floats]:
    """A stretched RGBA picture on any grid, and the wavelengths that it shows."""
    wavelengths = flight.wavelengths
    bands = np.abs(wavelengths - np.array(centres)[:, None]).argmin(axis=1)
    if len(set(bands)) < 3:  # not a visible-light sensor
        bands = np.linspace(len(wavelengths) - 1, 0, 7).astype(int)[1::2]
    rows, cols = grid.whole.pixels()
    x, y = grid.transform @ (cols + 0.5, rows + 0.5)
    if grid.crs != flight.grid.crs:
        x, y = np.array(warp.transform(grid.crs, flight.grid.crs, x, y))
    cols, rows = np.floor(~flight.grid.transform @ (x, y)).astype(np.int32)
    inside = (cols >= 0) & (cols < flight.grid.width) & (rows >= 0) & (rows < flight.grid.height)
    read, order = np.unique(bands, return_inverse=True)
    values = np.full((3, *grid.shape), np.nan, np.float32)
    values.reshape(3, -1)[:, inside] = flight.read(
        rows[inside], cols[inside], Program(read)
    ).values[order]
    # One stretch for all three keeps true colours true; infrared needs its own.
    tops = [colour_range(values if centres == TRUE_COLOUR else layer)[1] for layer in values]
    shown = np.nan_to_num(values / np.array(tops)[:, None, None].clip(1e-12)).clip(0, 1) ** 0.7
    return np.dstack([*shown, np.isfinite(values).any(axis=0)]), wavelengths[bands]


def show_on_ground(axes: Any, picture: Floats, grid: Grid, **colours: Any) -> Any:
    """North is up, however the grid is turned."""
    placed = grid.crs is not None or abs(grid.transform.f) > 1e5 or grid.transform.e < 0
    on_ground = Affine2D(np.reshape(grid.transform, (3, 3))) + axes.transData
    image = axes.imshow(
        picture,
        extent=(0, grid.width, grid.height, 0),
        transform=on_ground,
        interpolation="nearest",
        **colours,
    )
    (x, y), (east, north) = grid.corners(), grid.metres_per_unit()
    axes.set(
        xlim=(x.min(), x.max()),
        ylim=(y.min(), y.max())[:: 1 if placed else -1],
        aspect=north / east,
    )
    axes.set_axis_off()
    if grid.crs is not None:
        quarter = np.ptp(x) * east / 4
        length = max(
            n for n in np.array([1, 2, 5]) * 10 ** np.floor(np.log10(quarter)) if n <= quarter
        )
        label = f"{length:g} m" if length < 1000 else f"{length / 1000:g} km"
        axes.add_artist(
            AnchoredSizeBar(
                axes.transData,
                length / east,
                label,
                "upper left",
                bbox_to_anchor=(0, 0),
                bbox_transform=axes.transAxes,
                frameon=False,
                sep=3,
                size_vertical=np.ptp(y) / 200,
            )
        )
    return image


def figure_size(grid: Grid, width: float) -> tuple[float, float]:
    (x, y), (east, north) = grid.corners(), grid.metres_per_unit()
    shape = np.ptp(y) * north / (np.ptp(x) * east)
    height = float(np.clip(width * shape, 2, 8))
    return float(np.clip(height / shape, 2.5, width)), height + 0.8


@styled
def plot_map(path: PathLike, band: int = 1, *, limits: tuple[float, float] | None = None) -> Chart:
    """A picture of one band of a map, with a colour bar, units and a scale bar."""
    values, grid, label = read_overview(path, band, 1400)
    (width, height), (low, high) = figure_size(grid, 6), limits or colour_range(values)
    figure, (axes,) = canvas(size=(width + 1.2, height))
    figure.colorbar(
        show_on_ground(axes, values, grid, vmin=low, vmax=high), label=label, extend="both", shrink=0.8
    )
    axes.set_title(label)
    return figure


@styled
def quicklook(cube: Cubes, samples: "Table | None" = None, *, crs: object = None) -> Chart:
    """True-colour and false-colour pictures of a cube, with points or plots drawn on them."""
    flight = as_flight(cube)
    width, height = figure_size(flight.grid, 5)
    figure, pair = canvas(1, 2, (2 * width + 0.3, height))
    for axes, centres in zip(pair, (TRUE_COLOUR, FALSE_COLOUR)):
        picture, shown = composite(flight, centres, grid := coarser(flight.grid, 1000))
        show_on_ground(axes, picture, grid)
        axes.set_title(", ".join(f"{centre:.0f}" for centre in shown) + " nm")
    if samples is not None:
        import shapely

        from uavhsi.io.tables.places import read_places

        parts = shapely.get_parts(read_places(samples, flight.grid, flight.name, crs).shapes)
        points = shapely.get_coordinates(parts[shapely.get_dimensions(parts) == 0])
        for axes in pair:
            axes.scatter(*points.T, s=14, facecolor="yellow", edgecolor="black", linewidth=0.5)
            axes.add_collection(
                LineCollection(
                    [ring.coords for ring in shapely.get_rings(parts)],
                    color="yellow",
                    linewidth=0.8,
                )
            )
    figure.suptitle(flight.name)
    return figure
