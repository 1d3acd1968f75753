"""Trait maps: models over a flight."""

import json
import os
import timeit
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from uavhsi.arrays import PathLike
from uavhsi.cube.arrays import Cubes, as_flight
from uavhsi.cube.flight import Flight
from uavhsi.cube.two_dates import TwoDates
from uavhsi.engine.applicability import LAYERS, Scatter
from uavhsi.engine.model import Model, load_model
from uavhsi.engine.plan import Output, Steps, side_by_side
from uavhsi.errors import InputError, listing, notice
from uavhsi.io.rasters.grid import check_window
from uavhsi.mapping.layers import Layers, check_map_output
from uavhsi.mapping.scatter import pixel_scatter
from uavhsi.parallel import threads

if TYPE_CHECKING:
    from xarray import DataArray

    from uavhsi.io.tables.reading import Table

Models = Model | PathLike | Sequence[Model | PathLike]


def map_trait(
    model: Models,
    cube: Cubes,
    output: PathLike,
    *,
    second: Cubes | None = None,
    mask: str | None = None,
    plain: bool = False,
    keep_outside: bool = False,
    window: int = 1,
    surrogate: bool = False,
    clip: "Table | None" = None,
    to_crs: object = None,
    resolution: float | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a Cloud-Optimised GeoTIFF, and a QGIS style beside it.

    The first band is the trait, without the pixels that are unlike every training sample. Then
    come ``lower`` and ``upper`` (the 90% interval), ``applicable``, ``dissimilarity`` (1 at the
    limit) and ``unscreened`` (the trait at every pixel).

    Args:
        model: A model or its file. Several share one pass over the cube.
        second: The later flight, for a model that takes two dates.
        mask: A condition such as ``NDVI>0.5``. By default the model's own; ``none`` for no mask.
        plain: The trait alone, at every valid pixel: without the model's own mask or limits.
        keep_outside: Keep the values outside the area of applicability in the first band too.
        window: Predict from the mean spectrum of so many pixels square, as `extract` takes it.
        surrogate: Map a deep network through a small one that imitates it on this flight.
        clip: Polygons outside of which nothing is mapped.
        to_crs: The CRS of the map, if not the cube's.
        resolution: A coarser pixel size in metres, to which predictions are averaged.
    """
    models, flight = _loaded(model), _flights(cube, second)
    path = check_map_output(
        output, overwrite, [*flight.files, clip, *(model.path for model in models)]
    )
    layers = _layers(models, flight, mask, plain, keep_outside, window, surrogate)
    _warn_if_slow(layers)
    counts = dict(
        zip(
            (output.name for output in layers.outputs), layers.write(path, clip, to_crs, resolution)
        )
    )
    for name, count in counts.items():
        if (whole := counts.get(f"{name}_unscreened", 0)) > count:
            doubt = (
                " If these are the crop, check the calibration, or add samples like them."
                if count < whole / 4
                else ""
            )
            notice(
                f"{name}: {whole - count:,} pixels ({1 - count / whole:.1%}) get no value, "
                "as their "
                f"spectra are unlike every training sample.{doubt} --keep-outside keeps them."
            )
    return path


def trait_layers(
    model: Models,
    cube: Cubes,
    *,
    second: Cubes | None = None,
    mask: str | None = None,
    plain: bool = False,
    keep_outside: bool = False,
    window: int = 1,
    surrogate: bool = False,
) -> "DataArray":
    """The layers of `map_trait` as a lazy (layer, y, x) array."""
    return _layers(
        _loaded(model), _flights(cube, second), mask, plain, keep_outside, window, surrogate
    ).lazy()


def _warn_if_slow(layers: Layers) -> None:
    """Time a thousand pixels of a deep network's map, and say how long the whole will take."""
    if not has_network(layers.program.steps):
        return
    grid = layers.flight.grid
    rows, cols = np.divmod(
        np.linspace(0, grid.height * grid.width - 1, 1024).astype(np.int64), grid.width
    )
    read = partial(
        layers.flight.read,
        rows.astype(np.int32),
        cols.astype(np.int32),
        layers.program,
        layers.mask,
    )
    minutes = (
        min(timeit.repeat(read, number=1, repeat=2))
        / len(rows)
        * grid.height
        * grid.width
        / threads()
        / 60
    )
    if minutes > 0.5:
        notice(f"This network needs about {minutes:.1f} minutes. Try --mask or --surrogate.")


def has_network(steps: Steps) -> bool:
    return any(
        getattr(step, "kind", "") == "network"
        or any(map(has_network, getattr(step, "branches", ())))
        for step in steps
    )


def _flights(cube: Cubes, second: Cubes | None) -> Flight:
    return as_flight(cube) if second is None else TwoDates.pair(as_flight(cube), as_flight(second))


def _loaded(models: Models) -> list[Model]:
    single = isinstance(models, Model | str | os.PathLike)
    return [load_model(model) for model in ([models] if single else models)]  # type: ignore[arg-type, union-attr]


def _layers(
    models: list[Model],
    flight: Flight,
    mask: str | None,
    plain: bool,
    keep_outside: bool,
    window: int,
    surrogate: bool,
) -> Layers:
    check_window(window)
    dates = [flight, flight.later] if isinstance(flight, TwoDates) else [flight]
    programs = [model.program(*dates) for model in models]
    for model in models:
        for strip in (strip for date in dates for strip in date.strips):
            model.check_values(strip.sample, strip.name)
        if model.validation.startswith("not validated"):
            notice(f"{model.label} is {model.validation}.")
    mask = _own_mask(models, plain) if mask is None else mask
    condition, tags, outputs = (
        flight.mask(mask),
        {"mask": mask, "window": str(window)},
        list[Output](),
    )
    for number, model in enumerate(models):
        facts = {
            "target": model.target,
            "recipe": model.recipe,
            "validation": model.validation,
            "scores": json.dumps(model.scores),
            "seed": str(model.seed),
            "model": model.path.name if model.path else "",
        }
        if surrogate:
            from uavhsi.mapping.surrogate import with_surrogate

            programs[number], error = with_surrogate(programs[number], model, flight, condition)
            facts["surrogate_rmse"] = "" if error is None else f"{error:.4g}"
        tags |= {key + (f"_{number + 1}" if number else ""): text for key, text in facts.items()}
        taken = [output.name for output in outputs]
        own = [
            Output(f"{o.name}_{number + 1}", o.unit) if o.name in taken else o
            for o in model.plan.outputs
        ]
        if not plain and model.experience and (judge := model.judge(flight.wavelengths)):
            found = pixel_scatter(
                flight, programs[number], judge, condition, model.experience.pixels
            )
            programs[number] = judge.around(
                programs[number], Scatter(*(part / window for part in found)), not keep_outside
            )
            own += [
                Output(
                    f"{own[0].name}_{layer}",
                    "" if layer in ("applicable", "dissimilarity") else own[0].unit,
                )
                for layer in LAYERS
            ]
        outputs += own
    return Layers(flight, side_by_side(programs), condition, tuple(outputs), tags, window)


def _own_mask(models: list[Model], plain: bool) -> str:
    own = {"" if plain else model.mask for model in models}
    if len(own) > 1:
        raise InputError(
            "The models were trained with different masks "
            f"({listing(sorted(map(repr, own)))}). Choose one with --mask."
        )
    if mask := own.pop():
        notice(f"The mask of the training samples is applied: {mask}. Lift it with --mask none.")
    return mask
