"""Models on large tables, explanations, and the studies' templates."""

import shutil
import tracemalloc

import numpy as np
from sklearn.ensemble import RandomForestRegressor

import uavhsi
from benchmarks.flights import Flights
from benchmarks.harness import once, seconds, table
from benchmarks.tables import simulated
from uavhsi.estimators.regressors.forest import Growth, grow_forest

SIZES = (255, 5_000, 20_000)
TEMPLATES = ("apple", "maize", "wheat-cars-uve", "wheat-regression", "wetland")


def large_tables(flights: Flights) -> None:
    row = table(
        "One fit on 220 simulated bands, whose target has a noise of 1",
        "Recipe",
        "Rows",
        "Seconds",
        "Peak MB of arrays",
        "RMSE on 2,000 other rows",
    )
    x, y = simulated(max(SIZES) + 2_000, 220)
    for text in ("plsr", "auto", "svr", "kernel_ridge", "gpr", "knn"):
        uavhsi.recipe(text).fit(x[:50], y[:50])
        for size in SIZES:
            model = uavhsi.recipe(text)
            spent = once(lambda m=model, n=size: m.fit(x[:n], y[:n]))
            tracemalloc.start()
            model.fit(x[:size], y[:size])
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            rmse = uavhsi.score(y[-2_000:], model.predict(x[-2_000:]))["rmse"]
            row(f"`{text}`", f"{size:,}", spent, peak, rmse)


def explanations(flights: Flights) -> None:
    row = table("`explain` on 255 × 220", "Recipe", "Seconds", "Correlation between two seeds")
    x, y = simulated(255, 220)
    spectra = x.assign(SPAD=y)
    for text in ("auto", "svr"):
        model = uavhsi.train(spectra, "SPAD", text, folds=2)
        values = [uavhsi.explain(model, spectra, seed=seed).values.stack() for seed in (0, 1)]
        spent = seconds(lambda m=model: uavhsi.explain(m, spectra))
        row(f"`{text}`", spent, float(np.corrcoef(values)[0, 1]))


def forests(flights: Flights) -> None:
    row = table("100 trees for a search", "Size", "Seconds", "scikit-learn (s)", "Ratio")
    for size in ((60, 40), (255, 220)):
        x, y = simulated(*size)
        values = x.to_numpy()
        own = seconds(lambda v=values, y=y: grow_forest(v, y, Growth(100, 20), 0))
        peer = seconds(lambda v=values, y=y: RandomForestRegressor(max_features=20).fit(v, y))
        row("{} × {}".format(*size), own, peer, peer / own)


def templates(flights: Flights) -> None:
    row = table("Each template in full, on its simulated data", "Template", "Seconds")
    for name in TEMPLATES:
        folder = flights.out / name
        shutil.rmtree(folder, ignore_errors=True)
        study = uavhsi.init_study(uavhsi.simulate_study(folder, name), template=name)
        # The one sheet of the simulated maize serves both flights, which init asks about.
        study.write_text(study.read_text("utf-8").replace('"?"', '"samples.csv"'), "utf-8")
        row(name, once(lambda s=study: uavhsi.run_study(s)))
