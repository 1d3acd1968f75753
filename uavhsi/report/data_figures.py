"""Figures of samples and spectra, before any model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats
from uavhsi.estimators.selectors.correlation_2d import CorrelationMaps, peaks
from uavhsi.evaluation.diagnostics import band_correlations, transformed
from uavhsi.io.tables.reading import Table
from uavhsi.report.style import (
    COLOURS,
    GREY,
    WAVELENGTH,
    Chart,
    canvas,
    heatmap,
    panels,
    short,
    styled,
    with_unit,
)
from uavhsi.training.samples import Samples, load_samples
from uavhsi.wavelengths import segments

#: A legend with more entries would hide the lines that it explains.
_MOST_CLASSES = 14
#: The correlation that the published studies call strong.
_STRONG = 0.6
#: A parameter whose share of the variance never reaches this is not drawn.
_LEAST_SENSITIVITY = 0.02


def along(
    axes: Any, centres: Floats, values: Floats, label: str | None = None, **style: Any
) -> Any:
    """A line that breaks where the spectrum has a gap."""
    breaks = [run.stop for run in segments(centres)[:-1]]
    axes.set_xlabel(WAVELENGTH)
    return axes.plot(
        np.insert(centres, breaks, np.nan), np.insert(values, breaks, np.nan), label=label, **style
    )[0]


def _classes(samples: Samples, by: str | Sequence[str] | None) -> pd.Series:
    if not by:
        return pd.Series("all", range(len(samples)))
    names = [by] if isinstance(by, str) else by
    return pd.concat([samples.labels(name) for name in names], axis=1).agg(", ".join, axis=1)


@styled
def target_distribution(
    table: Table, target: str, by: str | Sequence[str] | None = None, unit: str = ""
) -> Chart:
    """A histogram of the target, stacked by the classes of one or more columns."""
    samples = load_samples(table, target, "none")
    numbers = pd.DataFrame({"class": _classes(samples, by), samples.target: samples.rows.y})
    names, parts = zip(*numbers.groupby("class")[samples.target])
    figure, (axes,) = canvas(size=(5, 3.2))
    axes.hist(parts, min(20, 3 + len(samples) // 8), stacked=True, label=names, edgecolor="white")
    axes.set(xlabel=with_unit(samples.target, unit), ylabel="Samples")
    if 1 < len(names) <= _MOST_CLASSES:
        axes.legend()
    return figure.of(
        numbers,
        f"The measured {samples.target} of the {len(samples)} samples. A model learns only the "
        "range that they span.",
    )


def _thirds(samples: Samples) -> pd.Series:
    names = [f"{word} {samples.target}" for word in ("low", "middle", "high")]
    return pd.cut(pd.Series(samples.rows.y).rank(pct=True), [0, 1 / 3, 2 / 3, 1], labels=names)


def _mean_spectrum(axes: Any, centres: Floats, part: pd.DataFrame, name: str) -> pd.DataFrame:
    """Draw a class's mean within its 10th and 90th percentiles, and give those numbers."""
    mean = part.mean().to_numpy()
    low, high = part.quantile([0.1, 0.9]).to_numpy()
    colour = along(axes, centres, mean, name, linewidth=1.1).get_color()
    for run in segments(centres):
        axes.fill_between(centres[run], low[run], high[run], color=colour, alpha=0.15, linewidth=0)
    return pd.DataFrame(
        {"class": name, "wavelength": centres, "mean": mean, "p10": low, "p90": high}
    )


@styled
def spectra(
    table: Table,
    target: str,
    by: str | Sequence[str] | None = None,
    transforms: Sequence[str] = ("raw",),
) -> Chart:
    """The mean spectrum of each class, or of each third of the target, after each transform."""
    samples = load_samples(table, target, "none")
    classes = _classes(samples, by) if by else _thirds(samples)
    figure, grid = panels(len(transforms), (6, 3.4) if len(transforms) == 1 else (3.2, 2.4))
    tables = {}
    for axes, transform in zip(grid, transforms):
        rows = transformed(samples.rows, transform)
        parts = pd.DataFrame(rows.x).groupby(classes, observed=True)
        tables[transform] = pd.concat(
            _mean_spectrum(axes, rows.features.wavelengths, part, str(name)) for name, part in parts
        )
        quantity = "Reflectance" if transform == "raw" else "Transformed reflectance"
        axes.set(ylabel=quantity, title=short(transform, 36))
    if len(grid[0].lines) <= _MOST_CLASSES:
        grid[0].legend()
    kind = "class" if by else f"third of the samples, by their {samples.target}"
    return figure.of(
        pd.concat(tables, names=["transform"]).reset_index(0),
        f"The mean spectrum of each {kind}. The shading spans the 10th to the 90th percentile.",
    )


@styled
def correlations(
    table: Table, target: str, transforms: Sequence[str] = ("raw",), selected: Sequence[float] = ()
) -> Chart:
    """Pearson's r along the spectrum for each transform, with guides at ±0.6 and ticks at bands."""
    figure, (axes,) = canvas()
    found = {text: band_correlations(table, target, text, group="none") for text in transforms}
    for text, part in found.items():
        along(
            axes, part["wavelength"].to_numpy(), part["r"].to_numpy(), short(text, 30), linewidth=1
        )
    for guide in (-_STRONG, 0, _STRONG):
        axes.axhline(guide, color=GREY, linewidth=0.6, linestyle="--" if guide else "-")
    caption = f"How closely each band follows {target}, as Pearson's r over all samples."
    if len(selected):
        axes.plot(selected, np.full(len(selected), -1), "|", color="black", label="selected")
        caption += " The ticks mark the bands that the model uses."
    axes.set(ylim=(-1.08, 1.05), ylabel=f"Correlation with {target} (r)")
    figure.legend(loc="outside right upper")
    return figure.of(pd.concat(found, names=["transform"]).reset_index(0), caption)


