"""The files of a simulated campaign, as a user would bring them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas as pd
import shapely

from uavhsi.arrays import PathLike
from uavhsi.demo.camera import Camera
from uavhsi.demo.field import EPSG, PANELS, Field, Truth
from uavhsi.io.outputs import check_output
from uavhsi.io.rasters.grid import Grid
from uavhsi.io.rasters.writers import write_map
from uavhsi.io.tables.writing import write_table

WHITE = 0.99
_FILES = [f"{cube}.{end}" for cube in ("flight", "dark", "white") for end in ("hdr", "img")]
_FILES += ["panels.geojson", "plots.geojson", "samples.csv", "truth.tif"]


def simulate_trial(
    folder: PathLike,
    *,
    rows: int = 7,
    columns: int = 10,
    pixel: float = 0.08,
    seed: int = 0,
    overwrite: bool = False,
) -> Path:
    """Write a tidy simulated trial: flat, even plots in one strip of raw counts.

    It suits a first look at each step. `simulate_season` makes one that is more like a field.

    Parameters
    ----------
    folder : path
        It gets the flight, dark and white references, the panels, the plots, RTK samples with SPAD
        and biomass (two in each plot), and the true trait maps.
    rows, columns : int
        The number of plots from north to south, and from west to east.
    pixel : float
        The side of a pixel in metres.
    seed : int
        Another seed gives another trial.
    overwrite : bool
        Replace the files of an earlier simulation.

    Returns
    -------
    Path
        The folder.

    Examples
    --------
    >>> folder = uavhsi.simulate_trial("tidy", rows=2, columns=3, pixel=0.2)
    >>> len(uavhsi.read_table(folder / "samples.csv"))
    12
    """
    folder = Path(folder)
    field = Field(rows, columns, seed)
    camera = Camera(vignetting=0.2, seed=seed)
    for name in _FILES:
        check_output(folder / name, overwrite)
    grid = field.grid(pixel)
    camera.fly(field, grid, folder / "flight.hdr")
    camera.stare(0.0, grid.width, folder / "dark.hdr")
    camera.stare(WHITE, grid.width, folder / "white.hdr")
    write_ground_data(field, folder)
    write_truth(field, grid, folder, lambda truth: truth[:2], {"SPAD": "", "biomass": "g/m²"})
    return folder


def write_truth(
    field: Field, grid: Grid, folder: Path, layers: Callable[[Truth], Any], units: dict[str, str]
) -> None:
    rows, cols = grid.whole.pixels()
    values = np.array(layers(field.truth(*grid.transform @ (cols + 0.5, rows + 0.5))), np.float32)
    write_map(
        folder / "truth.tif",
        grid,
        [(grid.whole, values.reshape(-1, *grid.shape))],
        list(units),
        {"source": "simulated"},
        list(units.values()),
    )


def _plot_names(field: Field) -> list[str]:
    return [f"P{number + 1:03}" for number in range(field.rows * field.columns)]


def write_outlines(field: Field, folder: Path) -> None:
    panels = {"name": ["black", "grey", "light"], "reflectance": PANELS}
    for name, fields, shapes in (
        ("panels", panels, field.panel_outlines()),
        ("plots", {"plot": _plot_names(field)}, field.plot_outlines()),
    ):
        write_table(
            geopandas.GeoDataFrame(fields, geometry=shapes, crs=EPSG),
            folder / f"{name}.geojson",
            overwrite=True,
        )


def sample_places(field: Field) -> tuple[pd.DataFrame, Truth]:
    """An RTK export of two points in each plot, and what stands at them."""
    centres = shapely.get_coordinates(shapely.centroid(field.plot_outlines())).repeat(2, axis=0)
    x, y = (centres + np.random.default_rng([field.seed, 1]).uniform(-0.4, 0.4, centres.shape)).T
    points = geopandas.GeoSeries(shapely.points(x, y), crs=EPSG).to_crs(4326)
    places = pd.DataFrame(
        {
            "id": [f"S{number + 1:03}" for number in range(len(x))],
            "plot": np.repeat(_plot_names(field), 2),
            "longitude": points.x.round(8),
            "latitude": points.y.round(8),
            "solution status": "FIX",
        }
    )
    return places, field.truth(x, y)


def write_ground_data(field: Field, folder: Path) -> None:
    write_outlines(field, folder)
    places, truth = sample_places(field)
    random = np.random.default_rng([field.seed, 2])
    spad = truth.spad + random.normal(0, 1.0, len(places))
    biomass = truth.biomass * random.normal(1, 0.04, len(places))
    samples = places.assign(SPAD=spad.round(1), biomass=biomass.round())
    write_table(samples, folder / "samples.csv", overwrite=True)
