"""From a drone's hyperspectral flight and ground samples to a validated trait map.

Each name is imported when it is first used, so that importing uavhsi costs nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_PUBLIC = {
    "cube.arrays": "open_cube",
    "cube.opening": "open_flight",
    "cube.info": "info",
    "calibration.calibrating": "calibrate calibration_report",
    "calibration.saved": "save_calibration",
    "cube.export": "write_cube",
    "field.extraction": "extract stack_tables",
    "field.field_spectra": "read_field_spectra",
    "io.tables.reading": "read_table",
    "io.tables.spectra_tables": "read_spectra bands_of",
    "io.tables.joins": "join_lab",
    "io.tables.writing": "write_table",
    "engine.model": "Model load_model",
    "engine.catalogue": "index_catalogue",
    "engine.prediction": "predict",
    "mapping.traits": "map_trait trait_layers",
    "mapping.indices": "map_indices index_layers",
    "field.zonal": "zonal",
    "training.metrics": "score",
    "estimators.selectors.correlation_2d": "correlation_2d two_trace_correlation",
    "training.recipes": "recipe",
    "training.fitting": "train as_model",
    "mapping.transforms": "transform_cube",
    "evaluation.comparison": "compare Comparison",
    "evaluation.stress": "stress_test",
    "evaluation.explanation": "explain Explanation",
    "evaluation.diagnostics": "band_correlations compare_preprocessing vif pca_variance "
    "target_statistics",
    "evaluation.uptake": "phosphorus_uptake",
    "training.formulas": "combine",
    "estimators.hybrid.simulation": "simulate sun_zenith",
    "estimators.hybrid.efast": "sensitivity",
    "estimators.hybrid.local_ranges": "local_ranges",
    "estimators.hybrid.regressor": "simulated_model",
    "field.sampling": "propose_samples",
    "demo.maize": "simulate_maize",
    "study.runner": "run_study",
    "study.scaffold": "init_study",
    "demo.studies": "simulate_study run_demo",
    "report.results": "save_results diagnose",
    "report.maps": "plot_map quicklook",
    "report.style": "save_figure",
    "demo.trial": "simulate_trial",
    "parallel": "computing",
    "errors": (
        "UavhsiError InputError WavelengthError CalibrationError RecipeError ModelFileError "
        "OutputError MissingExtraError"
    ),
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module("uavhsi.report.figures")
    if name not in _HOMES:
        raise AttributeError(f"module 'uavhsi' has no attribute '{name}'")
    return getattr(import_module(f"uavhsi.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "figures", "__version__"]
