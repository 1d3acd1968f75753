"""The pictures and outlines behind the report's interactive map, within a fixed size."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from matplotlib import colormaps
from matplotlib.colors import to_hex
from PIL import Image

from uavhsi.arrays import Floats
from uavhsi.cube.flight import Flight
from uavhsi.io.rasters.geotiff import open_dataset
from uavhsi.io.rasters.grid import Grid
from uavhsi.io.rasters.qgis_style import colour_range
from uavhsi.io.tables import cells
from uavhsi.io.tables.reading import read_table
from uavhsi.report.maps import TRUE_COLOUR, composite, read_overview

#: For all maps together. A pixel takes a byte at worst, and a corner of a plot about twenty.
_PIXELS, _CORNERS, _LONGEST, _MOST_MAPS = 4_000_000, 80_000, 2048, 60


def data_url(picture: Image.Image, kind: str, **options: Any) -> str:
    picture.save(content := io.BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def _layer(
    name: str, values: Floats, colours: str, limits: tuple[float, float] | None = None
) -> dict[str, Any]:
    (low, high), palette = limits or colour_range(values), colormaps[colours](np.linspace(0, 1, 63))
    levels = np.where(
        np.isnan(values),
        63,
        np.rint(62 * np.clip((np.nan_to_num(values) - low) / (high - low), 0, 1)),
    )
    picture = Image.fromarray(levels.astype(np.uint8))
    picture.putpalette([*(255 * palette[:, :3]).astype(int).ravel(), 0, 0, 0])
    return {
        "name": name,
        "source": data_url(picture, "png", transparency=63),
        "low": f"{low:.3g}",
        "high": f"{high:.3g}",
        "colours": [to_hex(colour) for colour in palette[::10]],
    }


def web_maps(
    paths: Sequence[Path], flights: Mapping[str, Flight], files: Sequence[Path]
) -> list[dict[str, Any]]:
    paths = paths[:_MOST_MAPS]
    return [
        _web_map(
            path, flights[path.stem], path.with_name(f"{path.stem}-plots.gpkg"), files, len(paths)
        )
        for path in paths
    ]


def _web_map(
    path: Path, flight: Flight, plots: Path, files: Sequence[Path], count: int
) -> dict[str, Any]:
    with open_dataset(path) as dataset:
        bands, shape, name = dataset.count, dataset.shape, dataset.descriptions[0]
    longest = int(min(_LONGEST, np.sqrt(_PIXELS / (4 * count) * max(shape) / min(shape))))
    values, grid, label = read_overview(path, 1, longest)
    layers = [_layer(label, values, "viridis")]
    if bands >= 6:
        upper, applicable = (read_overview(path, band, longest)[0] for band in (3, 4))
        layers += [
            _layer("90% interval, ±", upper - values, "magma"),
            _layer("Applicable", applicable, "cividis", (0, 1)) | {"low": "no", "high": "yes"},
        ]
    colour = Image.fromarray((255 * composite(flight, TRUE_COLOUR, grid)[0]).astype(np.uint8))
    # Leaflet's plain coordinates are metres here, so that its scale bar is true.
    across, down = np.multiply(grid.pixel_size, grid.metres_per_unit())
    outlines = (
        _outlines(plots, grid, Affine.scale(across, -down), _CORNERS // count)
        if plots in files
        else []
    )
    return {
        "name": f"{name}, {path.stem}",
        "bounds": [[-grid.height * down, 0], [0, grid.width * across]],
        "colour": data_url(colour, "webp", quality=80),
        "layers": layers,
        "plots": outlines,
        "placed": grid.crs is not None,
    }


def _outlines(path: Path, grid: Grid, to_page: Affine, corners: int) -> list[dict[str, Any]]:
    table: Any = read_table(path)
    table = table.to_crs(grid.crs) if grid.crs and table.crs else table
    local = shapely.transform(
        shapely.simplify(table.geometry.array, min(grid.pixel_size)),
        lambda xy: np.column_stack((to_page @ ~grid.transform) @ tuple(xy.T)),
    )
    label, found = next((name for name in table.columns if cells.is_identifier(name)), None), []
    for row, shape in enumerate(local):
        rings = [
            np.round(np.array(ring.coords)[:-1, ::-1], 2).tolist()
            for ring in shapely.get_rings(shapely.get_parts(shape))
        ]
        if (corners := corners - sum(map(len, rings)) - 4) < 0:
            break
        if rings:
            own = table.iloc[row]
            applies = (
                f", {own['applicable']:.0%} applicable"
                if own.get("applicable", np.nan) >= 0
                else ""
            )
            value = (
                f"mean {own['mean']:.4g} of {own['count']} pixels{applies}"
                if own["count"]
                else "no value"
            )
            found.append(
                {
                    "rings": rings,
                    "text": f"{str(own[label])[:40] if label else f'Plot {row + 1}'}: {value}",
                }
            )
    return found
