"""Lab sheets joined to samples: by ID, for one visit, with only true repeats averaged."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from makers import geotiff, points, reflectance
from numpy.testing import assert_allclose, assert_array_equal

import uavhsi
from uavhsi.io.tables.dates import as_day
from uavhsi.io.tables.visits import NotSampledError
from uavhsi.io.text import reading

PLOTS = pd.DataFrame({"plot": [1, 2, 3], "genotype": ["a", "b", "c"]})
NAN = np.nan


@pytest.fixture
def cube(tmp_path):
    return geotiff(tmp_path / "cube.tif", reflectance())


def two_visits(column, first, second):
    return pd.DataFrame(
        {"plot": [1, 2, 1, 2], column: [first, first, second, second], "SPAD": [30, 33, 50, 54]}
    )


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, sheet in sheets.items():
            sheet.to_excel(book, sheet_name=name, index=False)
    return path


def test_a_workbook_gives_all_its_sheets_and_a_subset_draws_no_finding(tmp_path):
    april, may = pd.Timestamp("2026-04-22"), pd.Timestamp("2026-05-20")
    book = workbook(
        tmp_path / "ground.xlsx",
        SPAD=two_visits("Date", april, may),
        Cuts=pd.DataFrame({"Plot": [3], "Date": [april], "biomass": [190.0]}),
    )
    with uavhsi.collected_findings() as findings:
        first = uavhsi.join_lab(PLOTS, book, date="2026-04-22")
        second = uavhsi.join_lab(PLOTS, [f"{book}#SPAD", f"{book}#Cuts"], date="2026-05-20")
    assert_array_equal(first[["SPAD", "biomass"]], [[30, NAN], [33, NAN], [NAN, 190]])
    assert_array_equal(second[["SPAD", "biomass"]], [[50, NAN], [54, NAN], [NAN, NAN]])
    assert list(first) == ["plot", "genotype", "Date", "SPAD", "biomass"]
    assert findings == []


def test_a_sheet_for_each_visit_is_picked_by_its_name(tmp_path):
    book = workbook(
        tmp_path / "lab.xlsx",
        Notes=pd.DataFrame({"about": ["sown in October"]}),
        June=pd.DataFrame({"plot": [1, 2], "SPAD": [30, 33]}),
        July=pd.DataFrame({"Plot": [1, 2], "spad": [31, 34]}),
    )
    assert_array_equal(uavhsi.join_lab(PLOTS, book, date="july")["SPAD"], [31, 34, NAN])
    with pytest.raises(uavhsi.InputError, match="June, July"):
        uavhsi.join_lab(PLOTS, book, average=True)


VISITS = [
    ("Datum", "12.06.2024", "10.07.2024", "2024-07-10"),
    ("Probenahme", "12.06.2024", "10.07.2024", "july"),
    ("when", "6/13/2024", "7/10/2024", "flight_20240711"),
    ("Date", "June", "July", "2024-07-10"),
    ("Monat", "Juni", "Juli", "july"),
    ("DAS", 30, 60, "60"),
    ("Tage", 30, 60, "60"),
    ("BBCH", 31, 65, "65"),
    ("Harvest", 1, 2, "2"),
    ("Schnitt", 1, 2, "2"),
    ("Termin", "early", "Flower fading", "flower_fading"),
]


@pytest.mark.parametrize(("column", "first", "second", "date"), VISITS)
def test_visits_are_picked_and_never_averaged_unasked(column, first, second, date):
    lab = two_visits(column, first, second)
    assert_array_equal(uavhsi.join_lab(PLOTS, lab, date=date)["SPAD"], [50, 54, NAN])
    with pytest.raises(uavhsi.InputError, match=f"several values of '{column}'"):
        uavhsi.join_lab(PLOTS, lab, average=True)
    assert uavhsi.join_lab(PLOTS, lab, average_over=column)["SPAD"][0] == 40


def test_another_flights_rows_are_never_lent():
    june = two_visits("Date", "2024-06-12", "2024-06-12")[:2]
    with pytest.raises(NotSampledError):
        uavhsi.join_lab(PLOTS, june, date="2024-06-19")
    with pytest.raises(NotSampledError):
        uavhsi.join_lab(PLOTS, june, date="2024-06-15", other_dates=["2024-06-11"])
    with pytest.raises(NotSampledError):
        uavhsi.join_lab(PLOTS, june.assign(Date="fruit"), date="mature", other_dates=["fruit"])
    assert uavhsi.join_lab(PLOTS, june, date="2024-06-15")["SPAD"][0] == 30


def test_a_sheet_of_samples_gives_only_the_flights_rows(cube):
    samples = points([1, 2, 3], [1, 2, 3], date=["June", "July", "june"], SPAD=[30, 50, 31])
    assert list(uavhsi.extract(cube, samples, date="june")["SPAD"]) == [30, 31]
    with pytest.raises(uavhsi.InputError, match="several values of 'date'"):
        uavhsi.extract(cube, samples)
    with reading(column_names="date=none"):
        assert len(uavhsi.extract(cube, samples)) == 3


@pytest.mark.parametrize("date", ["june", "2024-06-14"])
@pytest.mark.parametrize("visits", [("2024-06-12", "2024-07-10"), ("June", "July")])
def test_visits_are_found_under_any_name_though_no_id_repeats(visits, date):
    lab = pd.DataFrame({"plot": [1, 2], "beprobt": visits, "SPAD": [30, 50]})
    assert_array_equal(uavhsi.join_lab(PLOTS, lab, date=date)["SPAD"], [30, NAN, NAN])


def test_dates_that_are_no_visits_cost_no_sample(cube):
    samples = points(
        range(6),
        range(6),
        id=list("abcdef"),
        sown=["2025-10-01", "2025-11-01"] * 3,
        heading=[f"2026-05-{day}" for day in (16, 18, 20, 22, 24, 26)],
        BBCH=[55, 57, 59, 55, 61, 59],
        Date=["2026-05-20", "2026-05-21"] * 3,
    )
    for table in (samples, samples.drop(columns="Date")):
        for date in (None, "2026-05-20", "flight 1"):
            assert len(uavhsi.extract(cube, table, date=date)) == 6


def test_the_date_of_a_survey_costs_no_point():
    surveyed = PLOTS.assign(Date=["2024-03-01", "2024-06-12", "2024-03-01"])
    lab = two_visits("Date", "2024-06-12", "2024-07-10")
    assert_array_equal(uavhsi.join_lab(surveyed, lab, date="2024-06-12")["SPAD"], [30, 33, NAN])


def test_day_and_month_are_not_guessed():
    lab = two_visits("Date", "05/06/2024", "06/05/2024")
    with pytest.raises(uavhsi.InputError, match="its day or its month"):
        uavhsi.join_lab(PLOTS, lab, date="2024-06-05")
    assert uavhsi.join_lab(PLOTS, lab, date="06/05/2024")["SPAD"][0] == 50


@given(
    st.dates(datetime.date(2000, 1, 1), datetime.date(2060, 1, 1)),
    st.sampled_from(
        [
            "%Y-%m-%d 09:30",
            "uav_%Y%m%d",
            "%d.%m.%Y",
            "%d/%m/%y",
            "%d %B %Y",
            "%b %d, %Y",
            "%d-%b-%y",
        ]
    ),
)
def test_dates_are_read_as_they_were_written(day, form):
    assert as_day(day.strftime(form)) == day


def leaves(trees=10):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "Tree": np.repeat([f"T{n}" for n in range(trees)], 12),
            "Side": np.tile(np.repeat(list("NSEW"), 3), trees),
            "Blatt": np.tile(np.arange(1, 13), trees),
            "time": [f"2024-06-12 {9 + n // 60}:{n % 60:02}" for n in range(12 * trees)],
            "lesions": random.integers(0, 4, 12 * trees),
            "SPAD": np.repeat(random.normal(40, 4, trees), 12) + random.normal(0, 3, 12 * trees),
        }
    )


@pytest.mark.parametrize("wrong", [-9999, 412.0, 4.12])
def test_a_reading_that_is_no_measurement_is_left_out(wrong):
    lab = leaves()
    expected = lab.drop(index=15).groupby("Tree")["SPAD"].mean()
    lab.loc[15, "SPAD"] = wrong
    trees = pd.DataFrame({"Name": expected.index})
    with uavhsi.collected_findings() as findings:
        found = uavhsi.join_lab(trees, lab, average=True)
    assert_allclose(found["SPAD"], expected)
    assert_allclose(found["lesions"], lab.groupby("Tree")["lesions"].mean())
    named = ("missing_value_code", "The table") if wrong < 0 else ("slipped_decimal", "T1")
    assert named in [(finding.kind, finding.subject) for finding in findings]


def test_a_slip_in_one_of_two_readings_is_told_by_the_column():
    lab = pd.DataFrame({"plot": [1, 1, 2, 2, 3, 3], "N": [2.1, 21.5, 2.4, 2.5, 1.9, 2.0]})
    assert_allclose(uavhsi.join_lab(PLOTS, lab, average=True)["N"], [2.1, 2.45, 1.95])


@given(st.integers(0, 1000), st.sampled_from([0.05, 0.3, 1.0]))
def test_honest_readings_are_all_averaged(seed, scatter):
    lab = leaves().assign(SPAD=np.random.default_rng(seed).lognormal(3, scatter, 120))
    expected = lab.groupby("Tree")["SPAD"].mean()
    found = uavhsi.join_lab(pd.DataFrame({"Tree": expected.index}), lab, average=True)
    assert_allclose(found["SPAD"], expected)


@pytest.mark.parametrize("names", [("trait", "value"), ("Merkmal", "Messwert")])
def test_a_long_sheet_gives_a_column_for_each_trait(names):
    rows = [(plot, *pair) for plot in (1, 2) for pair in [("SPAD", 40), ("SPAD", 42), ("cm", 95)]]
    found = uavhsi.join_lab(PLOTS, pd.DataFrame(rows, columns=["plot", *names]), average=True)
    assert_array_equal(found[["SPAD", "cm"]], [[41, 95], [41, 95], [NAN, NAN]])


def test_traits_on_one_scale_are_named_by_the_user():
    lab = two_visits("was", "SPAD", "height").rename(columns={"SPAD": "Zahl"})
    with pytest.raises(uavhsi.InputError, match="trait=was"):
        uavhsi.join_lab(PLOTS, lab, average=True)
    with reading(column_names={"trait": "was"}):
        assert list(uavhsi.join_lab(PLOTS, lab).loc[0, ["SPAD", "height"]]) == [30, 50]


def test_plants_within_plots_are_matched_by_both():
    plants = pd.DataFrame({"Parzelle": [11, 11, 12, 12, 13], "plant": [1, 2, 1, 2, 1]})
    lab = plants.assign(N=[1.5, 2.5, 3.5, 4.5, 5.5])[::-1]
    assert list(uavhsi.join_lab(plants, lab)["N"]) == [1.5, 2.5, 3.5, 4.5, 5.5]


def test_ids_are_found_by_their_values():
    rover = pd.DataFrame({"index": [1, 2, 3], "点名": ["P7", "P8", "P9"]})
    lab = pd.DataFrame({"样品": ["p9", "p7"], "rep": [1, 2], "N": [3.5, 1.5]})
    assert_array_equal(uavhsi.join_lab(rover, lab)["N"], [1.5, NAN, 3.5])


def test_sheets_of_visits_need_not_have_the_same_columns(tmp_path):
    first = pd.DataFrame({"plot": [1, 2], "SPAD": [30, 33]})
    second = pd.DataFrame({"plot": [1, 2], "SPAD": [31, 34], "N": [2.5, 3.5]})
    book = workbook(tmp_path / "a.xlsx", early=first, late=second)
    assert uavhsi.join_lab(PLOTS, book, date="late")["SPAD"][0] == 31
    with pytest.raises(uavhsi.InputError, match="early, late"):
        uavhsi.join_lab(PLOTS, book)
    book = workbook(tmp_path / "b.xlsx", June=first, July=second[["plot", "N"]])
    found = uavhsi.join_lab(PLOTS, book, date="2024-07-10")
    assert_array_equal(found.loc[0, ["SPAD", "N"]].astype(float), [NAN, 2.5])


def test_visits_that_each_sample_some_plots_are_not_averaged():
    random = np.random.default_rng(0)
    rows = [
        (plot, day, day + random.normal())
        for day in (20, 35, 50, 65, 80)
        for plot in random.choice(40, 12, replace=False)
    ]
    with pytest.raises(uavhsi.InputError, match="'Tage'"):
        uavhsi.join_lab(PLOTS, pd.DataFrame(rows, columns=["plot", "Tage", "N"]), average=True)


def test_a_flights_number_is_not_a_leafs_and_an_index_may_repeat():
    lab = leaves().rename(columns={"Blatt": "leaf"}).assign(bag=range(120))
    trees = pd.DataFrame({"Tree": ["T0", "T1"], "stage": ["V6", "V7"]}, index=[5, 5])
    found = uavhsi.join_lab(trees, lab, average=True, date="2")
    assert list(found["readings"]) == [12, 12] and list(found.index) == [5, 5]


@pytest.mark.parametrize(
    ("own", "theirs"),
    [("plot", "plot"), ("Parzelle", "Parzelle"), ("plot", "Parzelle")],
)
@pytest.mark.parametrize("counter", ["id", "Nr"])
def test_numbers_of_lines_are_not_taken_for_ids(own, theirs, counter):
    plots = pd.DataFrame({"id": range(1, 11), own: range(110, 100, -1)})
    lab = pd.DataFrame({counter: range(1, 11), theirs: range(101, 111)})
    lab["N"] = lab[theirs] / 100
    joined = uavhsi.join_lab(plots, lab)
    assert list(joined["N"]) == list(joined[own] / 100)


@pytest.mark.parametrize("date", ["2024-06-18", "june"])
@pytest.mark.parametrize(
    "when", [{"date": ["20-May", "17-Jun"]}, {"Fecha": ["3 mayo", "17 junio"]}, {"month": [5, 6]}]
)
def test_dates_without_a_year(when, date):
    plots = pd.DataFrame({"plot": [1]})
    lab = pd.DataFrame({"plot": 1, **when, "N": [1.5, 2.5]})
    assert list(uavhsi.join_lab(plots, lab, date=date)["N"]) == [2.5]
    with pytest.raises(uavhsi.NotSampledError):
        uavhsi.join_lab(plots, lab[:1], date=date)


def test_fields_may_hold_lists():
    plots = pd.DataFrame({"plot": [1, 2], "tags": [["wet", "edge"], []]})
    lab = pd.DataFrame({"plot": [2, 1], "N": [2.5, 1.5]})
    assert list(uavhsi.join_lab(plots, lab, date="june")["N"]) == [1.5, 2.5]
