"""Figures of how a fitted step found its result, and of what a model uses."""

import re
from typing import Any

import numpy as np
import pandas as pd

from uavhsi.evaluation.explanation import Explanation
from uavhsi.report.data_figures import along, surface
from uavhsi.report.style import (
    COLOURS,
    GREY,
    Chart,
    canvas,
    logarithmic,
    panels,
    short,
    styled,
    with_unit,
)

_TOP = 20
_LABELS = {
    "iteration": "Iteration",
    "alpha": "Penalty",
    "bands": "Bands",
    "rmsecv": "RMSECV (target's units)",
    "vip": "VIP",
    "r": "Correlation (r)",
    "share": "Share of runs",
    "rf": "Importance in the forest",
    "xgboost": "Importance in XGBoost",
}


@styled
def selection(step: Any) -> Chart:
    """A fitted selector's trace: its rounds, its intervals, or its score for each band."""
    trace = step.trace_
    if "feature" in trace:
        return _ranking(step, trace).of(trace)
    if "intervals" in trace:
        figure, (axes,) = canvas(size=(7.5, 4))
        best = trace.nsmallest(_TOP, "rmsecv")[::-1]
        axes.plot(
            best["rmsecv"], [short(re.sub(r"\.\d+", "", text), 60) for text in best["ranges"]], "o"
        )
        axes.set(xlabel=_LABELS["rmsecv"], ylabel="Intervals (nm)")
        return figure.of(trace)
    across, coefficients = (
        trace.columns[0],
        getattr(getattr(step, "cars_", step), "coefficients_", None),
    )
    shown = [name for name in ("bands", "rmsecv") if name != across]
    figure, grid = panels(len(shown) + (coefficients is not None))
    for axes, name in zip(grid, shown):
        axes.plot(trace[across], trace[name])
        axes.set_ylabel(_LABELS[name])
    if coefficients is not None:
        grid[-1].plot(
            trace[across],
            coefficients[:, np.argsort(-np.abs(coefficients).sum(axis=0))[:100]],
            linewidth=0.6,
        )
        grid[-1].set_ylabel("Coefficients of scaled bands")
    for axes in grid:
        axes.set_xlabel(_LABELS[across])
        if across == "alpha":
            logarithmic(axes.xaxis)
        if trace["rmsecv"].notna().any():
            axes.axvline(
                trace[across][trace["rmsecv"].idxmin()], color=GREY, linestyle="--", linewidth=0.8
            )
    return figure.of(trace)


def _ranking(step: Any, trace: pd.DataFrame) -> Chart:
    figure, (axes,) = canvas()
    name, centres = trace.columns[1], step.candidates_.wavelengths[: len(trace)]
    values, kept = trace[name].to_numpy(), trace["feature"].isin(step.selected_).to_numpy()
    if (np.diff(centres) > 0).all():
        along(axes, centres, values, linewidth=1)
        axes.plot(centres[kept], values[kept], ".", label="kept")
        axes.legend()
    else:
        top = np.argsort(-np.abs(values))[:40]
        axes.bar(
            trace["feature"][top], values[top], color=np.where(kept[top], COLOURS[1], COLOURS[0])
        )
        axes.tick_params("x", labelrotation=90)
    axes.set_ylabel(_LABELS.get(name, name.capitalize()))
    return figure


@styled
def index_surface(step: Any) -> Chart:
    """The r² of every two-band index that a fitted ``best_index`` tried."""
    figure, (axes,) = canvas(size=(5.4, 4.4))
    surface(axes, step.surface_, "r² on the training rows", vmin=0)
    axes.set_title(step.formula_)
    return figure.of(step.surface_.reset_index(names="band"))


@styled
def losses(step: Any) -> Chart:
    """A fitted network's loss by epoch."""
    figure, (axes,) = canvas(size=(5, 3.2))
    axes.plot(step.losses_.index + 1, step.losses_, ".-", label=list(step.losses_))
    logarithmic(axes.yaxis)
    axes.set(xlabel="Epoch", ylabel="Squared error ÷ the target's variance")
    axes.legend()
    return figure.of(step.losses_.assign(epoch=step.losses_.index + 1))


