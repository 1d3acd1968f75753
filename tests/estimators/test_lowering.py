"""Other libraries' estimators give the same in a map as in their own `predict`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from makers import smooth_spectra
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.feature_selection import RFE, SelectKBest, f_regression
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import uavhsi
from uavhsi.engine.affine import Affine
from uavhsi.engine.distances import Kernels
from uavhsi.engine.operation import run
from uavhsi.estimators.regressors import lowering
from uavhsi.training.pipelines import check_savable, steps_of

X, Y = smooth_spectra(60, 24)
TABLE = X.assign(trait=Y, plot=np.arange(60) // 3)


def as_mapped(model, spectra):
    """In float32, as on a cube."""
    return run(model.plan.steps, np.ascontiguousarray(np.transpose(spectra), np.float32))[0]


@pytest.mark.parametrize(
    "pipeline",
    [
        make_pipeline(RFE(Ridge(1e-3), n_features_to_select=6, step=6), Ridge(1e-6)),
        make_pipeline(MinMaxScaler(), RFE(Ridge(1e-3), n_features_to_select=6, step=6)),
        make_pipeline(SelectKBest(f_regression, k=8), PLSRegression(3)),
    ],
)
def test_selectors_in_a_pipeline_transform(pipeline, tmp_path):
    trained = uavhsi.train(TABLE, "trait", pipeline, folds=2, seed=np.int64(1))
    expected = pipeline.fit(X, Y).predict(X)
    for number, model in enumerate([trained, uavhsi.as_model(pipeline)]):
        saved = uavhsi.load_model(model.save(tmp_path / f"{number}.uavhsi"))
        assert_allclose(as_mapped(saved, X), expected, atol=1e-3 * Y.std())


def test_a_fitted_pls_in_the_middle_gives_its_scores():
    pls = PLSRegression(3).fit(X, Y)
    pipeline = make_pipeline(pls, Ridge().fit(pls.transform(X), Y))
    for model in (uavhsi.as_model(pipeline), uavhsi.train(TABLE, "trait", pipeline, folds=2)):
        assert_allclose(as_mapped(model, X), pipeline.predict(X), atol=1e-3 * Y.std())


def test_a_search_by_groups_gets_them():
    search = RandomizedSearchCV(Ridge(), {"alpha": [1e-4, 1e3]}, n_iter=2, cv=GroupKFold(2))
    assert uavhsi.train(TABLE, "trait", search, folds=2).scores["r2"] > 0.8


def test_operations_that_differ_from_their_estimator_are_not_used(monkeypatch):
    monkeypatch.setattr(lowering, "_affine", lambda _, inputs: Affine.of(np.ones((1, inputs))))
    ridge = Ridge(1e-3).fit(X, Y)
    assert_allclose(as_mapped(uavhsi.as_model(ridge), X), ridge.predict(X), rtol=1e-4)


@pytest.mark.parametrize("kernel", ["poly", "sigmoid", "rbf"])
@pytest.mark.filterwarnings("ignore")
def test_kernels_whose_weights_cancel_keep_their_precision(kernel, tmp_path):
    pipeline = make_pipeline(StandardScaler(), KernelRidge(1e-9, kernel=kernel, gamma=1e-4))
    noisy = Y + np.random.default_rng(0).normal(0, Y.std(), len(Y))
    saved = uavhsi.as_model(pipeline.fit(X, noisy)).save(tmp_path / "m.uavhsi")
    found = as_mapped(uavhsi.load_model(saved), X)
    assert_allclose(found, pipeline.predict(X), atol=2e-3 * Y.std())


@given(st.floats(-5, -1), st.floats(-8, -2), st.floats(0.5, 30))
def test_a_wide_kernel_is_as_good_in_single_precision(log_gamma, log_alpha, farther):
    random = np.random.default_rng(0)
    x = random.normal(size=(80, 6))
    y = np.sin(x[:, 0]) + random.normal(0, 0.3, 80)
    ridge = KernelRidge(10**log_alpha, kernel="rbf", gamma=10**log_gamma).fit(x, y)
    head = Kernels(x, ridge.dual_coef_, 10**log_gamma, 0.0, double=True)
    pixels = random.normal(size=(6, 300)) * np.where(np.arange(300) < 100, farther, 1)
    pixels = pixels.astype(np.float32)
    assert_allclose(head(pixels)[0], ridge.predict(pixels.T.astype(float)), atol=5e-4, rtol=1e-4)


def test_xgboost_on_scaled_integers():
    from xgboost import XGBRegressor

    stored = np.rint(X * 10_000)
    boosted = XGBRegressor(n_estimators=30, n_jobs=1).fit(stored / 10_000, Y)
    decoded = stored.to_numpy(np.float32) * np.float32(1e-4)
    found = as_mapped(uavhsi.as_model(boosted), decoded)
    assert_allclose(found, boosted.predict(stored / 10_000), rtol=1e-5)


@pytest.mark.parametrize(
    "text", ["xgboost(20,2,objective='reg:gamma')", "catboost(20,2,loss_function=Poisson)"]
)
def test_boosting_with_a_log_link_is_saved(text, tmp_path):
    pipeline = uavhsi.recipe(text, np.int64(1)).fit(X, np.abs(Y))
    saved = uavhsi.load_model(uavhsi.as_model(pipeline).save(tmp_path / "m.uavhsi"))
    assert_allclose(as_mapped(saved, X), pipeline[-1].estimator_.predict(X.to_numpy()), rtol=1e-4)


def test_settings_that_cannot_be_saved_are_known_before_training():
    check_savable(steps_of(uavhsi.recipe("svr(C=[1,10],kernel=poly)")))
    with pytest.raises(uavhsi.RecipeError, match="manhattan"):
        check_savable(steps_of(uavhsi.recipe("knn(metric=manhattan)")))
