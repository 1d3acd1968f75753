"""Vector files: GeoPackage, shapefile, GeoJSON and KML."""

from pathlib import Path

import pandas as pd

from uavhsi.errors import InputError, listing, suggestion

VECTOR_SUFFIXES = (".gpkg", ".shp", ".geojson", ".json", ".kml", ".kmz", ".zip", ".fgb")

#: Fields that GDAL adds to every KML feature to hold how Google Earth draws it.
_KML_STYLING = ["timestamp", "begin", "end", "altitudeMode", "tessellate", "extrude"]
_KML_STYLING += ["visibility", "drawOrder", "icon"]


def read_vectors(path: Path, layer: str | None) -> pd.DataFrame:
    import geopandas
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    is_kml = path.suffix.lower() in (".kml", ".kmz")
    try:
        kinds = {name: kind for name, kind in pyogrio.list_layers(path) if name != "layer_styles"}
        if layer is not None and layer not in kinds:
            raise InputError(f"{path} has no layer '{layer}'. {suggestion(layer, kinds)}")
        layers = [layer] if layer else [name for name in kinds if kinds[name]] or list(kinds)
        if len(layers) > 1 and not is_kml:  # a KML's layers are only its folders
            raise InputError(
                f"{path} has the layers {listing(layers)}. Name one, like {path.name}#{layers[0]}."
            )
        parts = [geopandas.read_file(path, layer=name, force_2d=True) for name in layers]
        frame = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    except (DataSourceError, DataLayerError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"{path} cannot be read as a vector file ({error}). Export it again as a GeoPackage."
        ) from error
    if is_kml:
        frame = frame.drop(columns=_KML_STYLING, errors="ignore").dropna(axis=1, how="all")
    return frame
