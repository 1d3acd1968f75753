import numpy as np
import pandas as pd
import pytest
from makers import smooth_spectra
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

import uavhsi
from uavhsi.engine.operation import run
from uavhsi.training.adapting import season_models
from uavhsi.training.fitting import fit_recipe
from uavhsi.training.season_process import Evidence, fit_season


def year(name, offset=0.0, rows=40, measured=None):
    """A table in which only the first rows are measured, and the truth of them all."""
    x, y = smooth_spectra(rows, 30, seed=name)
    truth = y + offset
    return x.assign(
        year=name, y=np.where(np.arange(rows) < (measured or rows), truth, np.nan)
    ), truth


def years(*offsets):
    tables = [year(2020 + number, offset)[0] for number, offset in enumerate(offsets)]
    return pd.concat(tables, ignore_index=True)


def rmse(model, table, truth):
    return np.sqrt(np.mean((model.predict(table) - truth) ** 2))


@pytest.fixture(scope="module")
def earlier():
    return uavhsi.train(years(0, 2, -2), "y", "plsr", season="year")


def test_each_season_is_scored_held_out(earlier):
    biases = [scores["bias"] for scores in earlier.season_scores.values()]
    assert list(earlier.season_scores) == ["2020", "2021", "2022"]
    assert_allclose(biases, [0, -3, 3], atol=0.6)


def test_no_skill_within_dates_is_shown(cli):
    x, _ = smooth_spectra(80, 30)
    later = np.arange(80) % 2
    y = 20 + 20 * later + np.random.default_rng(0).normal(0, 3, 80)
    (x + 0.2 * later[:, None]).assign(y=y, Datum=np.where(later, "2.7.2024", "2.6.2024")).to_csv(
        "t.csv"
    )
    assert "within seasons -0." in cli(
        "train", "t.csv", "--target", "y", "--recipe", "plsr", "-o", "m"
    )
    assert uavhsi.load_model("m").scores["r2"] > 0.8


def test_a_season_without_samples(earlier):
    table, truth = year(2030, offset=4)
    found = uavhsi.predict(earlier, table)
    assert set(found["status"].str.split("; ").str[0]) == {"season not sampled"}
    assert found.attrs["scores"]["coverage"] > 0.9
    known = uavhsi.predict(earlier, table.assign(year=2020))
    assert (known["upper"] < truth).mean() > 0.5
    from_two = uavhsi.predict(uavhsi.train(years(0, 2), "y", "plsr", season="year"), table)
    assert from_two["predicted"].notna().all() and from_two["lower"].isna().all()
    assert from_two["status"].str.contains("too few seasons").all()


def test_another_camera_gets_no_interval(earlier):
    table = uavhsi.carry(year(2020)[0], wavelengths=np.r_[500, 503:790:7, 790], fwhm=7)
    found = uavhsi.predict(earlier, table)
    assert found["lower"].isna().all() and found["status"].str.contains("camera").all()


def test_ten_samples_make_a_seasons_model(earlier, tmp_path):
    new, truth = year(2030, offset=8, rows=100, measured=10)
    stacked = pd.concat([years(0, 2, -2), new])
    foreign = uavhsi.as_model(Ridge(1e-3).fit(uavhsi.bands_of(years(0)), years(0)["y"]), target="y")
    models = [
        uavhsi.train(stacked, "y", "plsr", season="year", for_season=2030),
        uavhsi.train(new, "y", "plsr", start=years(0, 2, -2), season="year"),
        uavhsi.train(new.drop(columns="year"), "y", "plsr", start=years(0).drop(columns="year")),
        uavhsi.update_model(earlier.save(tmp_path / "earlier.uavhsi"), new),
        uavhsi.update_model(foreign, new),
    ]
    assert rmse(uavhsi.train(stacked, "y", "plsr"), new, truth) > 6
    for model in models:
        found = uavhsi.predict(model, new.assign(y=truth))
        scores = found.attrs["scores"]
        assert scores["samples"] == 90 and scores["rmse"] < 1 and scores["coverage"] > 0.8
        assert model.scores["rmse"] < model.training["rmse_alone"]
        assert (found["status"] == "ok").mean() > 0.9
    assert uavhsi.predict(models[0], year(2020)[0])["lower"].isna().all()


def test_earlier_seasons_that_mislead_are_set_aside(earlier):
    new, truth = year(2031, rows=100, measured=10)
    for other in (80 - truth, np.random.default_rng(0).normal(40, 5, 100)):
        table = new.assign(y=np.where(new["y"].notna(), other, np.nan))
        of_the_mean = np.sqrt(np.mean((other - other[:10].mean()) ** 2))
        assert rmse(uavhsi.update_model(earlier, table), new, other) < 1.1 * of_the_mean


def test_samples_that_the_earlier_model_has_seen_do_not_flatter_it():
    x, _ = smooth_spectra(40, 30)
    noise = x.assign(y=np.random.default_rng(0).normal(40, 5, 40))
    seen = uavhsi.train(noise, "y", "gpr")
    assert uavhsi.update_model(seen, noise[:15]).scores["r2"] < 0.2
    assert uavhsi.update_model(seen, noise).scores["r2"] < 0.2
    assert uavhsi.train(noise[:15], "y", "plsr", start=noise).scores["r2"] < 0.2


def test_few_samples_still_vouch_for_their_season_but_not_for_soil(earlier):
    new = year(2030, offset=8, rows=100, measured=4)[0]
    new.loc[95:, uavhsi.bands_of(new).columns] = 0.1
    applicable = uavhsi.predict(uavhsi.update_model(earlier, new), new)["applicable"]
    assert applicable[:95].mean() > 0.95 and not applicable[95:].any()


