"""The grid of an ENVI header. GDAL knows the projections; this mends what it misreads."""

import re
import uuid
from functools import cache

import numpy as np
from affine import Affine
from rasterio import Env
from rasterio.crs import CRS
from rasterio.errors import RasterioError
from rasterio.io import MemoryFile

from uavhsi.errors import InputError
from uavhsi.io.rasters.envi_header import Header
from uavhsi.io.rasters.grid import Grid, georeferencing_optional
from uavhsi.io.rasters.raster import Note

#: Datums that ENVI names otherwise than the EPSG registry, and the code of their geographic CRS.
_ENVI_DATUMS = {
    "northamerica1927": 4267,
    "northamerica1983": 4269,
    "european1950": 4230,
    "european1979": 4668,
    "ordnancesurveyofgreatbritain36": 4277,
    "nouvelletriangulationfrancaiseign": 4275,
    "sad69brazil": 4618,
    "southamerican1969": 4618,
    "potsdam": 4314,
    "cgcs2000": 4490,
}
#: The northings of latitude band S, 32–40° north. In the south they would lie at 50–58°.
_BAND_S = (3.53e6, 4.44e6)


def read_grid(header: Header, crs: CRS | None, notes: list[Note]) -> Grid:
    """`crs` is the user's own, which settles whatever the header leaves open."""
    height = header.integer("lines", minimum=1)
    width = header.integer("samples", minimum=1)
    items, options = _map_info(header)
    if not items and not options:
        return Grid(height, width, Affine.identity(), crs)
    try:
        col, row, x, y, x_size, y_size = (float(item) for item in items[1:7])
        rotation = float(options.get("rotation", 0))
    except ValueError:
        raise header.fault("'map info' needs a name and then six numbers") from None
    if not (np.isfinite([col, row, x, y, x_size, y_size, rotation]).all() and x_size * y_size):
        raise header.fault("'map info' has a pixel size of zero or a number that is not finite")
    crs = crs or _written_crs(header)
    if items[0].upper() == "UTM" and len(items) > 8:
        items[8] = _hemisphere(header, items[8], y, crs is not None, notes)
    # GDAL shifts to the tie point before it rotates, so ask it about pixel (1, 1) instead.
    at_origin = [items[0], "1", "1", *items[3:], *(f"{k}={v}" for k, v in options.items())]
    transform, guessed = _ask_gdal(header, ", ".join(at_origin))
    if rotation % 180 and not np.isclose(abs(x_size), abs(y_size), rtol=1e-3):
        text = (
            "it is rotated and its pixels have unequal sides, which programs place differently; "
            "its grid is sheared as in GDAL and QGIS"
        )
        notes.append(Note("sheared_grid", text))
    crs = crs or _described_crs(header, items, options.get("units", ""), guessed, notes)
    return Grid(height, width, transform @ Affine.translation(1 - col, 1 - row), crs)


def _map_info(header: Header) -> tuple[list[str], dict[str, str]]:
    """The items that go by position, and those that go by name."""
    items = []
    options = {}
    for item in header.items("map info"):
        if named := re.fullmatch(r"(?i)(units|rotation)[\s=]+(\S.*)", item):
            options[named[1].lower()] = named[2]
        else:
            items.append(item)
    return items, options


def _hemisphere(
    header: Header, word: str, northing: float, settled: bool, notes: list[Note]
) -> str:
    """North or South, from the word or from the latitude band letter that Resonon writes."""
    letter = word.upper()
    if len(letter) != 1:
        return word.title()
    if letter == "S" and not _BAND_S[0] < northing < _BAND_S[1]:
        return "South"
    if letter == "S" and not settled:
        raise InputError(
            f"{header.path}: 'S' in 'map info' may be the southern hemisphere or latitude band S, "
            "which is northern. Give the cube's CRS, such as `open_cube(crs=32614)`."
        )
    hemisphere = "North" if letter >= "N" else "South"
    if not settled:
        text = f"UTM latitude band {letter} is read as the {hemisphere.lower()}ern hemisphere"
        notes.append(Note("hemisphere", text))
    return hemisphere


