"""Where a raster's pixels lie."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from uavhsi.arrays import Floats, Ints
from uavhsi.errors import InputError

MAX_WINDOW = 501


class Window(NamedTuple):
    """A rectangle of pixels. It indexes an array directly."""

    rows: slice
    cols: slice

    @classmethod
    def around(cls, rows: Ints, cols: Ints) -> "Window":
        return cls(
            slice(int(rows.min()), int(rows.max()) + 1), slice(int(cols.min()), int(cols.max()) + 1)
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.cols.stop - self.cols.start

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The form that rasterio takes."""
        return (self.rows.start, self.rows.stop), (self.cols.start, self.cols.stop)

    def within(self, other: "Window") -> "Window":
        return Window(
            *(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(self, other))
        )

    def counted_from(self, other: "Window") -> "Window":
        return Window(*(slice(a.start - b.start, a.stop - b.start) for a, b in zip(self, other)))

    def pixels(self) -> tuple[Ints, Ints]:
        """The row and the column of every pixel, row by row."""
        rows, cols = (np.arange(side.start, side.stop, dtype=np.int32) for side in self)
        return np.repeat(rows, len(cols)), np.tile(cols, len(rows))


@dataclass(frozen=True)
class Grid:
    height: int
    width: int
    transform: Affine
    crs: CRS | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def whole(self) -> Window:
        return Window(slice(0, self.height), slice(0, self.width))

    @property
    def pixel_size(self) -> tuple[float, float]:
        """The steps along a row and down a column, in the units of the CRS."""
        t = self.transform
        return float(np.hypot(t.a, t.d)), float(np.hypot(t.b, t.e))

    @property
    def rotated(self) -> bool:
        return bool(self.transform.b or self.transform.d)

    @property
    def placed(self) -> bool:
        """Whether coordinates mean more than row and column numbers."""
        return self.crs is not None or self.pixel_size != (1, 1) or abs(self.transform.f) > 1e5

    def corners(self, window: Window | None = None) -> tuple[Floats, Floats]:
        """The x and y of the four outer corners."""
        (top, bottom), (left, right) = (window or self.whole).ranges
        return self.transform @ (
            np.array([left, right, right, left], float),
            np.array([top, top, bottom, bottom], float),
        )

    def window_over(self, x: Floats, y: Floats) -> Window | None:
        """The pixels under the bounding box of some coordinates, or None if there are none."""
        cols, rows = ~self.transform @ (x, y)
        # Rounding keeps a corner that lies on a pixel's edge from claiming its neighbour.
        sides = [
            slice(int(max(np.floor(at.min()), 0)), int(min(np.ceil(at.max()), size)))
            for at, size in ((rows.round(6), self.height), (cols.round(6), self.width))
        ]
        return Window(*sides) if all(side.start < side.stop for side in sides) else None

    def cropped(self, window: Window) -> "Grid":
        shift = Affine.translation(window.cols.start, window.rows.start)
        height, width = window.shape
        return replace(self, height=height, width=width, transform=self.transform @ shift)

    def tiles(self, height: int, width: int) -> list[Window]:
        return [
            Window(
                slice(top, min(top + height, self.height)),
                slice(left, min(left + width, self.width)),
            )
            for top in range(0, self.height, height)
            for left in range(0, self.width, width)
        ]

    def metres_per_unit(self) -> tuple[float, float]:
        """Ground metres in one unit of x and of y, at the centre of the grid."""
        if self.crs is None:
            return 1.0, 1.0
        from pyproj import Geod
        from rasterio.warp import transform

        if self.crs.is_projected and "pseudo" not in self.crs.to_wkt().lower():
            return (self.crs.linear_units_factor[1],) * 2
        if not (self.crs.is_projected or self.crs.is_geographic):
            return 1.0, 1.0
        x, y = self.transform @ (self.width / 2, self.height / 2)
        step = 1e-4 if self.crs.is_geographic else 10.0
        lon, lat = transform(self.crs, "EPSG:4326", [x, x + step, x], [y, y, y + step])
        east, north = Geod(ellps="WGS84").inv([lon[0]] * 2, [lat[0]] * 2, lon[1:], lat[1:])[2]
        return east / step, north / step


def check_window(side: int) -> None:
    if not (0 < side <= MAX_WINDOW and side % 2 == 1):
        raise InputError(
            f"The window must be an odd number of pixels up to {MAX_WINDOW}, not {side}."
        )


def spread_out(down: int, across: int, count: int) -> list[tuple[int, int]]:
    """Up to `count` cells of a lattice. Two irrational strides spread even the first few evenly."""
    turns = (0.5 + np.arange(count)[:, None] * [0.618034, 0.754878]) % 1
    return list(dict.fromkeys(map(tuple, (turns * [down, across]).astype(int).tolist())))


def parse_crs(crs: object) -> CRS:
    """A CRS from an EPSG code, WKT, a PROJ string or another library's CRS."""
    import rasterio

    try:
        with rasterio.Env():  # keeps GDAL from printing the complaint itself
            return CRS.from_user_input(int(crs) if isinstance(crs, str) and crs.isdigit() else crs)
    except ValueError as error:
        raise InputError(f"'{crs}' is not a CRS. Give an EPSG code, like EPSG:32633.") from error
