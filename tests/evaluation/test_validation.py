import numpy as np
import pandas as pd
import pytest
import shap
from hypothesis import given
from hypothesis import strategies as st
from makers import centres, smooth_spectra
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import cross_val_predict

import uavhsi
from uavhsi.estimators.folds import k_folds
from uavhsi.evaluation.comparison import compare_training
from uavhsi.evaluation.designs import design
from uavhsi.training.fitting import fit_recipe
from uavhsi.training.samples import load_samples

X, Y = smooth_spectra(96, 30)
PLOT = np.arange(96) // 4
TABLE = (
    X.assign(
        y=Y,
        plot=PLOT,
        year=np.tile([2021, 2021, 2022, 2022], 24),
        stage=np.tile(["early", "late"], 48),
        x=500_000 + PLOT % 6 * 10,
        Northing=0,
    )
    .drop(columns="Northing")
    .assign(y_coord=5_800_000 + PLOT // 6 * 10)
    .rename(columns={"y": "trait"})
)


def test_scores():
    y, p = Y[:20], Y[:20] * 0.9 + np.sin(Y[:20]) + 5
    found, rmse = uavhsi.score(y, p), metrics.root_mean_squared_error(y, p)
    expected = {
        "r2": metrics.r2_score(y, p),
        "pearson_r2": stats.pearsonr(y, p)[0] ** 2,
        "mae": metrics.mean_absolute_error(y, p),
        "rpd": stats.tstd(y) / rmse,
        "rpiq": stats.iqr(y) / rmse,
        "nrmse": rmse / np.ptp(y),
        "cv_rmse": rmse / y.mean(),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert uavhsi.score([1, 2, 3], [2, 2, 4])["ioa"] == pytest.approx(1 - 2 / 10)


@given(
    st.lists(st.integers(0, 9), min_size=2, max_size=50).filter(
        lambda groups: len(set(groups)) > 1
    ),
    st.integers(2, 7),
)
def test_folds_test_each_row_once_and_split_no_group(groups, count):
    splits, groups = k_folds(len(groups), groups, count, 0), np.array(groups)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(groups)))
    assert all(not set(groups[train]) & set(groups[test]) for train, test in splits)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("kfold", 5),
        ("k-fold(3, repeats=2)", 6),
        ("loo", 24),
        ("split(0.25)", 1),
        ("repeated", 20),
        ("stratified(stage)", 5),
        ("sorted", 1),
        ("blocks(20)", 5),
    ],
)
def test_no_design_splits_a_plot(text, count):
    splits = design(text, load_samples(TABLE, "trait"), 0).splits.values()
    assert len(splits) == count and all(
        not set(PLOT[train]) & set(PLOT[test]) for train, test in splits
    )


def test_transfers_and_strata():
    samples = load_samples(TABLE, "trait")
    plan = design("transfer(year, within=stage)", samples, 0)
    assert (
        list(plan.splits)[:2] == ["2021 to 2022 (early)", "2022 to 2021 (early)"]
        and "24 groups" in plan.description
    )
    for _, test in design(
        "stratified(stage,test=0.25)", load_samples(TABLE, "trait", "none"), 0
    ).splits.values():
        assert TABLE["stage"][test].value_counts().tolist() == [12, 12]


def test_a_species_code_is_no_sample_id():
    assert load_samples(X.assign(y=Y, Species_Code=np.arange(96) % 8), "y").grouping == ""


def test_compare_agrees_with_scikit_learn_and_goes_on_after_a_failure():
    found = uavhsi.compare(
        TABLE, "trait", ["msc+{plsr(3),plsr(1)}", "bands(2000)+plsr"], stage="stage"
    )
    scores = found.scores.set_index("recipe")
    expected = cross_val_predict(uavhsi.recipe("msc+plsr(3)"), X, Y, cv=k_folds(96, PLOT, 5, 0))
    assert scores["r2"]["msc+plsr(3)"] == pytest.approx(metrics.r2_score(Y, expected))
    assert scores["r2"]["stage mean"] < 0.05 and "2000" in scores["error"]["bands(2000)+plsr"]
    assert uavhsi.train(TABLE, "trait", "msc+plsr(3)").scores["rmse"] == pytest.approx(
        scores["rmse"]["msc+plsr(3)"]
    )


