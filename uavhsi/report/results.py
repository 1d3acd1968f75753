"""A result's tables, and the figures that apply to it, written to a folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from uavhsi.arrays import PathLike
from uavhsi.engine.model import SUFFIX, Model
from uavhsi.estimators.selectors.correlation_2d import correlation_2d
from uavhsi.evaluation import diagnostics
from uavhsi.evaluation.comparison import Comparison
from uavhsi.evaluation.explanation import Explanation
from uavhsi.io.outputs import check_output, file_name, staged
from uavhsi.io.tables.reading import Table
from uavhsi.io.tables.writing import write_table
from uavhsi.report import figures
from uavhsi.report.score_figures import as_grid
from uavhsi.report.style import Chart, write_pictures
from uavhsi.training.samples import load_samples

#: Tables, figures, models and text, by the names of their files without an ending.
Results = dict[str, Any]


def results_of(result: Any, lead: str | None = None) -> Results:
    if isinstance(result, Mapping):
        return dict(result)
    if isinstance(result, Explanation):
        drawn: list[Any] = [
            figures.shap_bar,
            figures.shap_beeswarm,
            figures.shap_heatmap,
            figures.shap_sample,
        ]
        return result.tables | {f"figures/{draw.__name__}": draw(result) for draw in drawn}
    found = result.tables | {"figures/scores": figures.scores(result)}
    if not isinstance(result, Comparison):
        return found | result.models | {"figures/predictions": figures.predictions(result, 4)}
    applies = {
        figures.score_grid: as_grid(result.scores) is not None,
        figures.rmse_against_rpd: len(result.scores) > 3,
        figures.split_scores: len(result.splits) > 2 * len(result.scores)
        and result.splits["test_rows"].min() >= 5,
        figures.selection_frequency: len(result.bands),
        figures.band_regions: len(result.bands),
    }
    return (
        found
        | {"verdict": result.verdict, "figures/predictions": figures.predictions(result, lead=lead)}
        | {f"figures/{draw.__name__}": draw(result) for draw, wanted in applies.items() if wanted}
    )


def traces(steps: Sequence[Any]) -> Results:
    """The figures of those fitted steps that have one."""
    kinds = {
        "_trace": figures.selection,
        "_surface": figures.index_surface,
        "losses_": figures.losses,
    }
    every = [
        inner
        for step in steps
        for branch in getattr(step, "branches_", [[step]])
        for inner in branch
    ]
    return {
        f"figures/{type(step).__name__.lower()}": draw(step)
        for step in every
        for name, draw in kinds.items()
        if hasattr(step, name)
    }


def diagnose(
    table: Table,
    target: str,
    *,
    by: Sequence[str] = (),
    transforms: Sequence[str] = ("raw", "sg+fd"),
    features: Sequence[str] = (),
    cos2d: str | None = None,
    group: str | None = None,
    unit: str = "",
    selected: Sequence[float] = (),
) -> Results:
    """Tables and figures of a spectra table, for `save_results`. None of them is a validation.

    Args:
        by: Columns of classes, such as site or stage.
        transforms: The preprocessings to show and compare.
        features: Recipes such as ``indices``, whose features' correlations are shown.
        cos2d: A preprocessing after which to draw the 2D correlation maps.
        selected: Wavelengths to mark.
    """
    found: Results = {
        "preprocessing": diagnostics.compare_preprocessing(table, target, transforms, group=group),
        "figures/target": figures.target_distribution(table, target, by, unit),
        "figures/spectra": figures.spectra(table, target, by, transforms),
        "figures/correlations": figures.correlations(table, target, transforms, selected),
    }
    for column in by or [None]:  # type: ignore[list-item]
        found[f"target_by_{file_name(column)}" if column else "target"] = (
            diagnostics.target_statistics(table, target, column)
        )
    rows = load_samples(table, target, "none").rows
    if features:
        first = diagnostics.transformed(rows, features[0]).frame()
        found |= {
            "vif": diagnostics.vif(first).rename_axis("feature").reset_index(),
            "pca": diagnostics.pca_variance(first),
            "figures/features": figures.feature_correlations(table, target, features),
        }
    if cos2d:
        found["figures/correlation_maps"] = figures.correlation_maps(
            correlation_2d(diagnostics.transformed(rows, cos2d).frame(), rows.y)
        )
    return found


def _suffixes(result: Any) -> list[str]:
    if isinstance(result, Chart):
        return [".png", ".pdf"] if result.numbers is None else [".png", ".pdf", ".csv"]
    if isinstance(result, Model):
        return [SUFFIX]
    return [".csv"] if isinstance(result, pd.DataFrame) else [".txt"]


def _write(result: Any, paths: list[Path]) -> None:
    if isinstance(result, Chart):
        write_pictures(result, paths[:2])
        if result.numbers is not None:
            write_table(result.numbers, paths[2], overwrite=True)
    elif isinstance(result, Model):
        result.save(paths[0], overwrite=True)
    elif isinstance(result, pd.DataFrame):
        write_table(result, paths[0], overwrite=True)
    else:
        with staged(paths[0]) as draft:
            draft.write_text(f"{result}\n", "utf-8")


def save_results(
    result: Any,
    folder: PathLike,
    *,
    lead: str | None = None,
    overwrite: bool = False,
    inputs: Sequence[object] = (),
) -> Path:
    """Write a result's tables as CSV, and its figures as PNG and PDF with their numbers as CSV.

    Parameters
    ----------
    result
        What `compare`, `explain`, `diagnose`, `summarise_trial` or `phosphorus_uptake` gave, or
        a dictionary of tables, figures, models and texts by the names of their files.
    folder : path
        It is made if need be.
    lead : str, optional
        The recipe of a comparison whose predictions are drawn. By default it is the best.
    overwrite : bool
        Replace files of the same names.
    inputs : sequence of paths
        Files that are never replaced.

    Returns
    -------
    Path
        The folder.

    Examples
    --------
    >>> picture = uavhsi.plot_map("sample_cubes/truth.tif")
    >>> folder = uavhsi.save_results({"map": picture, "note": "Simulated"}, "saved")
    >>> sorted(file.name for file in folder.iterdir())
    ['map.pdf', 'map.png', 'note.txt']
    """
    results = results_of(result, lead)
    files = {
        name: [Path(folder, name + suffix) for suffix in _suffixes(item)]
        for name, item in results.items()
    }
    for paths in files.values():
        for path in paths:
            check_output(path, overwrite, inputs)
    for name, paths in files.items():
        _write(results[name], paths)
    return Path(folder)