@styled
def feature_correlations(
    table: Table, target: str, transforms: Sequence[str] = ("indices",)
) -> Chart:
    """For one transform, r among its features. For several, each feature's r with the target."""
    if len(transforms) == 1:
        rows = transformed(load_samples(table, target, "none").rows, transforms[0])
        matrix = pd.concat([pd.Series(rows.y, name=target), rows.frame()], axis=1).corr()
        caption = f"Pearson's r among {target} and the features of {transforms[0]}."
    else:
        columns = {
            text: band_correlations(table, target, text, group="none").set_index("feature")["r"]
            for text in transforms
        }
        matrix = pd.concat(columns, axis=1)
        caption = f"Pearson's r between {target} and each feature, after each preprocessing."
    figure, (axes,) = canvas(size=(7.5, 6.5))
    heatmap(axes, matrix, "Correlation (r)", cmap="RdBu_r", vmin=-1, vmax=1)
    return figure.of(matrix.reset_index(names="feature"), caption)


def surface(axes: Any, table: pd.DataFrame, label: str, **colours: Any) -> Floats:
    """A table with bands on both sides. Gives their wavelengths."""
    centres = table.index.to_numpy().astype(float)
    drawn = slice(None, None, len(table) // 500 + 1)  # more bands than pixels would not show
    values = table.to_numpy()[drawn, drawn]
    mesh = axes.pcolormesh(centres[drawn], centres[drawn], values, rasterized=True, **colours)
    axes.figure.colorbar(mesh, label=label, shrink=0.8)
    axes.set(xlabel=WAVELENGTH, ylabel=WAVELENGTH, aspect=1)
    return centres


@styled
def correlation_maps(maps: CorrelationMaps) -> Chart:
    """The maps of `correlation_2d` or `two_trace_correlation`, with the autopeaks marked."""
    figure, pair = canvas(1, 2, (9.5, 4))
    for axes, (name, table) in zip(pair, maps._asdict().items()):
        reach = float(np.abs(table.to_numpy()).max()) or 1.0
        centres = surface(
            axes, table, "Correlation intensity", cmap="RdBu_r", vmin=-reach, vmax=reach
        )
        axes.set_title(name.capitalize())
    power = np.diag(maps.synchronous)
    found = peaks(power, centres, 0.05, 10)
    pair[0].plot(centres[found], centres[found], "o", color="black", markerfacecolor="none")
    is_peak = np.isin(np.arange(len(power)), found)
    return figure.of(
        pd.DataFrame({"wavelength": centres, "autopower": power, "autopeak": is_peak}),
        "Two-dimensional correlation spectra: which bands change together with the trait "
        "(synchronous), and which change in turn (asynchronous). Rings mark the autopeaks.",
    )


@styled
def sensitivity(indices: pd.DataFrame) -> Chart:
    """The total indices of `uavhsi.sensitivity`, for parameters that reach 0.02 in some band."""
    figure, (axes,) = canvas(size=(7, 3.6))
    shown = [
        (name, part)
        for name, part in indices.groupby("parameter", sort=False)
        if part["total"].max() >= _LEAST_SENSITIVITY
    ]
    for number, (name, part) in enumerate(shown):
        along(
            axes,
            part["wavelength"].to_numpy(),
            part["total"].to_numpy(),
            name,
            linestyle="-" if number < len(COLOURS) else "--",
        )
    axes.set(ylabel="Total sensitivity (share of variance)", ylim=(0, 1))
    figure.legend(loc="outside right upper")
    return figure.of(
        indices, "The share of each band's variance that each parameter of the simulation causes."
    )


@styled
def sample_coverage(bands: pd.DataFrame, chosen: Sequence[int], seed: int = 0) -> Chart:
    """The `chosen` rows and as many random ones, among all spectra's first two components."""
    x = bands.to_numpy(float)
    left, sizes, _ = np.linalg.svd(
        (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-12), full_matrices=False
    )
    numbers = pd.DataFrame(left[:, :2] * sizes[:2], columns=["first", "second"])
    numbers["Chosen"] = numbers.index.isin(chosen)
    numbers["Random"] = np.random.default_rng(seed).permutation(numbers["Chosen"])
    figure, pair = panels(2, sharex=True, sharey=True)
    for axes, name in zip(pair, ("Chosen", "Random")):
        axes.scatter("first", "second", s=6, color="#cccccc", data=numbers)
        axes.scatter("first", "second", s=24, color=COLOURS[1], data=numbers[numbers[name]])
        axes.set(title=name, xlabel="First component", ylabel="Second component")
    return figure.of(
        numbers,
        "The chosen samples, and as many random ones, among all the spectra. The axes are the "
        "spectra's first two principal components.",
    )


@styled
def calibration(bands: pd.DataFrame) -> Chart:
    """The gain of each strip's empirical line, and its error on the panels, by band."""
    figure, pair = canvas(1, 2, (8, 3))
    for name, part in bands.groupby("strip", sort=False):
        for axes, column in zip(pair, ("gain", "rmse")):
            along(
                axes, part["wavelength"].to_numpy(), part[column].to_numpy(), str(name), linewidth=1
            )
    pair[0].set_ylabel("Gain (reflectance for each unit)")
    pair[1].set(
        ylabel="RMSE on the panels (reflectance)",
        title="" if bands["rmse"].notna().any() else "Needs three panels",
    )
    if 1 < bands["strip"].nunique() <= _MOST_CLASSES:
        pair[0].legend()
    return figure.of(
        bands,
        "The line from the camera's values to reflectance, band by band: its gain, and its error "
        "on the panels.",
    )
