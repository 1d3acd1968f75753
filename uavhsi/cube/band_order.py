"""The order of a camera's bands in a stack that does not name them."""

import re

import numpy as np

from uavhsi.arrays import Bools, Floats
from uavhsi.cube.strip import Strip
from uavhsi.errors import WavelengthError, listing
from uavhsi.io.cameras import RGB, Band, Camera
from uavhsi.io.rasters.band_files import BandFiles
from uavhsi.io.rasters.raster import Raster

#: Plants reflect at least so many times more near infrared than red, and more than at the red edge.
_NIR_OVER_RED = 2.5
_NIR_OVER_RED_EDGE = 1.15
#: Green leaves reflect so many times more near infrared than any visible light. Straw does not.
_NIR_OVER_VISIBLE = 4
#: Soil is less than so many times brighter in the near infrared than in visible light.
_NIR_OVER_SOIL = 2
#: A band is brighter than another beyond doubt from this ratio on.
_CLEARLY = 1.25
#: Fewer sampled spectra of leaves or of soil than this say nothing of the order.
_FEWEST_SPECTRA = 10


def unnamed_bands(raster: Raster, camera: Camera) -> list[Band]:
    """By wavelength, unless the plants show another usual order. An unusual one is refused."""
    ascending = _all_bands(raster, camera)
    if isinstance(raster, BandFiles) and not _are_numbered(raster.descriptions):
        raise WavelengthError(
            f"The names of {raster.name} ({listing(raster.descriptions, 12)}) do not say which "
            "band each file is. List their colours in that order with `wavelengths=`, such as "
            "red,green,nir,rededge."
        )
    if camera == RGB:
        return ascending[::-1]
    every = np.arange(raster.count)
    spectra = Strip.of(raster, every, every.astype(float)).sample
    orders = [ascending, _with_nir_first(ascending, camera)]
    bands = max(orders, key=lambda order: _count_plants(_by_colour(spectra, order)))
    if _contradicts(spectra, bands):
        raise WavelengthError(
            f"The bands of {raster.name} have no names, and its plants or soil do not look as they "
            f"would in the usual order ({listing((band.colour for band in bands), 12)}). List the "
            "colours as they are stacked with `wavelengths=`, such as red,green,nir,rededge."
        )
    return bands


def _all_bands(raster: Raster, camera: Camera) -> list[Band]:
    if raster.count == len(camera.bands):
        return list(camera.bands)
    if raster.count == len(camera.spectral_bands):
        return camera.spectral_bands
    raise WavelengthError(
        f"{raster.name} has {raster.count} bands without names, and the {camera.name} has "
        f"{len(camera.bands)}. List their centres in order with `wavelengths=`, and write 0 "
        "for a band to leave out."
    )


def _are_numbered(names: tuple[str | None, ...]) -> bool:
    """Whether files differ only in a number. The order of the alphabet means nothing."""
    return len({re.sub(r"\d+", "", name or "") for name in names}) == 1


def _with_nir_first(ascending: list[Band], camera: Camera) -> list[Band]:
    """As MicaSense numbers its files, and some programs stack any camera's: red edge last."""
    by_centre = {band.centre: band for band in camera.bands}
    numbered = [by_centre[centre] for centre in camera.numbered][: len(ascending)]
    if numbered and numbered != ascending:
        return numbered
    *visible, red_edge, nir = ascending
    return [*visible, nir, red_edge]


def _by_colour(spectra: Floats, bands: list[Band]) -> dict[str, Floats]:
    """Of a colour that a dual camera has twice, the shorter wavelength."""
    descending = np.argsort([-band.centre for band in bands])
    return {bands[at].colour: spectra[:, at] for at in descending}


def _count_plants(light: dict[str, Floats]) -> int:
    is_plant = light["nir"] > _NIR_OVER_RED * light["red"]
    is_plant &= light["nir"] > _NIR_OVER_RED_EDGE * light["red edge"]
    is_plant &= light["red edge"] > light["red"]
    return int(is_plant.sum())


def _contradicts(spectra: Floats, bands: list[Band]) -> bool:
    """Whether, in this order, most leaves or most of the soil would have impossible colours."""
    light = _by_colour(spectra, bands)
    ranked = np.sort(spectra[:, [band.centre > 0 for band in bands]], axis=1)
    # In whatever order they are stacked, the near infrared and the red edge are the brightest.
    brightest = ranked[:, -1]
    visible = ranked[:, -3]
    leaves = brightest > _NIR_OVER_VISIBLE * visible
    soil = (light["nir"] > visible) & (light["nir"] < _NIR_OVER_SOIL * visible)

    def outshines(first: str, second: str, where: Bools) -> bool:
        if first not in light or where.sum() < _FEWEST_SPECTRA:
            return False
        return bool(np.mean(light[first][where] > _CLEARLY * light[second][where]) > 0.5)

    return (
        outshines("red edge", "nir", leaves)
        or outshines("green", "red edge", leaves)
        or outshines("red", "green", leaves)
        or outshines("blue", "green", leaves)
        or outshines("blue", "red", soil)
    )
