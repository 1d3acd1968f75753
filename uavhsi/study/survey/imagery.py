"""Which files are cubes of the field, and which are dark and white references."""

import datetime
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from uavhsi.cube.flight import Flight
from uavhsi.cube.opening import open_flight
from uavhsi.cube.strip import Strip
from uavhsi.errors import InputError
from uavhsi.io.cameras import colour_in
from uavhsi.io.levels import kind_of_values, typical_brightness
from uavhsi.io.rasters.formats import CUBE_SUFFIXES, open_raster
from uavhsi.io.rasters.grid import Window
from uavhsi.io.rasters.raster import Raster
from uavhsi.io.tables.dates import as_day
from uavhsi.study.survey.folder import Folder, letters, words

_FEWEST_BANDS = 3
#: A raster with no more bands than this, and no wavelengths, may be a map or a picture.
MOST_BROAD_BANDS = 12
#: From one line of a scene to the next, pixels are more alike than this. Noise is not.
_SCENE_CORRELATION = 0.3
_LINES_COMPARED = 64
_REFERENCE_NAME = re.compile("(?i)(?:dark|white)[ _-]?(?P<reference>ref|current)?")
_PHOTO = "it is a photo with no place on the map"
_OF_A_BAND_NAME = ("edge", "near", "infrared", "ir")


@dataclass(frozen=True, eq=False)
class Cube:
    #: One file, or one for each band.
    paths: tuple[Path, ...]
    #: That of the first file.
    raster: Raster
    #: Its path from the surveyed folder, without the ending and without the name of a band.
    place: Path

    @cached_property
    def strip(self) -> Strip:
        every = np.arange(self.raster.count)
        return Strip.of(self.raster, every, every.astype(float))

    @property
    def bands(self) -> int:
        return self.raster.count * len(self.paths)

    @cached_property
    def opened(self) -> Flight | None:
        """None until the user gives its wavelengths or its camera."""
        try:
            return open_flight(self.paths)
        except InputError:
            return None

    @cached_property
    def is_reflectance(self) -> bool:
        strip = self.strip if self.opened is None else self.opened.strips[0]
        return kind_of_values(strip.sample) == "reflectance"

    @cached_property
    def day(self) -> datetime.date | None:
        """The date in its path, or else that in its header, which may be the date of processing."""
        texts = [*reversed(self.place.parts), self.raster.started]
        return next(filter(None, map(as_day, texts)), None)


@dataclass(frozen=True)
class Imagery:
    scenes: list[Cube]
    references: list[Cube]


def find_imagery(folder: Folder, files: list[Path]) -> Imagery:
    cubes = _cubes(folder, files)
    references = [cube for cube in cubes if len(cubes) > 1 and _is_reference(cube)]
    scenes = [cube for cube in cubes if cube not in references]
    preferences = {
        "its bands have no wavelengths": _has_spectra,
        "it is not georeferenced, unlike other cubes": lambda cube: cube.raster.grid.placed,
    }
    for reason, is_preferred in preferences.items():
        if any(map(is_preferred, scenes)):
            scenes = _without(folder, scenes, [c for c in scenes if not is_preferred(c)], reason)
    raw = [cube for cube in scenes if any(_is_source(cube, other) for other in scenes)]
    scenes = _without(folder, scenes, raw, "the same cube is there as reflectance")
    return Imagery(scenes, references)


def _without(folder: Folder, cubes: list[Cube], spare: list[Cube], reason: str) -> list[Cube]:
    for cube in spare:
        folder.pass_over(cube.paths[0], reason)
    return [cube for cube in cubes if cube not in spare]


def _rasters(folder: Folder, files: list[Path]) -> list[tuple[Path, Raster]]:
    rasters = {}
    photos = set()
    for file in (file for file in files if file.suffix.lower() in CUBE_SUFFIXES):
        series = (file.parent, *letters(file.name))
        if series in photos:  # they come in thousands, so only the first is opened
            folder.pass_over(file, _PHOTO)
            continue
        try:
            raster = open_raster(file)
        except InputError as error:
            folder.pass_over(file, str(error))
            continue
        if raster.count <= _FEWEST_BANDS and not raster.grid.placed:
            photos.add(series)
            folder.pass_over(file, _PHOTO)
        else:
            rasters[raster.files[-1]] = (file, raster)  # a TIFF and its header are one
    return list(rasters.values())


def _cubes(folder: Folder, files: list[Path]) -> list[Cube]:
    cubes = []
    stacks = defaultdict(list)
    for file, raster in _rasters(folder, files):
        place = _without_endings(file.relative_to(folder.root))
        if raster.count >= _FEWEST_BANDS:
            cubes.append(Cube((file,), raster, place))
            continue
        folder.pass_over(file, "it has too few bands for a cube")
        if colour_in(place.name):
            stacks[_without_band(place), raster.grid.shape].append((file, raster))
    for (place, _), bands in stacks.items():
        if len(bands) >= _FEWEST_BANDS:
            cubes.append(Cube(tuple(file for file, _ in bands), bands[0][1], place))
    return cubes


def _without_endings(path: Path) -> Path:
    """Of ``22.04.dat.hdr``, only ``22.04`` is the user's."""
    while path.suffix[1:].isalpha():
        path = path.with_suffix("")
    return path


def _without_band(place: Path) -> Path:
    rest = [word for word in words(place.name) if not (colour_in(word) or word in _OF_A_BAND_NAME)]
    return place.with_name("_".join(rest) or "bands")


def _has_spectra(cube: Cube) -> bool:
    is_picture = cube.raster.dtype.itemsize == 1 and cube.bands <= MOST_BROAD_BANDS
    has_wavelengths = cube.raster.wavelengths is not None and not is_picture
    return has_wavelengths or len(cube.paths) > 1 or cube.bands > MOST_BROAD_BANDS


def _is_source(cube: Cube, other: Cube) -> bool:
    """Whether the other was computed from it, as ``raw_0_rd_rf_or`` is from ``raw_0_rd_or``."""
    if cube.raster.grid != other.raster.grid or cube.day != other.day:
        return False
    is_named_after = set(words(cube.place)) < set(words(other.place))
    return is_named_after and other.is_reflectance and not cube.is_reflectance


def _is_reference(cube: Cube) -> bool:
    """A frame that has no place on the map, and shows nothing but the sensor and its noise."""
    raster = cube.raster
    if cube.bands <= MOST_BROAD_BANDS:
        return False
    named = _REFERENCE_NAME.search(cube.place.name)
    if named and (named["reference"] or raster.grid.crs is None):  # but not a field of white clover
        return True  # a soiled tile has a pattern, and only its name says that it is no scene
    if raster.grid.placed:
        return False
    lines = Window(slice(0, min(raster.grid.height, _LINES_COMPARED)), raster.grid.whole.cols)
    values, planes, _ = raster.read(lines, np.array([raster.count // 2]))
    frame = values[planes[0]].astype(float)
    frame -= frame.mean(axis=0)
    frame -= frame.mean(axis=1, keepdims=True)  # the light may flicker
    return bool((frame[1:] * frame[:-1]).sum() <= _SCENE_CORRELATION * (frame**2).sum())


def is_dark(reference: Cube, scene: Cube) -> bool:
    """A dark frame has less light than the scene, and a white one more."""
    return typical_brightness(reference.strip.sample) < typical_brightness(scene.strip.sample)
