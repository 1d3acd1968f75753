"""Whatever is done to a cube, each function gives what it gives on the same pixels of the file."""

from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
import rioxarray
import shapely
import spectral
import xarray
from affine import Affine
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from makers import PLACE, UTM, centres, envi, geotiff, points, reflectance, vectors
from numpy.testing import assert_allclose, assert_array_equal

import uavhsi
from uavhsi.cube.arrays import as_flight
from uavhsi.cube.marks import write_marks
from uavhsi.cube.pixels import State
from uavhsi.cube.series import series_of
from uavhsi.cube.strip import Strip
from uavhsi.engine.plan import Program
from uavhsi.io.rasters.provenance import same_flight

BANDS, ROWS, COLUMNS = 6, 12, 16
TRUTH = reflectance(BANDS, ROWS, COLUMNS)
#: The sensor's columns differ in sensitivity by a factor of three.
RESPONSE = np.linspace(1000, 3000, COLUMNS)
SATURATED = (5, 9)
WRITTEN = [".tif", ".hdr", ".zarr", ".nc"]


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    """A scene with one saturated value, and a white at half its exposure."""
    folder = tmp_path_factory.mktemp("raw")
    counts = np.rint(100 + 2 * RESPONSE * TRUTH).astype("u2")
    counts[2, *SATURATED] = 4095
    envi(folder / "scene.hdr", counts, "bil", map_info=UTM, tint=8, ceiling=4095)
    lines = np.ones((BANDS, 20, COLUMNS))
    envi(folder / "dark.hdr", (100 * lines).astype("u2"), tint=8)
    envi(folder / "white.hdr", np.rint(100 + RESPONSE * lines).astype("u2"), tint=4)
    return folder


def calibrated(cube, folder):
    return uavhsi.calibrate(cube, dark=folder / "dark.hdr", white=folder / "white.hdr")


