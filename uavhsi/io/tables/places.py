"""Points and polygons from any table, in the CRS of a raster."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS, Transformer

from uavhsi.arrays import Array, Bools, Floats
from uavhsi.errors import InputError, listing, notice
from uavhsi.io.rasters.grid import Grid, parse_crs
from uavhsi.io.tables import cells
from uavhsi.io.tables.reading import Table, read_table, table_name

_UNIT = r"(?:m|ft|deg|degrees?|dd|utm\w{0,3}|wgs84|coord(?:inate)?s?|°)?"
_PREFIX = r"(?:gps|gnss|rtk|utm|point|coord|map|decimal)?"
#: Pairs of coordinate columns, the least ambiguous first.
_PAIRS = [
    ("lon|long|lng|longitude|经度|länge|laenge", "lat|latitude|纬度|breite"),
    ("easting|east|rechtswert", "northing|north|hochwert"),
    ("x", "y"),
    ("e", "n"),
]
_RTK_COLUMN = re.compile(
    r"solution(?:status|type)?|(?:rtk|gps|gnss|fix)(?:status|type|quality)?|fixed"
)
_FIXED = re.compile(r"(?:rtk)?fix(?:ed)?(?:rtk)?|4|true|yes|固定解?")
_DEGREES = re.compile(
    r"""(?i)([NSEW-]?)\s*(\d+(?:[.,]\d+)?)\s*[°ºd]?\s*(?:(\d+(?:[.,]\d+)?)\s*['′’]\s*"""
    r"""(?:(\d+(?:[.,]\d+)?)\s*(?:["″”]|'')?)?)?\s*([NSEW]?)"""
)


@dataclass(frozen=True, eq=False)
class Places:
    name: str
    #: The user's own rows, with geometry in its own CRS if it has one.
    table: pd.DataFrame
    #: One shapely geometry (or None) for each row, in the raster's CRS.
    shapes: Array

    @property
    def unfixed(self) -> Bools:
        """Rows whose RTK solution is stated, and is not a fixed one."""
        for name in self.table.columns:
            if _RTK_COLUMN.fullmatch(cells.key(name)):
                stated = cells.labels(self.table[name]).fillna("").map(cells.key)
                return np.array([bool(word) and not _FIXED.fullmatch(word) for word in stated])
        return np.zeros(len(self.table), bool)


def coordinate_columns(table: pd.DataFrame) -> list[tuple[str, str]]:
    """Each pair of columns that holds coordinates, x first."""
    keys = {name: cells.key(name) for name in table.columns if not str(name)[:1].isdigit()}

    def named(words: str) -> str | None:
        pattern = re.compile(f"{_PREFIX}(?:{words}){_UNIT}")
        found = [name for name, key in keys.items() if pattern.fullmatch(key)]
        return next((name for name in found if table[name].notna().any()), None)

    return [(x, y) for x, y in (map(named, pair) for pair in _PAIRS) if x and y]


def read_places(source: Table, grid: Grid, raster: str, crs: object = None) -> Places:
    """The points or polygons of a table, once at least one of them is known to lie on the grid."""
    import geopandas

    table, name = read_table(source).reset_index(drop=True), table_name(source)
    shapes, own = stated_shapes(table, name, crs)
    if not isinstance(table, geopandas.GeoDataFrame):
        table = table.drop(columns="geometry", errors="ignore")
        table = geopandas.GeoDataFrame(table, geometry=geopandas.GeoSeries(shapes))
    if not shapely.is_geometry(shapes).any():
        raise InputError(f"{name} has no coordinates in any row.")
    if grid.crs is None:
        if own is not None or not _lands(shapes, grid):
            raise InputError(
                f"{raster} has no CRS, so {name} cannot be placed on it. Give one with --cube-crs, "
                "or place the cube with ground control points (--gcps)."
            )
        notice(f"Neither {raster} nor {name} has a CRS. Coordinates are taken as the cube's own.")
        return Places(name, table, shapes)
    target = CRS.from_wkt(grid.crs.to_wkt())
    if own is None:
        own = CRS(4326) if _in_degrees(shapes) and not _lands(shapes, grid) else target
        if not own.is_geographic:
            notice(f"{name} states no CRS, so it is taken to be in that of {raster}: {own.name}.")
    placed = reprojected(shapes, own, target)
    # A coordinate that cannot be projected is far outside, but must stay a number.
    placed = shapely.transform(
        placed, lambda xy: np.nan_to_num(xy, nan=1e12, posinf=1e12, neginf=1e12)
    )
    if not _lands(placed, grid):
        swapped = reprojected(shapely.transform(shapes, lambda xy: xy[:, ::-1]), own, target)
        raise _misplaced(name, shapes, own, grid, raster, _lands(swapped, grid))
    return Places(name, table.set_crs(own, allow_override=True), placed)


def stated_shapes(table: pd.DataFrame, name: str, crs: object) -> tuple[Array, CRS | None]:
    """The shapes as the table holds them, and their CRS if the user or the file states one."""
    given = None if crs is None else CRS.from_wkt(parse_crs(crs).to_wkt())
    if getattr(table, "active_geometry_name", None):
        return np.asarray(table.geometry.array, object), given or table.crs
    return _shapes_in_columns(table, name, given)


def reprojected(shapes: Array, source: CRS, target: CRS) -> Array:
    if source == target:
        return shapes
    convert = Transformer.from_crs(source, target, always_xy=True).transform
    return shapely.transform(shapes, lambda xy: np.column_stack(convert(*xy.T.tolist())))


def _shapes_in_columns(table: pd.DataFrame, name: str, crs: CRS | None) -> tuple[Array, CRS | None]:
    pairs = coordinate_columns(table)
    written = [column for column in table.columns if cells.key(column) in ("wkt", "geometry")]
    if written:
        text = table[written[0]].astype(object)
        return shapely.from_wkt(text.where(text.notna(), None).to_numpy(), on_invalid="ignore"), crs
    if not pairs:
        raise InputError(
            f"{name} has no coordinate columns among {listing(table.columns)}. Name them lon and "
            "lat, easting and northing, or x and y."
        )
    # A rover exports both kinds. A projected --crs speaks of the projected pair.
    first, second = pairs[crs is not None and not crs.is_geographic and len(pairs) > 1]
    x, y = (_coordinates(table, column, name) for column in (first, second))
    known = np.isfinite(x) & np.isfinite(y)
    return np.where(known, shapely.points(np.nan_to_num(x), np.nan_to_num(y)), np.array(None)), crs


def _coordinates(table: pd.DataFrame, column: str, name: str) -> Floats:
    """Plain numbers, or degrees as a receiver shows them: ``52°24'36.1"N``."""
    texts = table[column].dropna().astype(str).str.strip()
    if not texts.str.contains("[°º]|[NSEW]$").any() or not all(map(_DEGREES.fullmatch, texts)):
        return cells.numbers(table, column, name)
    parts = texts.str.extract(_DEGREES).fillna("0")
    degrees = sum(parts[i + 1].str.replace(",", ".").astype(float) / 60**i for i in range(3))
    sign = np.where((parts[0] + parts[4]).str.contains("[-SWsw]"), -1, 1)
    return pd.Series(sign * degrees, texts.index).reindex(table.index).to_numpy(float)


def _in_degrees(shapes: Array) -> bool:
    return bool(np.median(np.abs(shapely.get_coordinates(shapes)).max(axis=1)) <= 360)


def _lands(shapes: Array, grid: Grid) -> bool:
    with np.errstate(invalid="ignore"):
        finite = np.isfinite(shapely.bounds(shapes)).all(axis=1)
        return bool(shapely.intersects(shapes[finite], shapely.Polygon(zip(*grid.corners()))).any())


def _misplaced(
    name: str, shapes: Array, crs: CRS, grid: Grid, raster: str, swap: bool
) -> InputError:
    if swap:
        return InputError(
            f"Nothing in {name} lies on {raster}, but it would with its two coordinates swapped. "
            "Swap the columns: x is easting or longitude, and y is northing or latitude."
        )
    (x, y), (xs, ys) = shapely.get_coordinates(shapes)[0], grid.corners()
    return InputError(
        f"Everything in {name} lies outside {raster}. It starts at {x:.9g}, {y:.9g} ({crs.name}), "
        f"and the raster spans x {xs.min():.9g} to {xs.max():.9g}, y {ys.min():.9g} to "
        f"{ys.max():.9g}. Check the files, or give the right CRS with --crs."
    )