def test_shared_prefixes_are_fitted_once(monkeypatch):
    from uavhsi.estimators.selectors.cars import CARS

    calls, select = [], CARS._select
    monkeypatch.setattr(CARS, "_select", lambda self, rows: calls.append(1) or select(self, rows))
    found = uavhsi.compare(TABLE, "trait", "sg+cars+{plsr,ridge,mlr}")
    assert len(calls) == 5 and found.bands["share"].between(0, 1).all() and len(found.regions)


def test_intervals_and_the_verdict():
    corrected, plain = (
        uavhsi.compare(
            TABLE,
            "trait",
            ["plsr(6)", "ridge(0.01)", "bands(500)+mlr"],
            validation="repeated(20,0.25)",
            interval=kind,
        )
        for kind in ("corrected", "plain")
    )
    widths = [(found.scores["r2_high"] - found.scores["r2_low"])[0] for found in (corrected, plain)]
    assert widths[0] / widths[1] == pytest.approx(np.sqrt(1 + 20 / 3))
    assert widths[1] == pytest.approx(
        2 * stats.t.ppf(0.975, 19) * plain.scores["r2_sd"][0] / 20**0.5
    )
    assert "told apart from" in corrected.verdict and "bands(500)" not in corrected.verdict


def test_an_interval_of_r2_ends_at_one():
    table = X[:20].assign(trait=100 * X.iloc[:20, 0] + np.r_[5, np.zeros(19)])
    text = f"bands({X.columns[0]})+mlr"
    scores = uavhsi.compare(table, "trait", text, validation="repeated(4)").scores
    assert scores["r2_high"][0] == 1
    assert scores["rmse_low"][0] >= 0


def test_dates_are_scored_within_by_default():
    later = np.arange(96) % 2
    noise = np.random.default_rng(0).normal(size=96)
    names = [f"P{plot}" for plot in PLOT]
    dates = np.where(later, "july", "june")
    table = X.add(0.2 * later, axis=0).assign(trait=noise + 10 * later, date=dates, plot=names)
    found = uavhsi.compare(table, "trait", "plsr")
    scores = found.scores.set_index("recipe").loc["plsr"]
    assert scores["r2"] > 0.9
    assert scores["within_stage_r2"] < 0.05
    held_out = found.predictions
    assert held_out["id"].tolist() == [names[row - 1] for row in held_out["row"]]
    assert "within_stage_r2" not in uavhsi.compare(table, "trait", "plsr", stage="none").scores


def test_a_trained_recipe_is_compared_without_being_fitted_again():
    training = fit_recipe(TABLE, "trait", "sg+cars+ridge")
    found = compare_training(training, stage="stage")
    expected = uavhsi.compare(TABLE, "trait", ["sg+cars+ridge", "plsr"], stage="stage")
    columns = expected.scores.columns.drop("fit_seconds")
    pd.testing.assert_frame_equal(found.scores[columns], expected.scores[columns])
    pd.testing.assert_frame_equal(found.bands, expected.bands)


def noise_table(seed):
    random = np.random.default_rng(seed)
    x = random.normal(0.3, 0.03, (40, 120)).repeat(3, axis=0) + random.normal(0, 0.003, (120, 120))
    return pd.DataFrame(x, columns=[f"{c:g}" for c in centres(120)]).assign(
        plot=np.arange(120) // 3, y=random.normal(size=40).repeat(3)
    )