def test_where_spectra_tell_nothing_the_model_keeps_near_the_samples_mean(earlier):
    table, truth = year(2030, measured=10)
    spreads = []
    for seed in range(5):
        shuffled = pd.Series(np.random.default_rng(seed).permutation(truth)[:10])
        spreads.append(uavhsi.update_model(earlier, table.assign(y=shuffled)).predict(table).std())
    assert np.median(spreads) < 0.1 * truth.std()
    assert uavhsi.update_model(earlier, table).predict(table).std() > 0.8 * truth.std()


def test_what_is_like_the_earlier_samples_stays_applicable(earlier):
    table, _ = year(2030, measured=10)
    bands = uavhsi.bands_of(table).columns
    table[bands] = 0.05 * table[bands] + 0.95 * table[bands].mean()
    found = uavhsi.predict(uavhsi.update_model(earlier, table), year(2020)[0])
    assert found["applicable"].all()


def test_held_out_values_are_those_of_a_fit_without_the_sample():
    x, y = smooth_spectra(60, 12)
    x, y = x.to_numpy(), y + np.random.default_rng(0).normal(0, 1, 60)

    def fitted(order, count):
        new = 40 + order
        evidence = Evidence(
            np.arange(500.0, 620, 10), x[:40], y[:40], np.arange(40) % 2,
            x[new], y[new[:count]] + 3, np.arange(count),
        )  # fmt: skip
        return fit_season(evidence, np.arange(count))

    without = fitted(np.arange(20), 7)
    predicted = sum(run(branch, x[47:48].T)[0, 0] for branch in without.branches)
    assert fitted(np.arange(20), 8).held_out[7] == pytest.approx(predicted, abs=0.05)


def test_a_study_gets_a_model_for_each_season_that_gains_by_it():
    few, truth = year(2030, offset=8, measured=8)
    table = pd.concat([years(0), few, year(2031, measured=2)[0]], ignore_index=True)
    training = fit_recipe(table, "y", "plsr", season="year")
    found = season_models(training, table)
    assert "2031" not in found and rmse(found["2030"], few, truth) < 1
    assert found["2030"].domain.row.tolist() == list(range(41, 49))


def test_what_cannot_be_made_is_named(earlier):
    table = years(0, 2)
    for options, said in (
        ({"for_season": 2021}, "`season=`"),
        ({"season": "year", "for_season": 2019}, "2020, 2021"),
        ({"season": "year", "start": earlier}, "`for_season=`"),
        ({"start": earlier, "recipe": "rf"}, "`recipe=`"),
    ):
        with pytest.raises(uavhsi.InputError, match=said):
            uavhsi.train(table, "y", **options)
    with pytest.raises(uavhsi.InputError, match="at least 3"):
        uavhsi.update_model(earlier, year(2030, measured=2)[0])
    unmeasured = pd.concat([table, year(2030)[0].assign(y=np.nan)])
    pooled = uavhsi.train(unmeasured, "y", "plsr", season="year", for_season=2030)
    assert [season.name for season in pooled.seasons] == ["2020", "2021"]


def test_a_table_is_carried_by_true_widths():
    nm = np.arange(400.0, 861)
    leaf = 0.037 + 0.45 / (1 + np.exp(-(nm - 720) / 8))
    table = pd.DataFrame([leaf], columns=nm.astype(int).astype(str)).assign(id="a")
    with uavhsi.collected_findings() as findings:
        found = uavhsi.bands_of(uavhsi.carry(table, wavelengths=[668, 717, 842], fwhm=[14, 12, 80]))
    responses = np.exp(-4 * np.log(2) * ((nm - [[668], [717]]) / [[14], [12]]) ** 2)
    assert_allclose(found.iloc[0], responses @ leaf / responses.sum(axis=1), atol=1e-4)
    assert [f.numbers["bands_after"] for f in findings if f.kind == "carried"] == [2]
    with pytest.raises(uavhsi.WavelengthError, match="`fwhm=`"):
        uavhsi.carry(table, wavelengths=[560, 668, 717])


def test_a_model_goes_to_a_multispectral_camera(earlier, cli):
    camera = ("--wavelengths", "520,570,620,670,720,770", "--fwhm", "20")
    new, truth = year(2030, offset=8, rows=100, measured=10)
    new.to_csv("new.csv", index=False)
    earlier.save("old.uavhsi")
    cli("carry", "new.csv", *camera, "-o", "six.csv")
    assert "6 of 6" in cli("carry", "old.uavhsi", "--like", "six.csv", "-o", "carried.uavhsi")
    assert rmse(uavhsi.load_model("carried.uavhsi"), "six.csv", truth - 8) < 2.5
    assert uavhsi.predict("carried.uavhsi", "six.csv")["status"].str.contains("camera").all()
    said = cli("train", "six.csv", "--target", "y", "--from", "old.uavhsi", "-o", "new.uavhsi")
    assert "the earlier data lower it" in said
    assert rmse(uavhsi.load_model("new.uavhsi"), "six.csv", truth) < 2.5
    both = pd.concat([years(0, 2), uavhsi.read_table("six.csv")], ignore_index=True)
    model = uavhsi.train(both, "y", "plsr", season="year", for_season=2030)
    assert rmse(model, "six.csv", truth) < 2.5
    assert len(uavhsi.propose_samples("six.csv", 10, model="old.uavhsi")) == 10
