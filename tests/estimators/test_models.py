import subprocess
import sys

import numpy as np
import pytest
import torch
from catboost import CatBoostRegressor
from hypothesis import given, settings
from hypothesis import strategies as st
from makers import smooth_spectra
from numpy.testing import assert_allclose
from sklearn import decomposition, ensemble, linear_model, svm
from sklearn.cross_decomposition import PLSRegression
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import uavhsi
from uavhsi.engine.dense import Opaque
from uavhsi.engine.operation import run
from uavhsi.engine.plan import fold
from uavhsi.estimators.regressors.lowering import lower

X, Y = smooth_spectra(80, 30)
LIBRARY = {
    "tree": lambda n: DecisionTreeRegressor(max_depth=None if n % 2 else n),
    "forest": lambda n: ensemble.RandomForestRegressor(n),
    "extra trees": lambda n: ensemble.ExtraTreesRegressor(n),
    "boosting": lambda n: ensemble.GradientBoostingRegressor(n_estimators=5, max_depth=n),
    "xgboost": lambda n: XGBRegressor(
        n_estimators=5, max_depth=n, gamma=n % 3, tree_method=["hist", "exact"][n % 2], n_jobs=1
    ),
    "catboost": lambda n: CatBoostRegressor(
        5, depth=n, verbose=False, allow_writing_files=False, thread_count=1
    ),
    "svr": lambda n: svm.SVR(C=n, kernel=["rbf", "linear", "poly", "sigmoid"][n % 4], gamma=0.05),
    "kernel ridge": lambda n: KernelRidge(10.0**-n, kernel="rbf", gamma=0.3),
    "process": lambda n: GaussianProcessRegressor(
        2 * kernels.RBF(n) + kernels.WhiteKernel(0.1), optimizer=None, normalize_y=True
    ),
    "knn": lambda n: KNeighborsRegressor(n, weights=["uniform", "distance"][n % 2]),
    "mlp": lambda n: MLPRegressor(
        hidden_layer_sizes=(n, 4), activation=["relu", "tanh", "logistic"][n % 3], max_iter=5
    ),
    "linear": lambda n: make_pipeline(
        StandardScaler(),
        decomposition.PCA(2, whiten=True),
        [PLSRegression(1), linear_model.Ridge()][n % 2],
    ),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", LIBRARY)
@settings(max_examples=8)
@given(size=st.integers(1, 10), rows=st.sampled_from([12, 150, 900]))
def test_every_head_matches_its_library(name, size, rows):
    random = np.random.default_rng(size)
    x = random.normal(size=(rows, 5)).astype("f4").astype(float)
    model = LIBRARY[name](size).fit(x, np.sin(x[:, 0]) * 3 + x[:, 1] + random.normal(0, 0.3, rows))
    program = fold(lower(model, 5), 5)
    probes = np.vstack([x[:200], random.normal(size=(1100, 5)).astype("f4")])
    if hasattr(head := program.steps[0], "threshold"):  # on thresholds, and one float either side
        inner = random.choice(np.flatnonzero(head.left >= 0), 900)
        edge = head.threshold[inner]
        near = np.nextafter(edge, edge + random.integers(-1, 2, 900).astype("f4"))
        if name.startswith("xgb"):  # its thresholds allow for a cube's rounding
            near += random.choice([-1e-6, 1e-6], 900) * np.abs(edge)
        probes[np.arange(900), program.bands[head.feature[inner]]] = near
    expected = model.predict(probes).ravel()
    assert not isinstance(head, Opaque)
    assert_allclose(program(probes)[:, 0], expected, atol=2e-5, rtol=1e-5)
    single = probes.T[program.bands].astype("f4")
    single[:, -1] = np.nan
    assert_allclose(
        run(program.steps, single)[0], np.r_[expected[:-1], np.nan], atol=3e-4, rtol=1e-4
    )


@pytest.mark.parametrize(
    "name",
    [
        "plsr",
        "pcr",
        "mlr",
        "ridge",
        "elastic_net",
        "svr",
        "kernel_ridge",
        "gpr",
        "knn",
        "tree",
        "rf(40)",
        "gbrt",
        "xgboost",
        "catboost",
        "mlp",
        "auto",
        "svr(search=bayes,trials=8)",
        "rf(20,search=bayes,trials=3)",
    ],
)
def test_every_model_learns_and_reloads(tmp_path, name):
    table = X.assign(y=Y)
    model = uavhsi.train(table, "y", f"resample(30)+{name}", folds=3)
    assert model.scores["r2"] > 0.45
    saved = model.save(tmp_path / "m.uavhsi")
    assert_allclose(
        *(uavhsi.predict(m, table)[["predicted", "upper"]] for m in (saved, model)), rtol=1e-10
    )


@pytest.mark.parametrize(
    ("text", "library"),
    [
        ("svr(C=100,epsilon=0.5,gamma=0.01)", [svm.SVR(C=100, epsilon=0.5, gamma=0.01)]),
        ("ridge(3)", [linear_model.Ridge(3)]),
        ("mlr", [linear_model.LinearRegression()]),
        ("pcr(0.85)", [decomposition.PCA(0.85), linear_model.LinearRegression()]),
        ("knn(3,weights=distance)", [KNeighborsRegressor(3, weights="distance")]),
    ],
)
def test_given_parameters_mean_what_they_do_in_the_library(text, library):
    ours = uavhsi.recipe(text).fit(X[:60], Y[:60])
    assert ours[-1].tuned_ == {}
    assert_allclose(
        ours.predict(X[60:]),
        make_pipeline(StandardScaler(), *library).fit(X[:60], Y[:60]).predict(X[60:]),
        atol=0.01,
    )


@pytest.mark.parametrize("name", ["svr", "elastic_net", "kernel_ridge", "auto"])
def test_the_targets_unit_changes_nothing(name):
    first, second = (uavhsi.recipe(name).fit(X, Y * unit).predict(X) / unit for unit in (1, 1e-3))
    assert_allclose(first, second, atol=0.05)


def test_tuning_fits_the_selector_once(monkeypatch):
    from uavhsi.estimators.selectors.cars import CARS

    calls, select = [], CARS._select
    monkeypatch.setattr(CARS, "_select", lambda self, rows: calls.append(1) or select(self, rows))
    found = uavhsi.recipe("cars+svr(C=[1,50])").fit(X, Y)[-1]
    assert len(calls) == 1 and {trial["C"] for trial in found.trials_} == {1, 50}


@pytest.mark.parametrize("name", ["transformer_lstm", "cnn_lstm_attention"])
def test_networks_learn_repeat_and_match_torch(name):
    x, groups = X.iloc[:, :27:3], np.arange(80) // 4
    step, again = (
        uavhsi.recipe(f"{name}(epochs=12)").fit(x, Y, groups=groups)[-1] for _ in range(2)
    )
    assert step.score(x, Y) > 0.6 and step.losses_.equals(again.losses_)
    assert not set(groups[step.stopping_rows_]) & set(np.delete(groups, step.stopping_rows_))
    probes = np.random.default_rng(0).normal(0, 2, (9, 150)).astype("f4")
    with torch.no_grad():
        expected = step.network_.module.cpu()(torch.tensor(probes.T))
    assert_allclose(step.network_(probes)[0], expected, atol=2e-5)


def test_networks_train_side_by_side_as_they_do_alone_and_leave_torch_as_it_was():
    from concurrent.futures import ThreadPoolExecutor

    import torch

    from uavhsi.engine.torch_networks import Dropout, TransformerLSTM

    x = np.random.default_rng(0).normal(size=(40, 6))

    def predicted(_=None):
        return uavhsi.recipe("transformer_lstm(8,1,2,8,4,epochs=3)").fit(x, x[:, 0]).predict(x)

    threads = torch.get_num_threads()
    stream = torch.get_rng_state()
    torch.set_num_threads(2)
    with ThreadPoolExecutor(3) as pool:
        assert_allclose(list(pool.map(predicted, range(3))), [predicted()] * 3, rtol=1e-6)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == 2
    torch.set_num_threads(threads)
    assert torch.equal(torch.get_rng_state(), stream)
    module = TransformerLSTM(6, dropout=Dropout(0))
    tokens = torch.tensor(x, dtype=torch.float32)
    assert torch.allclose(module.train()(tokens), module.eval()(tokens), atol=1e-5)
    assert Dropout(0.25)(torch.ones(100_000)).mean() == pytest.approx(1, abs=0.01)


def test_a_users_own_regressor_maps_and_masked_pixels_cost_nothing(flight, table, tmp_path):
    seen = []

    class Own(linear_model.Ridge):
        def predict(self, X):
            seen.append(len(X))
            return super().predict(X) + 1

    bands = uavhsi.bands_of(table)
    model, plain = (
        uavhsi.as_model(kind(1e-3).fit(bands, table["SPAD"])) for kind in (Own, linear_model.Ridge)
    )
    seen.clear()
    found = uavhsi.trait_layers(model, flight, mask="NDVI>0.4").values
    assert_allclose(found, uavhsi.trait_layers(plain, flight, mask="NDVI>0.4") + 1, atol=1e-3)
    assert sum(seen) == np.isfinite(found).sum()
    assert uavhsi.train(table, "SPAD", make_pipeline(StandardScaler(), Own())).scores["r2"] > 0.8
    with pytest.raises(uavhsi.InputError, match="cannot be saved"):
        model.save(tmp_path / "m.uavhsi")


def test_mapping_imports_no_training_library(trial, table, tmp_path):
    paths = [
        uavhsi.train(table, "SPAD", f"resample(70)+{text}", folds=2).save(tmp_path / f"{k}.uavhsi")
        for k, text in enumerate(["xgboost(9,2)", "catboost(9,2)", "cnn_lstm_attention(epochs=1)"])
    ]
    line = [
        "map",
        paths[0],
        trial / "flight.hdr",
        "--also",
        paths[1],
        "--also",
        paths[2],
        "--panels",
        trial / "panels.geojson",
        "-o",
        tmp_path / "m.tif",
    ]
    imported = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "uavhsi", *line],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    assert "numba" in imported and not [
        name
        for name in ("sklearn", "xgboost", "catboost", "matplotlib", "xarray")
        if f"| {name}\n" in " ".join(imported.split(" ")) or f" {name}\n" in imported
    ]
