"""A calibration in a file: what it restores, and what it refuses."""

import shutil
from pathlib import Path

import pytest
from flown import cloud, fly, serpentine
from makers import envi
from numpy.testing import assert_allclose, assert_array_equal

import uavhsi
from uavhsi.io.archive import read_archive, write_archive

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "sample_cubes/flight.hdr"


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    folder = tmp_path_factory.mktemp("day")
    shadow = cloud([1], reach=(-1, 0))
    flown = fly(folder, serpentine(0.1, 2), shadow, count=2, misplaced=[[0, 0], [0.2, 0.1]])
    cube = uavhsi.calibrate(flown.paths, panels=flown.panels)
    return flown, cube, uavhsi.save_calibration(cube, folder / "day.zip")


def test_light_shadow_and_place_are_restored_whatever_the_files_are_called(day, tmp_path):
    flown, cube, saved = day
    for index, path in enumerate(flown.paths):
        for ending in (".hdr", ".img"):
            shutil.copy(path.with_suffix(ending), tmp_path / f"renamed{index}{ending}")
    found = uavhsi.calibrate(tmp_path / "*.hdr", calibration=saved)
    assert_array_equal(found, cube)
    assert found.rio.transform() == cube.rio.transform()


def test_a_crop_that_was_written_keeps_its_light(day, tmp_path):
    flown, _, saved = day
    part = {"y": slice(150, 300), "x": slice(10, 70)}
    crop = uavhsi.write_cube(uavhsi.open_cube(flown.paths[1]).isel(part), tmp_path / "crop.tif")
    whole = uavhsi.calibrate(flown.paths[1], calibration=saved).isel(part)
    found = uavhsi.calibrate(crop, calibration=saved)
    assert_allclose(found, whole, atol=1e-6)
    assert_allclose(found.x, whole.x, rtol=0, atol=1e-6)


def test_another_day_of_the_same_name_and_grid_is_recognised(day, tmp_path):
    other = fly(tmp_path, lambda *place: 0.94, count=2, misplaced=[[0, 0], [0.2, 0.1]])
    with pytest.raises(uavhsi.CalibrationError, match=r"another recording.*same_light"):
        uavhsi.calibrate(other.paths[0], calibration=day[2])
    flight = uavhsi.calibrate(uavhsi.open_flight(other.paths), calibration=day[2], same_light=True)
    assert_allclose(other.errors(flight), -0.06, atol=0.01)


@pytest.mark.parametrize("form", ["lazy", "written", "foreign"])
def test_a_calibrated_cube_is_not_calibrated_twice(day, tmp_path, form):
    _, cube, saved = day
    if form == "written":
        cube = uavhsi.write_cube(cube, tmp_path / "done.tif")
    if form == "foreign":
        cube = envi(tmp_path / "done.hdr", cube.values, wavelength=cube.wavelength.values)
    with pytest.raises(uavhsi.CalibrationError, match="already"):
        uavhsi.calibrate(cube, calibration=saved, same_light=True)


@pytest.mark.parametrize("part", ["fields", "colours", "sky"])
def test_a_misshapen_light_is_refused(day, tmp_path, part):
    content = read_archive(day[2], "calibration", 2, uavhsi.CalibrationError)
    light = content["strips"][1]["light"]
    light[part] = light[part][..., :1]
    write_archive(tmp_path / "edited.zip", "calibration", 2, content)
    with pytest.raises(uavhsi.CalibrationError, match="damaged"):
        uavhsi.calibrate(day[0].paths, calibration=tmp_path / "edited.zip")


def test_format_2_still_opens():
    """It was made with the panels, and a log whose light fell by a fifth, and less in infrared."""
    found = uavhsi.calibrate(SAMPLE, calibration=ROOT / "tests/stored/version-2-calibration.zip")
    plain = uavhsi.calibrate(SAMPLE, panels=SAMPLE.with_name("panels.geojson"))
    ratio = (found.mean("x") / plain.mean("x")).sel(wavelength=[500, 900], method="nearest")
    assert_allclose(ratio.max("y") / ratio.min("y"), [1 / 0.8, 1 / 0.9], rtol=0.01)