def slices(size):
    starts = st.integers(0, size // 2 - 1)
    stops = st.integers(size // 2 + 2, size)
    return st.builds(slice, starts, stops, st.sampled_from([1, 1, 2]))


@st.composite
def edits(draw):
    """A slice, flip, transpose, mask and load, each perhaps left out."""
    chosen = {
        "wavelength": draw(slices(BANDS)),
        "y": draw(slices(ROWS)),
        "x": draw(slices(COLUMNS)),
    }
    flipped = draw(st.sets(st.sampled_from(["wavelength", "y", "x"])))
    order = draw(st.permutations(["wavelength", "y", "x"]))
    masked = draw(st.booleans())
    loaded = draw(st.booleans())

    def edit(cube):
        cube = cube.isel(chosen).isel({name: slice(None, None, -1) for name in flipped})
        if masked:
            cube = cube.where((cube.x + cube.y) % 3 > 0.5)
        cube = cube.transpose(*order)
        return cube.compute() if loaded else cube

    return edit


def assert_same(found, expected):
    found = found.transpose(*expected.dims).sortby(list(expected.dims))
    expected = expected.sortby(list(expected.dims))
    for dim in expected.dims:
        assert_allclose(found[dim], expected[dim], rtol=0, atol=1e-6)
    assert_allclose(found, expected, atol=1e-5)


def at_every_pixel(cube, like):
    x, y = (side.ravel() for side in np.meshgrid(like.x, like.y))
    return uavhsi.extract(cube, pd.DataFrame({"x": x, "y": y}), window=1)


def test_the_file_calibrates_to_the_truth(raw):
    expected = TRUTH.copy()
    expected[2, *SATURATED] = np.nan
    assert_allclose(calibrated(raw / "scene.hdr", raw), expected, atol=1e-3)


@settings(max_examples=15, phases=[Phase.generate])
@given(edits(), st.sampled_from([None, "computed", *WRITTEN]))
def test_an_edited_cube_calibrates_like_its_file(raw, tmp_path_factory, edit, copy):
    cube = edit(uavhsi.open_cube(raw / "scene.hdr"))
    expected = edit(calibrated(raw / "scene.hdr", raw))
    if copy == "computed":  # which cannot be traced to its file
        cube = cube + 0.001
    elif copy:
        cube = cube.sortby("x").sortby("y", ascending=False) if copy == ".hdr" else cube
        cube = uavhsi.write_cube(cube, tmp_path_factory.mktemp("copy") / f"a{copy}")
    assert_same(calibrated(cube, raw), expected)


@settings(max_examples=10, phases=[Phase.generate])
@given(edits())
def test_an_edited_cube_is_extracted_and_mapped_like_its_file(raw, edit):
    whole = calibrated(raw / "scene.hdr", raw)
    cube = edit(whole)
    found = at_every_pixel(cube, like=cube)
    expected = at_every_pixel(whole, like=cube)
    kept = cube.notnull().any("wavelength").transpose("y", "x").values.ravel()
    assert (found["status"][~kept] == "no data").all()
    if 520 not in cube.wavelength:
        kept &= expected["status"] == "ok"
    columns = ["status", "flight", "sensor", *uavhsi.bands_of(found)]
    pd.testing.assert_frame_equal(found.loc[kept, columns], expected.loc[kept, columns], atol=1e-6)
    band = float(cube.wavelength[0])
    layer = uavhsi.index_layers(cube, [f"twice=2*R{band:g}"])[0]
    assert_same(layer, 2 * cube.sel(wavelength=band))


@pytest.mark.parametrize("suffix", WRITTEN)
def test_a_written_cube_knows_its_flight(raw, tmp_path, suffix):
    flight = as_flight(calibrated(raw / "scene.hdr", raw))
    copy = uavhsi.open_flight(uavhsi.write_cube(flight, tmp_path / f"a{suffix}"))
    assert copy.fingerprint == uavhsi.open_flight(raw / "scene.hdr").fingerprint
    assert copy.sensor == flight.sensor
    assert copy.applied == flight.applied != ()
    assert copy.grid.matches(flight.grid)
    assert any(name.endswith("white.img") for name in copy.strips[0].raster.provenance.sources)
    table = uavhsi.extract(copy, points([SATURATED[0], 0], [SATURATED[1], 0]), window=1)
    assert list(table["status"]) == ["saturated", "ok"]


@pytest.mark.parametrize("suffix", WRITTEN)
def test_whole_blocks_under_cloud_stay_so(tmp_path, suffix):
    cube = uavhsi.open_cube(geotiff(tmp_path / "a.tif", reflectance(3, 140, 130))).load()
    cube[:, :135] = np.nan
    shadowed = np.repeat(np.arange(140) < 130, 130)
    write_marks(cube.values.reshape(3, -1), np.zeros_like(shadowed), shadowed)
    copy = uavhsi.open_flight(uavhsi.write_cube(-2 * cube, tmp_path / f"b{suffix}"))
    states = copy.read(np.array([70, 132, 139]), np.full(3, 5), copy.every_band).state
    assert list(states) == [State.SHADOW, State.FILL, State.OK]


@pytest.mark.parametrize("save", ["to_zarr", "to_netcdf"])
@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_slice_is_saved_by_xarray(raw, tmp_path, save):
    part = uavhsi.open_cube(raw / "scene.hdr")[1:, 3:, 5:]
    path = tmp_path / ("a.zarr" if save == "to_zarr" else "a.nc")
    getattr(part, save)(path)
    assert_same(calibrated(path, raw), calibrated(raw / "scene.hdr", raw)[1:, 3:, 5:])


def test_the_source_of_an_edited_cube_is_never_replaced(raw):
    cube = (calibrated(raw / "scene.hdr", raw)[:, 2:] * 2).load()
    for name in ("scene.hdr", "white.hdr"):
        with pytest.raises(uavhsi.OutputError, match="is an input"):
            uavhsi.write_cube(cube, raw / name, overwrite=True)


@pytest.mark.parametrize("suffix", [".zarr", ".nc"])
def test_nor_is_a_file_that_xarray_opened(raw, tmp_path, suffix):
    path = uavhsi.write_cube(raw / "scene.hdr", tmp_path / f"a{suffix}")
    uavhsi.write_cube(raw / "scene.hdr", path, overwrite=True)
    with xarray.open_dataset(path) as dataset, pytest.raises(uavhsi.OutputError, match="an input"):
        uavhsi.write_cube(2 * dataset["cube"], path, overwrite=True)


def test_several_arrays_form_a_mosaic(raw):
    cube = uavhsi.open_cube(raw / "scene.hdr")
    assert_same(uavhsi.open_cube([cube[:, :, :10], cube[:, :, 6:]]), cube)


def test_a_plain_array_is_refused_by_name():
    with pytest.raises(uavhsi.InputError, match="ndarray is not a cube"):
        uavhsi.open_cube(TRUTH)


def test_a_loaded_cube_outlives_its_file(raw, tmp_path):
    path = uavhsi.write_cube(raw / "scene.hdr", tmp_path / "a.tif")
    cube = uavhsi.open_cube(path).load()
    path.unlink()
    assert_same(calibrated(cube, raw), calibrated(raw / "scene.hdr", raw))


def test_a_rectified_strip_as_wide_as_the_sensor_stays_rectified(raw, tmp_path):
    counts = uavhsi.open_cube(raw / "scene.hdr").fillna(1000).values.astype("u2")
    counts[:, :6, :3] = counts[:, 6:, -3:] = 0
    path = envi(tmp_path / "a.hdr", counts, map_info=UTM, tint=8)
    cube = uavhsi.open_cube(path)
    for copy in (cube + 0.001, uavhsi.write_cube(cube[:, :, :], tmp_path / "b.tif")):
        assert_allclose(calibrated(copy, raw), (cube - 100) / 2 / RESPONSE.mean(), atol=1e-3)


def test_a_relabelled_slice_is_not_taken_for_its_file(raw):
    cube = uavhsi.open_cube(raw / "scene.hdr")[:, 2:8, 2:8]
    moved = cube.assign_coords(x=cube.x + 1)
    assert_array_equal(at_every_pixel(moved, like=moved)["500"], cube[0].values.ravel())


def test_a_value_that_was_changed_stays_changed(raw):
    cube = uavhsi.open_cube(raw / "scene.hdr").load()
    cube[0, 0, 0] = 100 + 2 * RESPONSE[0] * 0.9
    assert float(calibrated(cube, raw)[0, 0, 0]) == pytest.approx(0.9, abs=1e-3)


def test_doubled_counts_are_not_taken_for_saturated(raw):
    doubled = 2 * uavhsi.open_cube(raw / "scene.hdr")
    table = at_every_pixel(doubled, like=doubled)
    assert (table["status"] != "ok").sum() == 1


@pytest.fixture
def two_strips(tmp_path):
    """The same ground at two exposures, with 20 columns in common."""
    ground = reflectance(BANDS, 60, 100)
    ground[:, 2:10, 2:10] = 0.1
    ground[:, 12:20, 2:10] = 0.5
    for name, left, exposure in (("a", 0, 4), ("b", 40, 8)):
        counts = np.rint(500 * exposure * ground[:, :, left : left + 60]).astype("u2")
        place = UTM.replace("500000", str(500_000 + left))
        envi(tmp_path / f"strip_{name}.hdr", counts, map_info=place, tint=exposure)
    envi(tmp_path / "white.hdr", np.full((BANDS, 5, 1), 2000, "u2"), tint=4)
    return tmp_path, ground


def test_a_crop_of_a_mosaic_is_calibrated_by_panels_beside_it(two_strips):
    folder, ground = two_strips
    boxes = [shapely.box(*PLACE @ (2, top + 8), *PLACE @ (10, top)) for top in (2, 12)]
    crop = uavhsi.open_cube(folder / "strip*.hdr")[:, 30:, 35:].load()
    found = uavhsi.calibrate(crop, panels=vectors(boxes, reflectance=[0.1, 0.5]))
    assert_allclose(found, ground[:, 30:, 35:], atol=0.005)


@pytest.mark.parametrize("suffix", WRITTEN)
def test_a_written_mosaic_knows_its_strips_and_their_exposures(two_strips, suffix):
    folder, ground = two_strips
    crop = uavhsi.open_cube(folder / "strip*.hdr")[:, :, 10:]
    copy = uavhsi.open_flight(uavhsi.write_cube(crop, folder / f"mosaic{suffix}"))
    assert copy.strip_names == ("strip_a.hdr", "strip_b.hdr")
    assert list(copy.strip_at(np.full(4, 30), np.array([0, 39, 40, 89]))) == [0, 0, 1, 1]
    found = uavhsi.calibrate(uavhsi.open_cube(copy.files[-1]), dark=0, white=folder / "white.hdr")
    assert_allclose(found, ground[:, :, 10:], atol=0.001)


def test_no_strip_supplies_fill(tmp_path):
    stored = reflectance()
    stored[:, 2, 3] = 0
    first = geotiff(tmp_path / "a.tif", stored)
    second = geotiff(tmp_path / "b.tif", stored, transform=PLACE @ Affine.translation(20, 0))
    rows = np.full(4, 2)
    assert list(uavhsi.open_flight(first).strip_at(rows[:2], np.array([2, 3]))) == [0, -1]
    found = uavhsi.open_flight([first, second]).strip_at(rows, np.array([2, 3, 15, 22]))
    assert list(found) == [0, -1, -1, 1]


def test_a_fingerprint_follows_the_values_alone(tmp_path):
    stored = reflectance()
    same = [envi(tmp_path / "a.hdr", stored, "bip"), geotiff(tmp_path / "b.tif", stored)]
    prints = {
        uavhsi.open_flight(path, scale=scale).fingerprint for path in same for scale in (1, 2)
    }
    other = uavhsi.open_flight(geotiff(tmp_path / "b.tif", reflectance(seed=1)))
    assert len(prints) == 1
    assert other.fingerprint not in prints


def test_some_strips_are_of_the_same_flight_as_all(two_strips):
    folder, _ = two_strips
    first, second, both = (
        uavhsi.open_flight(folder / f"strip_{name}.hdr").fingerprint for name in ("a", "b", "*")
    )
    assert same_flight(first, both)
    assert not same_flight(first, second)
    assert not same_flight("", "")


@contextmanager
def counting_reads(monkeypatch):
    """The number of values that are decoded, under any scheduler or none."""
    counts = []
    read = Strip.read

    def counted(strip, rows, cols, program, mask=None):
        counts.append(len(rows) * len(program.bands))
        return read(strip, rows, cols, program, mask)

    with monkeypatch.context() as patch:
        patch.setattr(Strip, "read", counted)
        yield counts


def test_pixels_are_read_only_when_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr("uavhsi.cube.strip.TILE_VALUES", 100_000)
    counts = np.random.default_rng(0).integers(200, 3000, (20, 3000, 100), "u2")
    scene = envi(tmp_path / "a.hdr", counts, "bil")
    white = envi(tmp_path / "white.hdr", np.full((20, 2, 100), 3500, "u2"))
    with counting_reads(monkeypatch) as read:
        cube = uavhsi.calibrate(uavhsi.open_cube(scene)[:, 100:], dark=0, white=white)
        assert sum(read) < 0.1 * counts.size
        read.clear()
        assert_allclose(cube[3, 50:60], counts[3, 150:160] / 3500, rtol=1e-6)
        assert sum(read) == 10 * 100
        read.clear()
        cube.mean().compute()
        assert sum(read) > 0.9 * counts.size


def test_equal_reads_share_a_name_until_the_file_changes(raw, tmp_path):
    def name(path, **options):
        return uavhsi.open_cube(path, **options).data.name

    path = geotiff(tmp_path / "a.tif", TRUTH)
    first = name(path)
    assert name(path) == first != name(path, scale=2)
    geotiff(path, TRUTH[:, ::-1], description="longer")
    assert name(path) != first
    twice = [calibrated(raw / "scene.hdr", raw).data.name for _ in range(2)]
    assert twice[0] == twice[1] != name(raw / "scene.hdr")


def test_dates_that_were_joined_do_not_swap_their_records(tmp_path):
    cubes = [
        uavhsi.open_cube(envi(tmp_path / f"{tint}.hdr", TRUTH * tint, tint=tint)) for tint in (1, 2)
    ]
    joined = xarray.concat(cubes, "date", coords="different", compat="equals")
    assert as_flight(joined.isel(date=0)).strips[0].raster.exposure == 1
    assert as_flight(joined.isel(date=1)).strips[0].raster.exposure is None
    with pytest.raises(uavhsi.InputError, match="Select one date"):
        as_flight(joined)


def test_a_cube_can_be_reprojected_by_rioxarray(raw):
    cube = uavhsi.open_cube(raw / "scene.hdr").rio.reproject(4326)
    assert as_flight(cube).strips[0].raster.sensor_columns is None
    assert as_flight(cube).fingerprint == uavhsi.open_flight(raw / "scene.hdr").fingerprint


def _vrt(path):
    rasterio.shutil.copy(path, path.with_suffix(".vrt"), driver="VRT")
    return path.with_suffix(".vrt")


def _erdas(path):
    rasterio.shutil.copy(path, path.with_name("erdas.img"), driver="HFA")
    return path.with_name("erdas.img")


@pytest.mark.parametrize(
    "opened",
    [
        _vrt,
        _erdas,
        rioxarray.open_rasterio,
        partial(rioxarray.open_rasterio, mask_and_scale=True, chunks={"x": 5}),
        partial(xarray.open_dataset, engine="rasterio"),
        lambda path: uavhsi.open_cube(path).to_dataset(name="r").rename(x="lon", y="lat"),
    ],
)
def test_other_formats_and_libraries_give_the_same_cube(tmp_path, opened):
    stored = np.rint(1e4 * TRUTH).astype("i2")
    stored[:, 1, 1] = -1
    path = geotiff(tmp_path / "a.tif", stored, nodata=-1)
    with rasterio.open(path, "r+") as dataset:
        dataset.scales = [1e-4] * BANDS
    cube = uavhsi.open_cube(opened(path))
    assert_same(cube, uavhsi.open_cube(path))
    assert cube.rio.crs.to_epsg() == 32633


def test_bands_chosen_in_rioxarray_keep_their_wavelengths(tmp_path):
    envi(tmp_path / "a.hdr", 1e4 * TRUTH, map_info=UTM, reflectance_scale_factor=10000)
    cube = uavhsi.open_cube(rioxarray.open_rasterio(tmp_path / "a.img").sel(band=[2, 5]))
    assert_array_equal(cube.wavelength, centres(BANDS)[[1, 4]])
    assert_allclose(cube, TRUTH[[1, 4]], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_spectral_python_images(tmp_path):
    stored = np.rint(1e4 * TRUTH).astype("i2")
    path = envi(tmp_path / "a.hdr", stored, "bip", map_info=UTM, reflectance_scale_factor=10000)
    image = spectral.open_image(str(path))
    expected = uavhsi.open_cube(path)
    assert_same(uavhsi.open_cube(image), expected)
    assert_same(uavhsi.open_cube(image.load()), expected)
    part = spectral.io.spyfile.SubImage(image, (2, 9), (3, 11))
    assert_same(uavhsi.open_cube(part), expected[:, 2:9, 3:11])


def test_a_series_reads_every_date_on_the_first_grid(tmp_path):
    dates = [reflectance(seed=seed) for seed in range(3)]
    flights = [
        uavhsi.open_flight(
            geotiff(tmp_path / f"{k}.tif", values, transform=PLACE @ Affine.translation(k, 0))
        )
        for k, values in enumerate(dates)
    ]
    series = series_of(flights)
    values, _ = series.read(np.array([4, 4]), np.array([1, 5]), Program(np.array([0, 7, 14])))
    assert_allclose(values[:, 1], [dates[0][0, 4, 5], dates[1][1, 4, 4], dates[2][2, 4, 3]])
    assert np.isnan(values[:, 0]).all()
    assert [date.fingerprint for date in series.dates] == [f.fingerprint for f in flights]
    assert series_of(flights[:1]) is flights[0]