def test_nothing_scores_on_noise_unless_it_leaks():
    selectors = (
        "{cars,uve,cars_uve,ipls,sipls(5,2),spa,ga(generations=5),vip,correlation(top=9),"
        "tree_importance(n_estimators=20),lasso_select,enet_select,cos2d,stable(runs=4),"
        "best_index}+plsr"
    )
    models = (
        "{plsr,pcr,mlr,ridge,elastic_net,svr,kernel_ridge,gpr,knn,tree,rf(20),gbrt(20,2),"
        "xgboost(20,2),catboost(20,2),mlp(4,1),auto}"
    )
    runs = pd.concat(
        [
            uavhsi.compare(
                noise_table(seed), "y", [selectors, models], validation="kfold(3)"
            ).scores
            for seed in range(2)
        ]
    )
    assert runs["r2"].notna().all() and runs.groupby("recipe")["r2"].mean().max() < 0.1
    table = noise_table(0)
    leaked = uavhsi.recipe("cars").fit_transform(
        uavhsi.bands_of(table), table["y"], groups=table["plot"]
    )
    assert (
        uavhsi.train(leaked.assign(y=table["y"], plot=table["plot"]), "y", "plsr").scores["r2"]
        > 0.3
    )
    assert uavhsi.train(table, "y", "knn", group="none").scores["r2"] > 0.5


@pytest.mark.parametrize(
    ("test", "levels"),
    [
        ("noise", [15, 60]),
        ("fraction", [0.1, 0.7]),
        ("samples", [0.08, 1]),
        ("features", [1, 30]),
        ("order", [2, 0]),
    ],
)
def test_stress_tests_go_from_worse_to_better(test, levels):
    worse, better = uavhsi.stress_test(TABLE, "trait", "plsr", test, levels=levels)["rmse"]
    assert worse > 1.2 * better


@pytest.mark.parametrize(
    "name",
    ["plsr", "svr", "rf(20)", "xgboost(20,3)", "catboost(20,6)", "cnn_lstm_attention(epochs=3)"],
)
def test_shap_values_add_up_and_match_the_shap_library(name):
    text, table = f"bands(500,560,620,680,740)+{name}", TABLE[:40]
    model, step = (
        uavhsi.train(table, "trait", text, folds=2),
        uavhsi.recipe(text).fit(X[:40], Y[:40], groups=PLOT[:40])[-1],
    )
    found = uavhsi.explain(model, table)
    assert_allclose(found.predicted, uavhsi.predict(model, table)["predicted"], atol=1e-4)
    x = found.features.to_numpy()
    if name.startswith(("rf", "xgboost")):
        assert_allclose(found.values, shap.TreeExplainer(step.estimator_).shap_values(x), atol=1e-4)
    elif not name.startswith("catboost"):
        assert_allclose(
            found.values[:5],
            shap.ExactExplainer(step.predict, x)(x[:5]).values,
            atol=0.05 * Y.std(),
        )


def test_enmap_known_answer(data):
    table = uavhsi.extract(data / "enmap/mosaic.tif", data / "enmap/points_epsg32633.csv", window=1)
    assert uavhsi.compare(table, "vegetation_fraction", "plsr", validation="kfold(5,5)").scores[
        "r2"
    ][0] == pytest.approx(0.65, abs=0.03)


@pytest.mark.parametrize(
    ("name", "target", "options", "expected"),
    [
        ("lesquerella_biomass", "dry_weight", {}, 0.67),
        ("maize_density", "density", {}, 0.75),
        ("maize_density", "density", {"validation": "transfer(field)"}, 0.64),
        ("grassland_spad", "SPAD", {"group": "site"}, 0.55),
        ("ely_plsr_data", "N_g_m2", {}, 0.87),
        ("ely_plsr_data", "LMA_g_m2", {}, 0.92),
    ],
)
def test_known_answers_of_the_public_tables(data, name, target, options, expected):
    recipe = "plsr" if name.startswith("ely") else "crop(400,1000)+plsr"
    found = uavhsi.compare(
        data / f"spectra/{name}.csv", target, recipe, **{"validation": "kfold(5,3)"} | options
    )
    assert found.scores["r2"][0] == pytest.approx(expected, abs=0.07)


def test_grassland_collapses_when_a_campaign_is_held_out(data):
    found = uavhsi.compare(
        data / "spectra/grassland_spad.csv",
        "SPAD",
        "crop(400,1000)+plsr",
        group="site",
        validation="transfer(campaign)",
    )
    assert found.scores["r2"][0] < -1 and "no better than the mean" in found.verdict