def _ask_gdal(header: Header, map_info: str) -> tuple[Affine, CRS | None]:
    """GDAL's reading of the georeferencing fields, on a stand-in raster of one pixel."""
    fields = {"map info": map_info, "projection info": header.text("projection info")}
    text = "ENVI\nsamples = 1\nlines = 1\nbands = 1\ndata type = 2\ninterleave = bsq\n" + "".join(
        f"{key} = {{{' '.join(value.split())}}}\n" for key, value in fields.items() if value
    )
    folder = uuid.uuid4().hex
    try:
        with (
            Env(),
            georeferencing_optional(),
            MemoryFile(text.encode(), dirname=folder, filename="grid.hdr"),
            MemoryFile(b"\0\0", dirname=folder, filename="grid.img") as data,
            data.open(driver="ENVI") as dataset,
        ):
            return dataset.transform, _on_earth(dataset.crs)
    except (RasterioError, ValueError) as error:
        raise header.fault(f"its georeferencing cannot be read ({error})") from error


def _on_earth(crs: CRS | None) -> CRS | None:
    return crs if crs and (crs.is_projected or crs.is_geographic) else None


def _registered(crs: CRS) -> CRS:
    """The same CRS under its EPSG code, if it has one."""
    code = crs.to_epsg(confidence_threshold=70)
    return CRS.from_epsg(code) if code else crs


def _written_crs(header: Header) -> CRS | None:
    """The CRS string is exact, where 'map info' cannot even say which foot it means."""
    try:
        with Env():
            crs = _on_earth(CRS.from_wkt(" ".join(header.text("coordinate system string").split())))
            return crs and _registered(crs)
    except ValueError:
        return None


def _described_crs(
    header: Header, items: list[str], units: str, guessed: CRS | None, notes: list[Note]
) -> CRS | None:
    """GDAL takes NAD27 or WGS 84 for any datum that it does not know, hundreds of metres off."""
    projection = items[0].lower()
    if guessed is None and not projection.startswith("geographic"):
        return None
    if guessed is not None and projection.startswith("state plane"):
        return _in_legal_feet(guessed) if units.lower() == "feet" else _registered(guessed)
    names = items[9:] if projection == "utm" else items[7:]
    names = names or [item for item in header.items("projection info") if item[0].isalpha()][:1]
    if guessed is not None and names and _folded(names[0]) in ("wgs84", "wgs1984"):
        return _registered(guessed)
    code = _geographic_code(names[0]) if names else None
    if code is None or guessed is None:
        problem = f"the unknown datum '{names[0][:40]}'" if names else "no datum"
        text = f"its 'map info' names {problem}, so its CRS must be given: `open_cube(crs=...)`"
        notes.append(Note("unknown_datum", text))
        return None
    return _on_datum(guessed, code)


def _folded(name: str) -> str:
    return re.sub(r"[^a-z0-9]|\bmean\b|\bdatum\b|^d_", "", name.lower())


@cache
def _geographic_code(datum: str) -> int | None:
    """The EPSG code of the geographic CRS whose name, or whose datum's name, this is."""
    from pyproj import CRS as ProjCRS
    from pyproj.database import query_crs_info
    from pyproj.enums import PJType

    wanted = _folded(datum)
    if wanted in _ENVI_DATUMS:
        return _ENVI_DATUMS[wanted]
    known = query_crs_info("EPSG", PJType.GEOGRAPHIC_2D_CRS)
    for entry in known:
        if _folded(entry.name) == wanted:
            return int(entry.code)
    for entry in known:
        own = ProjCRS.from_epsg(entry.code).datum
        if own and _folded(own.name.removesuffix(" ensemble")) == wanted:
            return int(entry.code)
    return None


def _on_datum(guessed: CRS, code: int) -> CRS:
    from pyproj import CRS as ProjCRS

    if guessed.is_geographic:
        return CRS.from_epsg(code)
    described = ProjCRS(guessed.to_wkt()).to_json_dict()
    described.pop("id", None)
    described |= {"name": "unknown", "base_crs": ProjCRS.from_epsg(code).to_json_dict()}
    return _registered(CRS.from_wkt(ProjCRS.from_json_dict(described).to_wkt()))


def _in_legal_feet(guessed: CRS) -> CRS:
    """A State Plane zone in the foot of its own state. GDAL always takes the international one."""
    from pyproj import CRS as ProjCRS
    from pyproj.database import query_crs_info
    from pyproj.enums import PJType

    zone = ProjCRS(guessed.to_wkt()).name
    codes = {entry.name: entry.code for entry in query_crs_info("EPSG", PJType.PROJECTED_CRS)}
    # NAD27 zones have only ever been in US survey feet.
    names = [zone] if zone.startswith("NAD27") else [f"{zone} (ftUS)", f"{zone} (ft)"]
    return next((CRS.from_epsg(codes[name]) for name in names if name in codes), guessed)
