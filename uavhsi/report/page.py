"""The report: one HTML file, made from the files that a study has written."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from PIL import Image

from uavhsi.cube.flight import Flight
from uavhsi.engine.model import Model, load_model
from uavhsi.evaluation.comparison import BASELINE
from uavhsi.io.outputs import file_name
from uavhsi.io.tables.reading import read_table
from uavhsi.io.tables.spectra_tables import load_spectra
from uavhsi.report.contents import Contents
from uavhsi.report.web_map import data_url, web_maps

_FIGURE_BYTES, _MOST_ROWS, _MOST_NOTICES = 4 * 2**20, 40, 200
_FIRST = ("scores", "predictions", "target", "spectra")
_SCORES = {
    "recipe": "Recipe",
    "r2": "R²",
    "r2_low": "from",
    "r2_high": "to",
    "rmse": "RMSE",
    "bias": "Bias",
    "rpd": "RPD",
    "within_stage_r2": "R² within stages",
    "r2_gap": "Gap to training R²",
    "features": "Features",
    "error": "Failed because",
}


def write_page(path: Path, contents: Contents) -> None:
    notices: dict[str, list[str]] = {}
    for found in contents.findings:
        notices.setdefault(found.step, []).append(found.finding.text)
    flights = {file_name(name): flight for name, flight in contents.flights.items()}
    write_report(
        path, contents.title, contents.folder, contents.files, flights, notices, contents.versions
    )


def write_report(
    path: Path,
    title: str,
    folder: Path,
    files: Sequence[Path],
    flights: Mapping[str, Flight],
    notices: Mapping[str, list[str]],
    versions: Mapping[str, str],
) -> None:
    """Only the listed `files` are used, so that nothing left from another run gets in."""
    room = _FIGURE_BYTES

    def figures(place: Path) -> list[dict[str, str]]:
        nonlocal room
        found = []
        own = [file for file in files if file.parent == place / "figures" and file.suffix == ".png"]
        for file in sorted(own, key=lambda file: file.stem not in _FIRST):
            with Image.open(file) as picture:
                picture.thumbnail((1400, 1400))
                source = data_url(picture.convert("RGB"), "webp", quality=85) if room > 0 else ""
                found.append(
                    {
                        "name": file.relative_to(folder).as_posix(),
                        "source": source,
                        "width": str(round(picture.width * 0.62)),
                    }
                )
            room -= len(source)
        return found

    def table(file: Path, columns: Mapping[str, str] | None = None) -> dict[str, Any] | None:
        return _shown(read_table(file), columns) if file in files else None

    traits = []
    for file in (file for file in files if file.name == "model.uavhsi"):
        place, model = file.parent, load_model(file)
        compared = [
            file.parent
            for file in files
            if file.name == "scores.csv" and file.parent.parent == place
        ]
        traits.append(
            {
                "model": model,
                **_verdict(model, place, compared, notices),
                "comparisons": [
                    {
                        "verdict": _text(each / "verdict.txt"),
                        "scores": table(each / "scores.csv", _SCORES),
                        "figures": figures(each),
                    }
                    for each in compared
                ],
                "samples": figures(place / "samples"),
                "bands": figures(place) + figures(place / "explanation"),
            }
        )
    calibration = [
        {
            "name": name,
            "panels": table(folder / "flights" / name / "panels.csv"),
            "overlaps": table(folder / "flights" / name / "overlaps.csv"),
            "points": table(folder / "flights" / name / "control_points.csv"),
            "figures": figures(folder / "flights" / name),
        }
        for name in flights
    ]
    fields = load_spectra(folder / "spectra.csv").fields
    flagged = fields[fields["status"].fillna("ok") != "ok"] if "status" in fields else fields[:0]
    said = [(step, text[:500]) for step, texts in notices.items() for text in texts]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("uavhsi.report", "assets"), autoescape=True, trim_blocks=True
    )
    assets = {
        name: (Path(__file__).with_name("assets") / name).read_text("utf-8")
        for name in ("leaflet/leaflet.js", "leaflet/leaflet.css", "report.js", "report.css")
    }
    page = environment.get_template("report.html").render(
        title=title,
        traits=traits,
        maps=web_maps([file for file in files if file.suffix == ".tif"], flights, files),
        calibration=calibration,
        rows=len(fields),
        flagged=_shown(
            flagged[
                list(
                    dict.fromkeys(
                        [
                            *flagged.columns[:3],
                            *flagged.columns.intersection(["date", "status", "pixels"]),
                        ]
                    )
                )
            ],
            None,
        ),
        notices=list({text: (step, text) for step, text in said[::-1]}.values())[::-1][
            :_MOST_NOTICES
        ],
        versions=versions,
        assets=assets,
    )
    path.write_text(page, "utf-8")


def _text(file: Path) -> str:
    return file.read_text("utf-8") if file.is_file() else ""


def _shown(frame: pd.DataFrame, columns: Mapping[str, str] | None) -> dict[str, Any]:
    frame = (
        frame[[name for name in columns if name in frame]].rename(columns=columns)
        if columns
        else frame
    )
    cells = (
        frame.head(_MOST_ROWS)
        .astype(object)
        .map(
            lambda value: (
                ""
                if pd.isna(value)
                else f"{value:.4g}"
                if isinstance(value, float) and abs(value) < 1e4
                else str(value)[:300]
            )
        )
    )
    return {
        "columns": list(frame.columns),
        "rows": cells.to_numpy().tolist(),
        "more": max(0, len(frame) - _MOST_ROWS),
    }


def _verdict(
    model: Model, place: Path, compared: list[Path], notices: Mapping[str, list[str]]
) -> dict[str, Any]:
    """How good the model is, beside what, and what should temper that."""
    scores = read_table(place / "validation/scores.csv").set_index("recipe")
    own, unit = (
        scores.loc[model.recipe] if model.recipe in scores.index else pd.Series(model.scores),
        f" {model.unit}".rstrip(),
    )
    rpd, facts, cautions = model.scores.get("rpd", 0), model.training, []
    grade = (
        "predicts well"
        if rpd > 2
        else "predicts roughly"
        if rpd >= 1.4
        else "is too weak to rely on"
    )
    interval = (
        f" (95% interval {own['r2_low']:.2f} to {own['r2_high']:.2f})" if "r2_low" in own else ""
    )
    summary = (
        f"R² {own['r2']:.2f}{interval}, RMSE {own['rmse']:.3g}{unit} and RPD {rpd:.1f}, under "
        f"{model.validation}, on {facts['samples']} samples."
    )
    baselines = [f"always guessing the mean: RMSE {rpd * model.scores['rmse']:.3g}{unit}"]
    baselines += [
        f"{label}: RMSE {scores['rmse'][name]:.3g}{unit}"
        for name, label in (("plsr", "PLSR on all bands"), (BASELINE, "the mean of each stage"))
        if name in scores.index and name != model.recipe
    ]
    if "plsr" in scores.index and scores["rmse"]["plsr"] < 0.98 * own["rmse"]:
        cautions.append("Plain PLSR on all bands did better than this recipe.")
    if own.get("within_stage_r2", 1) < own["r2"] - 0.2:
        cautions.append(
            "Much of the score comes from telling stages apart: within them, R² is "
            f"{own['within_stage_r2']:.2f}."
        )
    if facts["groups"] < 30:
        cautions.append(
            f"There are only {facts['groups']} independent samples, so the scores themselves "
            "are uncertain."
        )
    transfers = [
        read_table(each / "scores.csv")["r2"].max()
        for each in compared
        if "Validation: transfer" in _text(each / "verdict.txt")
    ]
    cautions.append(
        f"In a transfer to another date or site, the best recipe reached R² {min(transfers):.2f}."
        if transfers
        else "It has not been tested on another season or site, where errors are often much larger."
    )
    cautions.append(
        f"The samples span {facts['minimum']:.4g} to {facts['maximum']:.4g}{unit}. Values "
        "beyond that are extrapolated."
    )
    mapped = [
        f"{step}: {text.partition(': ')[2].partition(' --')[0]}"
        for step, texts in notices.items()
        for text in texts
        if text.startswith(f"{model.target}: ") and "unlike" in text
    ]
    doubts = [text for texts in notices.values() for text in texts if "Check the panels" in text]
    return {
        "grade": grade,
        "summary": summary,
        "baselines": baselines,
        "cautions": [*doubts, *cautions, *mapped[:6]],
    }
