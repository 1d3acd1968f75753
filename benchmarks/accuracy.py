"""Scores on the public tables, and on simulated cases with a known truth."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import uavhsi
from benchmarks.flights import Flights
from benchmarks.harness import table
from uavhsi.estimators.folds import k_folds

FOLDER = Path(
    os.environ.get("UAVHSI_DATA", Path(__file__).parents[2] / "shared" / "data"), "spectra"
)
#: File, target, group, and whether it is cut to 400–1000 nm.
TABLES = {
    "Lesquerella biomass": ("lesquerella_biomass", "dry_weight", "none", True),
    "Maize density": ("maize_density", "density", "grid", False),
    "Grassland SPAD": ("grassland_spad", "SPAD", "site", True),
    "Leaf nitrogen": ("ely_plsr_data", "N_g_m2", "none", False),
}
MODELS = (
    "plsr pcr mlr ridge elastic_net svr kernel_ridge gpr knn tree rf gbrt xgboost catboost mlp"
).split()


def public(name: str) -> tuple[pd.DataFrame, str, str]:
    file, target, group, cut = TABLES[name]
    spectra = uavhsi.read_spectra(FOLDER / f"{file}.csv")
    outside = [band for band in uavhsi.bands_of(spectra) if cut and not 400 <= float(band) <= 1000]
    return spectra.drop(columns=outside), target, group


def _scores(name: str, recipes: list[str], validation: str) -> pd.DataFrame:
    spectra, target, group = public(name)
    return uavhsi.compare(
        spectra, target, recipes, group=group, validation=validation
    ).scores.set_index("recipe")


def auto(flights: Flights) -> None:
    row = table(
        "`auto` beside PLSR",
        "Table",
        "PLSR R²",
        "`auto` R²",
        "RMSE ratio",
        "PLSR coverage",
        "`auto` coverage",
    )
    ratios, covered = [], {"plsr": [], "auto": []}
    for name in TABLES:
        scores, (spectra, target, group) = (
            _scores(name, ["plsr", "auto"], "kfold(5,3)"),
            public(name),
        )
        ratios.append(scores["rmse"]["auto"] / scores["rmse"]["plsr"])
        for recipe, hits in covered.items():
            splits = k_folds(len(spectra), spectra.get(group), 5, 1)
            found = pd.concat(
                [
                    uavhsi.predict(
                        uavhsi.train(spectra.iloc[a], target, recipe, group=group), spectra.iloc[b]
                    )
                    for a, b in splits
                ]
            )
            hits.append(found[target].between(found["lower"], found["upper"]))
        row(
            name,
            *scores["r2"][["plsr", "auto"]],
            ratios[-1],
            *(float(hits[-1].mean()) for hits in covered.values()),
        )
    row(
        "All",
        None,
        None,
        float(np.exp(np.mean(np.log(ratios)))),
        *(float(pd.concat(hits).mean()) for hits in covered.values()),
    )


def _models(title: str, recipes: list[str]) -> None:
    row, scores = (
        table(title, "Recipe", *TABLES),
        [_scores(name, recipes, "kfold")["r2"] for name in TABLES],
    )
    for recipe in recipes:
        row(f"`{recipe}`", *(f"{found[recipe]:.2f}" for found in scores))


def models(flights: Flights) -> None:
    _models("R² of each model on all bands", MODELS)


def network_scores(flights: Flights) -> None:
    _models(
        "R² on 16 selected bands",
        [f"sg+fd+spa(16,16)+{name}" for name in ("plsr", "cnn_lstm_attention", "transformer_lstm")],
    )


def with_gain_error(count: int, seed: int) -> pd.DataFrame:
    """Canopies from narrower ranges than the preset's, through a sensor that is 5–15% off."""
    centres = np.arange(400, 1001, 5)
    like = pd.DataFrame([0.3 + 0 * centres], columns=centres.astype(str))
    spectra = uavhsi.simulate(
        like, count, ranges={"lai": (1, 6), "cab": (20, 70)}, sun=40, seed=100 + seed
    )
    bands = spectra[like.columns] * np.linspace(1.15, 1.05, len(centres))
    spad = 3.2 * spectra["cab"] ** 0.7 + np.random.default_rng(seed).normal(0, 1, count)
    return bands.assign(SPAD=spad)


def proposed_and_random(count: int, seed: int) -> list[float]:
    """PLSR's RMSE on the rest of a simulated field, from 12 proposed and from 12 random samples."""
    spectra = with_gain_error(count, seed).assign(id=range(count))
    x, y = uavhsi.bands_of(spectra), spectra["SPAD"]
    picks = (
        uavhsi.propose_samples(spectra, 12)["id"],
        np.random.default_rng(seed).permutation(count)[:12],
    )
    return [
        uavhsi.score(
            y.drop(rows), uavhsi.recipe("plsr").fit(x.loc[rows], y[rows]).predict(x.drop(rows))
        )["rmse"]
        for rows in picks
    ]


def few_samples(flights: Flights) -> None:
    cases = {
        "Simulated SPAD": (with_gain_error(400, 0), "SPAD", "none", "cab"),
        "Grassland SPAD": (*public("Grassland SPAD"), "cab"),
        "Lesquerella biomass": (*public("Lesquerella biomass"), "lai"),
    }
    row = table(
        "RMSE by the number of training samples",
        "Case",
        "Samples",
        "`hybrid`",
        "NRBO-AL",
        "Random choice",
        "PLSR",
    )
    for name, (spectra, target, group, trait) in cases.items():
        x, y = uavhsi.bands_of(spectra), spectra[target].to_numpy()
        units = spectra[group].factorize()[0] if group in spectra else np.arange(len(y))
        for count in (6, 12, 24):
            draws = [
                np.isin(
                    units,
                    np.random.default_rng(seed).permutation(units.max() + 1)[
                        : round(count * (units.max() + 1) / len(y))
                    ],
                )
                for seed in range(6)
            ]
            recipes = [
                f"hybrid({trait},screening={kind})" for kind in ("none", "nrbo", "random")
            ] + ["plsr"]
            errors = [
                [
                    uavhsi.score(
                        y[~rows],
                        uavhsi.recipe(text)
                        .fit(x[rows], y[rows], groups=units[rows])
                        .predict(x[~rows]),
                    )["rmse"]
                    for rows in draws
                ]
                for text in recipes
            ]
            row(name, count, *map(float, np.mean(errors, axis=1)))
    row = table(
        "PLSR's RMSE from 12 samples, over 20 simulated fields",
        "Proposed",
        "Random",
        "Proposed wins",
    )
    errors = [proposed_and_random(200, seed) for seed in range(20)]
    row(*map(float, np.mean(errors, axis=0)), f"{np.less(*np.transpose(errors)).sum()} of 20")
