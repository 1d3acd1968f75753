"""The sections of a study file, for what a folder holds."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from uavhsi.engine.model import SUFFIX, load_model
from uavhsi.errors import InputError, listing
from uavhsi.io.tables import cells
from uavhsi.study.survey.calibrations import calibration_keys, correction_keys, opening_keys
from uavhsi.study.survey.columns import fields_of, unit_in
from uavhsi.study.survey.flights import FoundFlight, find_flights
from uavhsi.study.survey.folder import Folder, Question, briefly
from uavhsi.study.survey.imagery import find_imagery
from uavhsi.study.survey.places import (
    are_control_points,
    find_trial,
    is_light_log,
    panel_values,
    states_reflectance,
)
from uavhsi.study.survey.samples import GroundData, Samples
from uavhsi.study.survey.sheets import Sheet, find_sheets
from uavhsi.study.survey.trees import marks_trees

Keys = dict[str, Any]

_SCANS = (".asd", ".sig", ".sed", ".sli")


@dataclass
class Draft:
    flights: list[Keys] = field(default_factory=list)
    tables: list[Keys] = field(default_factory=list)
    plots: Keys = field(default_factory=dict)
    crowns: Keys = field(default_factory=dict)
    traits: list[Keys] = field(default_factory=list)
    #: The names of all the columns that the samples will have.
    columns: list[str] = field(default_factory=list)
    #: Whether any flight's samples are points, around which a window is read.
    has_points: bool = False


def draft_study(folder: Folder, measured_once: bool) -> Draft:
    """`measured_once` is a design that pairs one harvest without a date with every flight."""
    files = folder.files()
    imagery = find_imagery(folder, files)
    flights = find_flights(imagery.scenes) if imagery.scenes else []
    sheets = find_sheets(folder, files, [flight.cubes[0].raster.grid for flight in flights])
    scans = [file for file in files if file.suffix.lower() in _SCANS]
    corrections = [s for s in sheets if are_control_points(s) or is_light_log(s)]
    spectra = [sheet for sheet in sheets if sheet.has_spectra and sheet not in corrections]
    if not (flights or spectra or scans):
        raise InputError(
            f"{folder.root} holds no cube, spectra table or spectrometer file. Check the folder."
        )
    for reference in imagery.references:
        folder.pass_over(reference.paths[0], "it is a reference that no flight can use as its own")
    panels = [sheet for sheet in sheets if states_reflectance(sheet) or panel_values(sheet)]
    sheets = [sheet for sheet in sheets if sheet not in (*spectra, *panels, *corrections)]
    trial = find_trial(folder, sheets if flights else [])
    unused = [sheet for sheet in sheets if sheet not in trial.used]
    ground = GroundData(folder, unused, trial.plots, flights, measured_once)
    samples = {flight: ground.samples_of(flight) for flight in ground.in_order()}

    draft = Draft(plots=trial.keys)
    if not trial.keys:
        draft.crowns = _crowns(folder, samples)
    for flight, own in samples.items():
        keys = opening_keys(folder, flight)
        keys |= calibration_keys(folder, flight, flights, imagery.references, panels)
        keys |= correction_keys(folder, flight, flights, corrections)
        draft.flights.append(keys | (_in_crowns(own) if draft.crowns else own.keys))
    places = [own.places for own in samples.values() if own.places]
    draft.has_points = not draft.crowns and any(sheet.dimension == 0 for sheet in places)
    measured = [sheet for own in samples.values() for sheet in own.measured]
    if not measured:
        measured = _add_tables(folder, draft, spectra, scans, sheets)
    draft.columns = [name for sheet in (*places, *measured) for name in fields_of(sheet.table)]
    models = [file for file in files if file.suffix == SUFFIX]
    draft.traits = _traits(folder, measured, trial.design, models)
    if not (measured or draft.tables or any("start" in trait for trait in draft.traits)):
        draft.flights[0]["samples"] = Question(
            "No samples were found. Which file holds their coordinates and what was measured?"
        )
    return draft


def _crowns(folder: Folder, samples: dict[FoundFlight, Samples]) -> Keys:
    """If every date's samples lie at the same points, and those points mark trees."""
    sampled = {flight: own.places for flight, own in samples.items() if own.places}
    if len(set(sampled.values())) != 1:
        return {}
    flight, points = sampled.popitem()  # the last date is the likeliest to be in full leaf
    if not marks_trees(points, flight):
        return {}
    folder.take(points.path, "they mark trees, whose crowns are outlined")
    return {"points": points.path}


def _in_crowns(samples: Samples) -> Keys:
    """The crowns take the place of the points, whose own measurements join them like a lab's."""
    keys = dict(samples.keys)
    points = keys.pop("samples", None)
    if samples.places in samples.measured:
        keys["lab"] = [*keys.get("lab", []), points]
        keys["average_readings"] = True
    return keys


def _add_tables(
    folder: Folder, draft: Draft, spectra: list[Sheet], scans: list[Path], others: list[Sheet]
) -> list[Sheet]:
    """Spectra from elsewhere than the flights. Gives the sheets that hold their traits."""
    labs = [sheet for sheet in others if sheet.dimension < 0 and sheet.is_measured and sheet.names]
    measured = []
    for sheet in spectra:
        folder.take(sheet.path, "a table of spectra")
        own = [] if sheet.is_measured else labs
        draft.tables.append({"files": [sheet.path]} | _lab_keys(folder, own))
        measured += [sheet, *own]
    for file in scans:
        folder.take(file, "a spectrometer's scan")
    if scans:
        draft.tables.append(
            {"files": briefly(scans), "average_scans": True} | _lab_keys(folder, labs)
        )
        measured += labs
    return measured


def _lab_keys(folder: Folder, labs: list[Sheet]) -> Keys:
    for lab in labs:
        folder.take(lab.path, f"measurements of {listing(lab.traits)}")
    return {"lab": [lab.path for lab in labs], "average_readings": True} if labs else {}


def _traits(
    folder: Folder, measured: list[Sheet], design: list[str], models: list[Path]
) -> list[Keys]:
    traits: dict[str, Keys] = {}
    for name in (name for sheet in measured for name in sheet.traits):
        if cells.key(name) not in map(cells.key, design):
            traits.setdefault(cells.key(name), {"target": name, "unit": unit_in(name)})
    for file in models:
        folder.pass_over(file, "it is not the model of any trait")
        with suppress(InputError):
            model = load_model(file)
            keys = {"target": model.target, "unit": model.unit}
            traits.setdefault(cells.key(model.target), keys).setdefault("start", file)
            folder.take(file, f"an earlier model of {model.target}")
    if traits:
        return list(traits.values())
    series = [name for sheet in measured for own in sheet.series for name in own]
    text = "Which column is to be predicted?"
    if series:
        names = listing(dict.fromkeys(series))
        text += f" If {names} are readings of one trait, add a column of their mean."
    return [{"target": Question(text)}]
