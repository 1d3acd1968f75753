import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from makers import centres, smooth_spectra
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import ElasticNet, LinearRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

import uavhsi
from uavhsi.estimators.folds import k_folds
from uavhsi.estimators.selectors import pls

X, Y = smooth_spectra()
FOLDS = k_folds(60, None, 5, 0)


def fitted(text, x=X, y=Y, **options):
    return uavhsi.recipe(text).fit(x, y, **options)[-1]


def rmsecv(model, x):
    return np.sqrt(np.mean((cross_val_predict(model, x, Y, cv=FOLDS) - Y) ** 2))


@given(st.integers(20, 80), st.integers(12, 120), st.integers(1, 12), st.booleans())
def test_the_kernel_is_scikit_learns_pls(rows, bands, components, scaled):
    x, y = smooth_spectra(rows + 5, bands, seed=rows)
    ours = fitted(f"plsr({components},scale={scaled})", x[5:], y[5:])
    assert_allclose(
        ours.predict(x),
        PLSRegression(components, scale=scaled).fit(x[5:], y[5:]).predict(x),
        rtol=0,
        atol=1e-8,
    )


def test_constant_and_repeated_bands_are_safe():
    x = X.to_numpy()[:, [0, 0, 9, 9, 30, 30]]
    x[:, 5] = 0.1
    assert_allclose(fitted("plsr(6)", x).predict(x), LinearRegression().fit(x, Y).predict(x))


def test_one_fit_scores_every_component_count():
    scorer, bands = (
        pls.Validator.of(np.ascontiguousarray(X.T[:12]), Y, FOLDS, 4),
        np.array([0, 3, 4, 7, 11]),
    )
    expected = [rmsecv(PLSRegression(count), X.iloc[:, bands]) for count in range(1, 5)]
    assert scorer.for_many_subsets().x.shape[2] < 60
    assert_allclose([scorer.rmse(bands), scorer.for_many_subsets().rmse(bands)], [expected] * 2)


PLANTED = ["600", "610", "850"]


@pytest.mark.parametrize(
    ("text", "most"),
    [
        ("cars", 20),
        ("uve", 15),
        ("uve(classic)", 10),
        ("cars_uve", 10),
        ("ipls(combine=3)", 18),
        ("sipls(combine=2)", 12),
        ("spa", 10),
        ("ga(2,6)", 6),
        ("vip", 10),
        ("correlation", 6),
        ("tree_importance(3)", 3),
        ("tree_importance(3,union)", 5),
        ("lasso_select", 25),
        ("enet_select", 35),
        ("stable(cars,0.9)", 8),
        ("sipls+cars", 15),
        ("sipls+ga(2,6)", 6),
        ("sipls+spa", 15),
    ],
)
def test_planted_bands_are_recovered(text, most):
    random = np.random.default_rng(0)
    x = pd.DataFrame(
        random.normal(0.3, 0.05, (200, 60)), columns=[f"{centre:g}" for centre in centres(60)]
    )
    x[PLANTED] *= 1.5  # spa looks for spread, and only then at the target
    found = fitted(text, x, x[PLANTED] @ [1, -1, 1] + random.normal(0, 0.01, 200))
    assert (
        set(PLANTED) <= set(found.selected_) and len(found.selected_) <= most and len(found.trace_)
    )


def test_cars_shrinks_as_published():
    found = fitted("cars(100,resample=False)", *smooth_spectra(60, 84))
    assert list(found.trace_["bands"][[0, 29, 99]]) == [84, 28, 2]
    assert len(found.selected_) == found.trace_["bands"][found.trace_["rmsecv"].idxmin()]


def test_sipls_scores_are_scikit_learns():
    x = smooth_spectra(60, 400)[0]
    trace = fitted("sipls(4,2,3)", x).trace_.set_index("intervals")
    assert trace["rmsecv"]["1 4"] == pytest.approx(
        min(rmsecv(PLSRegression(k), x.iloc[:, np.r_[:100, 300:400]]) for k in (1, 2, 3))
    )
    assert fitted("sipls(combine=1,edges=[600,650])").selected_ == [
        "600",
        "610",
        "620",
        "630",
        "640",
    ]


def test_classic_uve_is_the_jackknife_of_the_coefficients():
    z = scale(X)
    runs = np.array(
        [
            PLSRegression(3, scale=False).fit(np.delete(z, i, 0), np.delete(Y, i)).coef_[0]
            for i in range(60)
        ]
    )
    assert_allclose(
        fitted("uve(classic,n_components=3)").trace_["reliability"],
        runs.mean(0) / runs.std(0, ddof=1),
        rtol=1e-6,
    )


def test_vip():
    model = PLSRegression(4).fit(X, Y)
    explained = model.y_loadings_[0] ** 2 * (model.x_scores_**2).sum(axis=0)
    assert_allclose(
        fitted("vip(n_components=4)").trace_["vip"],
        np.sqrt(50 * model.x_weights_**2 @ explained / explained.sum()),
    )