def _leaders(found: Explanation, top: int = _TOP) -> tuple[pd.DataFrame, list[str]]:
    """The most important features, the least of them first, and their labels."""
    best = found.importance.head(top)[::-1]
    return best, [
        short(name, 28) + " nm" * bool(centre > 0)
        for name, centre in zip(best["feature"], best["wavelength"])
    ]


def _shap(found: Explanation) -> str:
    return with_unit(f"SHAP value for {found.target}", found.unit)


@styled
def shap_bar(found: Explanation) -> Chart:
    """The most important features, beside the importance of every band."""
    bands, (best, labels) = found.importance.dropna().sort_values("wavelength"), _leaders(found)
    figure, grid = panels(1 + (len(bands) > 1), (4.2, 4.2))
    grid[0].barh(labels, best["mean_abs_shap"])
    grid[0].set_xlabel(f"Mean absolute {_shap(found)}")
    if len(bands) > 1:
        grid[1].vlines(bands["wavelength"], 0, bands["mean_abs_shap"])
        grid[1].set(xlabel="Wavelength (nm)", ylabel=grid[0].get_xlabel(), ylim=(0, None))
    return figure.of(found.importance)


@styled
def shap_beeswarm(found: Explanation) -> Chart:
    """Each sample's value for the leading features, coloured by the feature's own rank."""
    (best, labels), (figure, (axes,)) = _leaders(found), canvas(size=(6, 5))
    values, random = found.values[best["feature"]], np.random.default_rng(0)
    bins = np.digitize(values, np.linspace(values.min(axis=None), values.max(axis=None), 60))
    crowd = np.array([np.bincount(column)[column] for column in bins.T]).T
    height = np.arange(len(labels)) + random.uniform(-0.4, 0.4, crowd.shape) * np.sqrt(
        crowd / crowd.max(axis=0)
    )
    dots = axes.scatter(
        values.to_numpy(),
        height,
        7,
        found.features[best["feature"]].rank(pct=True).to_numpy(),
        vmin=0,
        vmax=1,
        linewidths=0,
        rasterized=True,
    )
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.set(xlabel=_shap(found), yticks=range(len(labels)), yticklabels=labels)
    figure.colorbar(dots, label="Feature value", ticks=[0, 1], aspect=40).set_ticklabels(
        ["low", "high"]
    )
    return figure.of(values.reset_index(names="row"))


@styled
def shap_heatmap(found: Explanation) -> Chart:
    """The leading features' values for every sample, in order of its prediction."""
    (best, labels), (figure, (axes,)) = _leaders(found), canvas(size=(7, 4.4))
    values = found.values.loc[found.predicted.sort_values().index, best["feature"]]
    reach = np.abs(values.to_numpy()).max() or 1
    figure.colorbar(
        axes.imshow(
            values.T,
            "RdBu_r",
            aspect="auto",
            origin="lower",
            interpolation="nearest",
            vmin=-reach,
            vmax=reach,
        ),
        label=_shap(found),
    )
    axes.set(
        xlabel="Samples, from the lowest prediction to the highest",
        yticks=range(len(labels)),
        yticklabels=labels,
    )
    return figure.of(values.reset_index(names="row"))


@styled
def shap_sample(found: Explanation, row: int | None = None) -> Chart:
    """The steps from the average prediction to one data row's; by default the highest."""
    row = found.predicted.idxmax() if row is None else row
    own = found.values.loc[row]
    steps = own[own.abs().nlargest(12).index[::-1]]
    if len(own) > len(steps):
        steps = pd.concat(
            [pd.Series({f"{len(own) - len(steps)} others": own.sum() - steps.sum()}), steps]
        )
    figure, (axes,) = canvas(size=(6, 4))
    axes.use_sticky_edges = False
    axes.barh(
        [short(name, 28) for name in steps.index],
        steps,
        left=found.base + steps.cumsum() - steps,
        color=np.where(steps > 0, COLOURS[1], COLOURS[0]),
    )
    axes.axvline(found.base, color=GREY, linestyle="--", linewidth=0.8)
    axes.set(
        xlabel=with_unit(found.target, found.unit),
        ylabel="Feature (bands in nm)",
        title=f"Row {row}: from the average, {found.base:.4g}, to {found.predicted[row]:.4g}",
    )
    return figure.of(steps.rename("shap").rename_axis("feature").reset_index())
