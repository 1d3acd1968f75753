"""Placing a strip by ground control points."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from affine import Affine
from pyproj import CRS

from uavhsi.arrays import Floats
from uavhsi.cube.calibration_report import CalibrationReport
from uavhsi.cube.strip import Strip
from uavhsi.errors import InputError, listing, notice
from uavhsi.io.rasters.grid import Grid, parse_crs
from uavhsi.io.tables import cells
from uavhsi.io.tables.places import reprojected, stated_shapes
from uavhsi.io.tables.reading import Table, read_table, table_name

_PIXEL_COLUMNS = [
    ("col", "row"),
    ("column", "row"),
    ("sample", "line"),
    ("pixel", "line"),
    ("pixelx", "pixely"),
]
_SEEN_COLUMNS = [("imagex", "imagey"), ("sourcex", "sourcey"), ("cubex", "cubey")]


def placed(strips: list[Strip], source: Table, report: CalibrationReport) -> list[Strip]:
    """Three points off one line give an affine fit. Fewer only shift a strip that has a place."""
    table, name = read_table(source).reset_index(drop=True), table_name(source)
    keys = {cells.key(column): column for column in table.columns}
    pair = next((pair for pair in _PIXEL_COLUMNS + _SEEN_COLUMNS if set(pair) <= set(keys)), None)
    if pair is None:
        raise InputError(
            f"{name} does not say where the points are in the cube. Add the columns col and row "
            "(pixels from its top left corner), or image_x and image_y (its own coordinates)."
        )
    seen = np.array([cells.numbers(table, keys[key], name) for key in pair])
    shapes, crs = stated_shapes(table, name, None)
    true = shapely.bounds(shapely.centroid(shapes))[:, :2].T
    if not np.isfinite([seen, true]).all():
        raise InputError(f"{name} has an empty coordinate. Fill it in, or delete its row.")
    owners = _owners(table, keys, strips, name)
    moved = []
    for index, strip in enumerate(strips):
        if not (own := owners == index).any():
            moved.append(strip)
            continue
        target, ground = _in_cube_crs(shapes[own], crs, strip, name)
        pixels = (
            seen[:, own]
            if pair in _PIXEL_COLUMNS
            else np.array(~strip.grid.transform @ tuple(seen[:, own]))
        )
        transform, freedom = _fit(pixels, ground, strip, name)
        grid = Grid(*strip.grid.shape, transform, target)
        misses = (np.array(transform @ tuple(pixels)) - ground).T * grid.metres_per_unit()
        for row, (east, north) in zip(np.flatnonzero(own), misses):
            report.control_points.append(
                {
                    "strip": strip.name,
                    "row": row + 1,
                    "east_m": east,
                    "north_m": north,
                    "residual_m": np.hypot(east, north),
                }
            )
        distances = np.hypot(*misses.T)
        found = (
            f"residuals {np.sqrt(np.mean(distances**2)):.3f} m (RMS), at most "
            f"{distances.max():.3f} m in row {np.flatnonzero(own)[distances.argmax()] + 1}"
        )
        notice(
            f"{strip.name} is placed by {own.sum()} control points: "
            f"{found if freedom else 'too few to show an error'}."
        )
        moved.append(replace(strip, grid=grid))
    return moved


def _owners(
    table: pd.DataFrame, keys: dict[str, str], strips: list[Strip], name: str
) -> np.ndarray:
    column = next((keys[key] for key in ("cube", "strip", "file", "image") if key in keys), None)
    if column is None:
        if len(strips) > 1:
            raise InputError(f"{name} needs a 'cube' column that names each point's file.")
        return np.zeros(len(table), int)
    names = [[file.name for file in strip.raster.files] or [strip.name] for strip in strips]
    known = {
        form.casefold(): i
        for i, files in enumerate(names)
        for file in files
        for form in (Path(file).stem, file)
    }
    given = table[column].astype(str).str.replace(r".*[\\/]", "", regex=True).str.casefold()
    if not given.isin(known).any():
        raise InputError(
            f"{name} has points for {listing(given.unique())}, but none for {strips[0].name}."
        )
    if len(others := given[~given.isin(known)].unique()):
        notice(f"{name}: the points of {listing(others)} are not used, as no such cube was given.")
    return given.map(known).fillna(-1).to_numpy(int)


def _in_cube_crs(
    shapes: np.ndarray, crs: CRS | None, strip: Strip, name: str
) -> tuple[object, Floats]:
    """The strip's own CRS if it has one; else the points' own, with degrees turned into UTM."""
    x, y = shapely.get_coordinates(shapes).mean(axis=0)
    crs = crs or (CRS(4326) if abs(x) <= 180 and abs(y) <= 90 else None)
    target = strip.grid.crs
    if target is None and crs is None:
        raise InputError(f"Neither {name} nor {strip.name} states a CRS. Give it with --cube-crs.")
    if target is None and crs is not None:
        target = parse_crs(
            (32601 if y >= 0 else 32701) + int((x + 180) // 6) % 60
            if crs.is_geographic
            else crs.to_wkt()
        )
    if crs is not None:
        shapes = reprojected(shapes, crs, CRS.from_user_input(target))
    return target, shapely.get_coordinates(shapely.centroid(shapes)).T


def _fit(pixels: Floats, ground: Floats, strip: Strip, name: str) -> tuple[Affine, int]:
    """The transform, and how many points it had to spare."""
    count, centred = pixels.shape[1], pixels - pixels.mean(axis=1, keepdims=True)
    # Points along one line say nothing of the scale across it.
    if count >= 3 and np.linalg.svd(centred, compute_uv=False)[1] / count**0.5 > 0.03 * min(
        strip.grid.shape
    ):
        (a, b), (d, e) = np.linalg.lstsq(
            centred.T, (ground - ground.mean(axis=1, keepdims=True)).T
        )[0].T
        base, spare = Affine(a, b, 0, d, e, 0), count - 3
        if abs(base.determinant) < 1e-3 * (a * a + b * b + d * d + e * e) or base.is_degenerate:
            raise InputError(f"The ground coordinates in {name} lie on one line. Check them.")
    elif strip.grid.placed:
        base, spare = strip.grid.transform, count - 1
    else:
        raise InputError(
            f"{strip.name} has no place yet, so {name} needs three points for it that are "
            "not on one line."
        )
    shift = (ground - np.array(base @ tuple(pixels))).mean(axis=1)
    return Affine.translation(*shift) @ base, spare
