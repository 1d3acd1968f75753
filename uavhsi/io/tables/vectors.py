"""Vector files: GeoPackage, shapefile, GeoJSON and KML."""

import struct
from pathlib import Path

import pandas as pd

from uavhsi.errors import InputError, listing, suggestion
from uavhsi.io.inputs import record_read
from uavhsi.io.outputs import shapefile_parts
from uavhsi.io.text import STATED, encoding_of

VECTOR_SUFFIXES = (".gpkg", ".shp", ".geojson", ".json", ".kml", ".kmz", ".zip", ".fgb")

#: Fields that GDAL adds to every KML feature to hold how Google Earth draws it.
_KML_STYLING = ["timestamp", "begin", "end", "altitudeMode", "tessellate", "extrude"]
_KML_STYLING += ["visibility", "drawOrder", "icon"]
#: A dBASE file describes each field in 32 bytes, of which the first 11 are its name.
_FIELD_BYTES = 32
_NAME_BYTES = 11
#: Where it states its code page, and the values there that say no more than "the writer's own".
_CODE_PAGE_AT = 29
_UNSTATED = (0, 0x57)


def layers_of(path: Path) -> dict[str, str | None]:
    """Each layer's name and its kind of geometry, without the table in which QGIS keeps styles."""
    import pyogrio

    layers = pyogrio.list_layers(gdal_name(path))
    return {name: kind for name, kind in layers if name != "layer_styles"}


def gdal_name(path: Path) -> str:
    """A name that pyogrio hands to GDAL as it is. It would take a '!' for the end of an archive."""
    if "!" not in str(path) or path.suffix.lower() == ".zip":
        return str(path)
    return f"/vsisubfile/0,{path.absolute()}"


def read_vectors(path: Path, layer: str | None) -> pd.DataFrame:
    import geopandas
    from pyogrio.errors import DataLayerError, DataSourceError

    is_kml = path.suffix.lower() in (".kml", ".kmz")
    companions = shapefile_parts(path)
    record_read(*companions)
    try:
        options = {"force_2d": True, "encoding": _code_page(path, companions)}
        names = _chosen_layers(path, layer, is_kml)
        parts = [geopandas.read_file(gdal_name(path), layer=name, **options) for name in names]
        frame = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    except InputError:
        raise
    except (DataSourceError, DataLayerError, ValueError, struct.error) as error:
        raise InputError(
            f"{path} cannot be read as a vector file ({error}). Export it again as a GeoPackage."
        ) from error
    if is_kml:
        frame = frame.drop(columns=_KML_STYLING, errors="ignore").dropna(axis=1, how="all")
    return frame


def _chosen_layers(path: Path, layer: str | None, is_kml: bool) -> list[str]:
    kinds = layers_of(path)
    if layer is not None:
        if layer not in kinds:
            raise InputError(f"{path} has no layer '{layer}'. {suggestion(layer, kinds)}")
        return [layer]
    names = [name for name in kinds if kinds[name]] or list(kinds)
    if len(names) > 1 and not is_kml:  # a KML's layers are only its folders
        raise InputError(
            f"{path} has the layers {listing(names)}. Name one, like {path.name}#{names[0]}."
        )
    return names


def _code_page(path: Path, companions: list[Path]) -> str | None:
    """The encoding of a shapefile's fields, where the shapefile does not state it."""
    if path.suffix.lower() == ".zip":
        return STATED.get().encoding
    files = {file.suffix.lower(): file for file in companions}
    if ".dbf" not in files or ".cpg" in files:
        return None
    content = files[".dbf"].read_bytes()
    (header_bytes,) = struct.unpack_from("<8xH22x", content)
    if content[_CODE_PAGE_AT] not in _UNSTATED and STATED.get().encoding is None:
        return None
    starts = range(_FIELD_BYTES, header_bytes - _FIELD_BYTES, _FIELD_BYTES)
    names = [content[at : at + _NAME_BYTES].partition(b"\0")[0] for at in starts]
    records = content[header_bytes:].replace(b"\0", b" ").rstrip(b"\x1a")
    return encoding_of(b" ".join([*names, *records.split()]))
