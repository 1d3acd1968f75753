"""What can be known to be wrong with a study before any work is done."""

from collections.abc import Iterator
from contextlib import contextmanager

import uavhsi
from uavhsi.engine.expressions import parse
from uavhsi.errors import InputError, UavhsiError, need, suggestion
from uavhsi.evaluation.designs import parse_design
from uavhsi.evaluation.trials import named_steps
from uavhsi.io.rasters.formats import expand
from uavhsi.io.rasters.grid import check_window, parse_crs
from uavhsi.io.tables import cells
from uavhsi.study.schema import Study
from uavhsi.training.fitting import model_steps

_EXTRAS = {
    "xgboost": ("xgboost", "boost"),
    "catboost": ("catboost", "boost"),
    "lstm": ("torch", "deep"),
    "hybrid": ("prosail", "hybrid"),
}


@contextmanager
def at_key(key: str) -> Iterator[None]:
    try:
        yield
    except UavhsiError as error:
        raise type(error)(f"{key}: {error}") from error


def check_study(study: Study) -> None:
    for name, section in (("extraction", study.extraction), ("map", study.map)):
        with at_key(f"{name}.window"):
            check_window(section.window)
        with at_key(f"{name}.mask"):
            if section.mask and section.mask.lower() != "none":
                parse(section.mask)
    for key, crs in (
        ("extraction.crs", study.extraction.crs),
        ("map.to_crs", study.map.to_crs),
        ("plots.crs", study.plots and study.plots.crs),
    ):
        with at_key(key):
            parse_crs(crs or 4326)
    if study.plots:
        with at_key("plots.file"):
            uavhsi.read_table(study.plots.file)
    columns = _columns(study)

    def check_columns(key: str, *names: str | None) -> None:
        for name in filter(None, names):
            if columns is not None and cells.key(name) not in map(cells.key, columns):
                raise InputError(
                    f"{key}: no table has a column '{name}'. {suggestion(name, columns)}"
                )

    for number, trait in enumerate(study.trait, 1):
        at = f"trait[{number}]"
        groups = [] if (trait.group or "").lower() == "none" else (trait.group or "").split(",")
        for key, names in {
            "target": [trait.target],
            "group": groups,
            "stage": [trait.stage],
            "diagnostics.by": trait.diagnostics.by,
        }.items():
            check_columns(f"{at}.{key}", *names)  # type: ignore[misc]
        with at_key(f"{at}.recipe"):
            if trait.recipe != "best":
                model_steps(trait.recipe, 0)
            elif not trait.comparison:
                raise InputError("'best' needs a [[trait.comparison]] to choose from.")
            for word in (word for word in _EXTRAS if word in trait.recipe):
                need(*_EXTRAS[word])
        with at_key(f"{at}.diagnostics"):
            for text in filter(
                None,
                [
                    *trait.diagnostics.transforms,
                    *trait.diagnostics.features,
                    trait.diagnostics.cos2d,
                ],
            ):
                uavhsi.recipe(text)
        for count, comparison in enumerate(trait.comparison, 1):
            with at_key(f"{at}.comparison[{count}].recipes"):
                named_steps(comparison.recipes, 0)
            with at_key(key := f"{at}.comparison[{count}].validation"):
                settings = parse_design(comparison.validation)[1]
            check_columns(key, settings.get("column"), settings.get("within"))


def _columns(study: Study) -> list[str] | None:
    """The columns that the spectra table will have; None if only reading many scans would tell."""
    found = ["date", "status", "pixels", "x", "y"]
    for number, flight in enumerate(study.flight, 1):
        with at_key(f"flight[{number}].cubes"):
            expand(flight.cubes)
        for key in ("samples", "lab"):
            with at_key(f"flight[{number}].{key}"):
                found += list(uavhsi.read_table(table)) if (table := getattr(flight, key)) else []
    for number, table in enumerate(study.table, 1):
        with at_key(f"table[{number}]"):
            files = expand(table.files)
            found += [
                *uavhsi.read_field_spectra(files[0]),
                *(uavhsi.read_table(table.lab) if table.lab else []),
            ]
        if len(files) > 1 and not table.lab:
            return None
    return [name for name in map(str, found) if not name.replace(".", "").isdigit()]