def test_spa_by_plain_projections():
    def chain(start):
        left, picks = (X - X.mean()).to_numpy(), [start]
        while len(picks) < 3:
            last = left[:, picks[-1]]
            left = left - np.outer(last, last @ left / (last @ last))
            picks.append((left**2).sum(axis=0).argmax())
        return picks

    best = min(
        map(chain, range(50)), key=lambda picks: rmsecv(LinearRegression(), X.iloc[:, picks])
    )
    assert fitted("spa(3,3)").selected_ == list(X.columns[sorted(best)])


@pytest.mark.parametrize(("alpha", "ratio"), [(0.3, 1.0), (0.01, 1.0), (0.05, 0.5)])
@pytest.mark.parametrize("rows", [30, 60])
def test_the_elastic_net_is_scikit_learns(alpha, ratio, rows):
    x, y = X.iloc[:rows, :40], Y[:rows]
    expected = ElasticNet(alpha, l1_ratio=ratio, tol=1e-12, max_iter=10**6).fit(scale(x), y)
    assert_allclose(
        fitted(f"elastic_net({alpha},{ratio})", x, y).predict(x),
        expected.predict(scale(x)),
        atol=1e-5,
    )
    assert fitted(f"enet_select({alpha},{ratio})", x, y).selected_ == list(
        x.columns[expected.coef_ != 0]
    )


@pytest.mark.parametrize(
    "text", ["cars", "uve", "ipls", "sipls", "spa", "ga", "lasso_select", "plsr", "ridge", "svr"]
)
def test_inner_folds_keep_groups_whole(text, monkeypatch):
    groups, seen = np.arange(60) // 4, []

    def spy(rows, given, *settings):
        seen.extend(splits := k_folds(rows, given, *settings))
        return splits

    monkeypatch.setattr("uavhsi.estimators.step.k_folds", spy)
    fitted(f"sg+{text}", groups=groups)
    assert seen and all(not set(groups[train]) & set(groups[test]) for train, test in seen)


def test_the_best_index_and_its_surface():
    y = (X["800"] - X["600"]) / (X["800"] + X["600"])
    found = fitted("best_index", X, y)
    assert found.formula_ == "ND(800,600)"
    assert found.surface_.loc["500", "700"] == pytest.approx(
        np.corrcoef((X["500"] - X["700"]) / (X["500"] + X["700"]), y)[0, 1] ** 2
    )


def test_2d_correlation():
    x = X[:9]
    dynamic, lag = (x - x.mean()).to_numpy(), np.subtract.outer(np.arange(9), np.arange(9)).T
    noda = np.divide(1, np.pi * lag, out=np.zeros((9, 9)), where=lag != 0)
    for maps in (
        uavhsi.correlation_2d(x),
        uavhsi.correlation_2d(x[::-1], 3.0 * np.arange(9)[::-1]),
    ):
        assert_allclose(maps, [x.cov(), dynamic.T @ noda @ dynamic / 8], atol=1e-15)
    # t = 0, 1, 3 has the weights 2, 3, 4, so 0, 0, 9 has the mean 4.
    assert uavhsi.correlation_2d([[0], [0], [9]], [0, 1, 3]).synchronous.iloc[
        0, 0
    ] == pytest.approx((5 * 16 + 4 * 25) / 6)


def test_two_trace_correlation():
    synchronous, asynchronous = uavhsi.two_trace_correlation(X[:30], X[30:])
    assert_allclose(
        synchronous**2 + asynchronous**2, np.outer(np.diag(synchronous), np.diag(synchronous))
    )
    assert_allclose(uavhsi.two_trace_correlation(X.iloc[0], 2 * X.iloc[0]).asynchronous, 0)


def test_autopeaks_lie_where_the_target_acts():
    nm = centres(50)
    x = (
        0.3
        + np.outer(Y, np.exp(-(((nm - 600) / 20) ** 2)) + np.exp(-(((nm - 850) / 20) ** 2))) / 500
    )
    assert fitted("cos2d", pd.DataFrame(x, columns=X.columns)).selected_ == ["600", "850"]


def test_diagnostics():
    table = X.assign(y=Y, site=np.repeat(["a", "B", "b "], 20))
    expected = stats.pearsonr(X["700"], Y)
    assert_allclose(
        uavhsi.band_correlations(table, "y").set_index("feature").loc["700", ["r", "p"]],
        [expected.statistic, expected.pvalue],
    )
    assert uavhsi.compare_preprocessing(table, "y")["max_abs_r"][0] == pytest.approx(
        X.corrwith(table["y"]).abs().max()
    )
    few = X.iloc[:, ::10]
    assert_allclose(uavhsi.vif(few), np.diag(np.linalg.inv(few.corr())))
    assert np.isinf(uavhsi.vif(few.assign(copy=few["500"]))).tolist() == [
        True,
        False,
        False,
        False,
        False,
        True,
    ]
    assert_allclose(uavhsi.pca_variance(few)["share"], np.linalg.eigvalsh(few.corr())[::-1] / 5)
    assert uavhsi.target_statistics(table, "y", "site")["anova_p"].iloc[-1] == pytest.approx(
        stats.ttest_ind(Y[:20], Y[20:]).pvalue
    )
