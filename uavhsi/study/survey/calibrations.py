"""The keys that open a flight and bring it to reflectance."""

from pathlib import Path
from typing import Any

from uavhsi.errors import listing
from uavhsi.study.survey.belonging import owners
from uavhsi.study.survey.flights import FoundFlight
from uavhsi.study.survey.folder import Folder, Question, briefly
from uavhsi.study.survey.imagery import MOST_BROAD_BANDS, Cube, is_dark
from uavhsi.study.survey.places import (
    are_control_points,
    is_light_log,
    panel_values,
    states_reflectance,
)
from uavhsi.study.survey.sheets import Sheet


def opening_keys(folder: Folder, flight: FoundFlight) -> dict[str, Any]:
    first = flight.cubes[0]
    paths = [path for cube in flight.cubes for path in cube.paths]
    part = "the bands" if len(first.paths) > 1 else "the strips" if len(paths) > 1 else "the cube"
    for path in paths:
        folder.take(path, f"{part} of the flight '{flight.name}'")
    keys: dict[str, Any] = {"name": flight.name, "cubes": briefly(paths)}
    if first.opened is None:
        if first.bands <= MOST_BROAD_BANDS:
            keys["camera"] = Question(
                'Which camera took these bands, such as "rededge-mx", "mavic-3m" or "sequoia"? '
                "For any other, give wavelengths and fwhm in place of this line."
            )
        else:
            keys["wavelengths"] = Question(
                f"What are the wavelengths of the {first.bands} bands? Give a list of nanometres, "
                'a file that holds one, or a range such as "400:1000".'
            )
    return keys


def calibration_keys(
    folder: Folder,
    flight: FoundFlight,
    flights: list[FoundFlight],
    references: list[Cube],
    panels: list[Sheet],
) -> dict[str, Any]:
    """A flight takes only references of its own. Panels may lie in one place all season."""
    scene = flight.cubes[0]
    keys = _panel_keys(folder, flight, flights, panels)
    if scene.is_reflectance:
        return keys
    alike = [cube for cube in references if cube.bands == scene.bands]
    own = [cube for cube in alike if owners(cube.place, flights) == [flight]]
    frames = {
        "dark": [cube for cube in own if is_dark(cube, scene)],
        "white": [cube for cube in own if not is_dark(cube, scene)],
    }
    # Panels find the dark level themselves, and the cube may have had it removed.
    if frames["white"] and all(cube.raster.dtype == scene.raster.dtype for cube in own):
        for kind, cubes in frames.items():
            keys |= _one_of(folder, kind, [cube.paths[0] for cube in cubes], f"a {kind} reference")
    if not keys:
        keys["scale"] = Question(
            "The values are not reflectance (0 to 1). If they are reflectance times a number, give "
            "that number, such as 10000. If they are counts or radiance, give the reflectance of "
            "the panels in the scene in place of this line, such as panel_values = [11, 30, 56], "
            "or this flight's own dark and white."
        )
    return keys


def _panel_keys(
    folder: Folder, flight: FoundFlight, flights: list[FoundFlight], panels: list[Sheet]
) -> dict[str, Any]:
    serves = {sheet: owners(sheet.path.relative_to(folder.root), flights) for sheet in panels}
    own = [sheet for sheet in panels if serves[sheet] == [flight]]
    own = own or [sheet for sheet in panels if flight in serves[sheet]]
    stating = [sheet.path for sheet in own if states_reflectance(sheet)]
    if stating or not own or flight.cubes[0].is_reflectance:
        return _one_of(folder, "panels", stating, "the outlines of the panels")
    folder.take(own[0].path, "the reflectances of the panels")
    return {"panel_values": panel_values(own[0])}


def _one_of(folder: Folder, key: str, paths: list[Path], role: str) -> dict[str, Any]:
    for path in paths:
        folder.take(path, role)
    if len({path.with_suffix("") for path in paths}) > 1:  # not just one in two formats
        return {key: Question(f"Which of {listing(map(folder.name, paths))} is this flight's?")}
    return {key: paths[0]} if paths else {}


def correction_keys(
    folder: Folder, flight: FoundFlight, flights: list[FoundFlight], sheets: list[Sheet]
) -> dict[str, Any]:
    """The flight's own control points, and its log of the light if its cubes state their times."""
    own = [s for s in sheets if owners(s.path.relative_to(folder.root), flights) == [flight]]
    points = [sheet.path for sheet in own if are_control_points(sheet)]
    keys = _one_of(folder, "gcps", points, "ground control points")
    logs = [sheet.path for sheet in own if is_light_log(sheet)]
    if all(cube.raster.ended for cube in flight.cubes) and not flight.cubes[0].is_reflectance:
        return keys | _one_of(folder, "irradiance", logs, "a log of the light")
    for path in logs:
        folder.pass_over(path, "a log of the light needs raw cubes that state their times")
    return keys
