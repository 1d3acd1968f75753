"""A new season from ten samples or none, on public tables with each season held out in turn."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV

import uavhsi
from benchmarks.accuracy import FOLDER
from benchmarks.flights import Flights
from benchmarks.harness import once, table

#: File, target, season, group, and whether it is cut to 400–1000 nm.
TASKS = {
    "Wheat LAI (drone)": ("seasons/uav_afx17", "LAI", "date", "plot", False),
    "Wheat nitrogen (drone)": ("seasons/uav_afx17", "LNC_pct", "date", "plot", False),
    "Soybean nitrogen": ("seasons/soybean_leaves", "leaf_N", "year", "none", False),
    "Tobacco nitrogen": ("seasons/tobacco_leaves", "N_pct", "date", "plot", False),
    "Panama leaf mass": ("seasons/panama_leaves", "LMA", "site", "none", False),
    "Lesquerella biomass": ("spectra/lesquerella_biomass", "dry_weight", "year", "none", True),
    "Maize density": ("spectra/maize_density", "density", "field", "grid", False),
}
SAMPLES = 10
DRAWS = 8


def public(name: str) -> tuple[pd.DataFrame, str, str, str]:
    file, target, season, group, cut = TASKS[name]
    spectra = uavhsi.read_spectra(FOLDER.parent / f"{file}.csv").dropna(subset=target)
    outside = [band for band in uavhsi.bands_of(spectra) if cut and not 400 <= float(band) <= 1000]
    return spectra.drop(columns=outside).reset_index(drop=True), target, season, group


def _peer() -> GridSearchCV:
    """PLSR as scikit-learn tunes it by default: five folds of consecutive rows."""
    components = {"n_components": [1, 2, 3, 4, 6, 8, 10, 13, 16, 20]}
    return GridSearchCV(PLSRegression(), components, scoring="neg_mean_squared_error")


def _draws(name: str, draws: int) -> Iterator[dict[str, float]]:
    """The errors on a season's other rows, for each random choice of its samples."""
    spectra, target, season, group = public(name)
    for number, (label, new) in enumerate(spectra.groupby(season, sort=False)):
        old = spectra.drop(new.index)
        earlier = uavhsi.train(old, target, group=group, season=season)
        for draw in range(draws):
            measured = np.random.default_rng([number, draw]).permutation(new.index)[:SAMPLES]
            test = new.drop(measured)
            given = spectra.assign(**{target: spectra[target].drop(test.index)})
            pooled = given.dropna(subset=target)
            groups = pooled.get(group)
            found = {"mean": test[target].sub(new[target][measured].mean()).pow(2).mean() ** 0.5}
            x = uavhsi.bands_of(pooled)
            fits = {r: uavhsi.recipe(r).fit(x, pooled[target], groups) for r in ("plsr", "auto")}
            fits["peer"] = _peer().fit(x.to_numpy(), pooled[target])
            for key, fitted in fits.items():
                predicted = fitted.predict(uavhsi.bands_of(test).to_numpy())
                found[key] = uavhsi.score(test[target], predicted)["rmse"]
            models = {
                "table": uavhsi.train(given, target, group=group, season=season, for_season=label),
                "file": uavhsi.update_model(earlier, given.loc[new.index], group=group),
            }
            for route, model in models.items():
                scores = uavhsi.predict(model, test).attrs["scores"]
                found[route] = scores["rmse"]
                found[f"{route} coverage"] = scores["coverage"]
            yield found


def ten_samples(flights: Flights | None, draws: int = DRAWS) -> None:
    row = table(
        "A new season from ten samples: RMSE as a share of that of `plsr` on the pooled rows",
        *("Table", "Mean of the ten", "scikit-learn's PLSR", "Pooled `auto`"),
        *("`--for`", "`--from` a model file"),
        *("Coverage, `--for`", "Coverage, `--from`"),
    )
    shown = ["mean", "peer", "auto", "table", "file"]
    ratios = []
    for name in TASKS:
        means = pd.DataFrame(_draws(name, draws)).mean()
        ratios.append(means[shown] / means["plsr"])
        row(name, *ratios[-1], means["table coverage"], means["file coverage"])
    row("Geometric mean", *np.exp(np.log(pd.DataFrame(ratios)).mean()), None, None)


def no_samples(flights: Flights | None) -> None:
    row = table(
        "A season without samples",
        *("Table", "Seasons to learn from", "Rows with an interval", "Coverage"),
        "Half-width / RMSE",
    )
    for name in TASKS:
        spectra, target, season, group = public(name)
        parts = []
        for _, new in spectra.groupby(season):
            model = uavhsi.train(spectra.drop(new.index), target, group=group, season=season)
            parts.append(uavhsi.predict(model, new))
        found = pd.concat(parts).dropna(subset="lower")
        if found.empty:
            row(name, len(parts) - 1, 0, None, None)
            continue
        coverage = found[target].between(found["lower"], found["upper"]).mean()
        half = (found["upper"] - found["predicted"]).mean()
        rmse = uavhsi.score(found[target], found["predicted"])["rmse"]
        row(name, len(parts) - 1, len(found), float(coverage), half / rmse)


def season_speed(flights: Flights | None) -> None:
    row = table("The time to make a season's model", "Work", "Seconds")
    spectra, target, season, group = public("Wheat LAI (drone)")
    spectra.loc[190:, target] = np.nan
    last = spectra[season].iloc[-1]
    earlier = uavhsi.train(spectra[spectra[season] != last], target)
    row("`train`, 190 samples", once(lambda: uavhsi.train(spectra, target, group=group)))
    row("`train --for`", once(lambda: uavhsi.train(spectra, target, group=group, for_season=last)))
    row("`train --from`", once(lambda: uavhsi.update_model(earlier, spectra, for_season=last)))
