"""What stands in for the libraries where they would be too slow."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from makers import smooth_spectra
from numpy.testing import assert_allclose
from sklearn import ensemble
from sklearn.tree import DecisionTreeRegressor

import uavhsi
from uavhsi.estimators.regressors import auto, kernel_machines, landmarks, matern
from uavhsi.estimators.regressors.forest import Growth, boosted_predictions, grow_forest
from uavhsi.estimators.regressors.linear import PLSR

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-1, 1, (600, 3))
Y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + RANDOM.normal(0, 0.1, 600)
TRAIN = slice(400)
TEST = slice(400, None)


@pytest.fixture
def few_landmarks(monkeypatch):
    """Makes a few hundred rows a large table."""

    def switch():
        monkeypatch.setattr(landmarks, "_LANDMARKS", 120)
        for module in (auto, kernel_machines, matern):
            monkeypatch.setattr(module, "EXACT_ROWS", 200)

    return switch


@pytest.mark.parametrize(
    "text", ["svr(C=3,gamma=0.1,epsilon=0.1)", "kernel_ridge(0.05,0.1)", "gpr", "auto"]
)
def test_landmarks_give_nearly_the_exact_fit(text, few_landmarks, monkeypatch):
    monkeypatch.setattr(kernel_machines.GPR, "search_rows", 150)
    monkeypatch.setattr(matern, "_SEARCH_ROWS", 150)
    exact = uavhsi.recipe(text).fit(X[TRAIN], Y[TRAIN]).predict(X[TEST])
    few_landmarks()
    approximate = uavhsi.recipe(text).fit(X[TRAIN], Y[TRAIN]).predict(X[TEST])
    assert 0 < np.sqrt(np.mean((approximate - exact) ** 2)) < 0.04  # the noise is 0.1


@pytest.mark.parametrize(
    ("text", "rows"), [("auto", 100_001), ("knn", 100_001), ("svr(kernel=poly)", 5_001)]
)
def test_a_table_past_the_limit_is_refused(text, rows):
    with pytest.raises(uavhsi.InputError, match=f"at most {rows - 1:,} rows"):
        uavhsi.recipe(text).fit(np.zeros((rows, 2)), np.arange(rows))


@given(st.integers(0, 100), st.sampled_from([8, 60, 400]), st.integers(1, 3))
def test_a_tree_on_a_bootstrap_sample_is_scikit_learns(seed, rows, depth):
    x = X[:rows].round(1)  # with ties
    forest = grow_forest(x, Y[:rows], Growth(1, 3, max_depth=depth), seed)
    drawn = (np.random.default_rng(seed).random(rows) * rows).astype(int)
    expected = DecisionTreeRegressor(max_depth=depth).fit(x[drawn], Y[drawn]).predict(x[drawn])
    assert_allclose(forest.predict(x[drawn]), expected)
    assert_allclose(forest.head()(np.ascontiguousarray(x.T))[0], forest.predict(x))


@pytest.mark.parametrize("kind", [ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor])
def test_our_forests_predict_as_scikit_learns_do(kind):
    theirs = kind(100, max_features=2, min_samples_leaf=3, random_state=0).fit(X[TRAIN], Y[TRAIN])
    growth = Growth(100, 2, 3, extra=kind is ensemble.ExtraTreesRegressor)
    ours = grow_forest(X[TRAIN], Y[TRAIN], growth, 0)
    assert np.sqrt(np.mean((ours.predict(X[TEST]) - theirs.predict(X[TEST])) ** 2)) < 0.05


def test_our_boosting_predicts_as_scikit_learns_does():
    theirs = ensemble.GradientBoostingRegressor(subsample=0.7, max_features=2, random_state=0)
    expected = theirs.fit(X[TRAIN], Y[TRAIN]).predict(X[TEST])
    ours = boosted_predictions(X[TRAIN], Y[TRAIN], X[TEST], Growth(100, 2, max_depth=3), 0.1, 0)
    assert np.sqrt(np.mean((ours - expected) ** 2)) < 0.12 * Y.std()


def test_auto_ignores_brightness_on_a_multispectral_camera():
    random = np.random.default_rng(0)
    bands = random.uniform([0.05, 0.03, 0.15, 0.3], [0.12, 0.1, 0.3, 0.6], (160, 4))
    trait = (bands[:, 3] - bands[:, 2]) / (bands[:, 3] + bands[:, 2])
    light = np.r_[random.uniform(0.9, 1.1, 60), random.uniform(0.5, 0.6, 100)]
    table = pd.DataFrame(bands * light[:, None], columns=["560", "650", "730", "860"])
    noisy = trait[:60] + random.normal(0, 0.01, 60)
    assert auto.Auto().fit(table[:60], noisy).score(table[60:], trait[60:]) > 0.95
    assert PLSR().fit(table[:60], noisy).score(table[60:], trait[60:]) < 0.9


def test_a_bayesian_search_leaves_optunas_logging_as_it_was(capfd):
    import optuna

    before = optuna.logging.get_verbosity()
    uavhsi.recipe("rf(search=bayes,trials=3,n_estimators=5)").fit(*smooth_spectra(30, 10))
    assert optuna.logging.get_verbosity() == before
    assert capfd.readouterr().err == ""
