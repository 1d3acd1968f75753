"""Cubes as users bring them."""

import gzip

import numpy as np
import pytest
import rasterio
import xarray
from hypothesis import given
from hypothesis import strategies as st
from makers import CODES, PLACE, UTM, centres, envi, geotiff, points, reflectance
from numpy.testing import assert_allclose, assert_array_equal

import uavhsi
from uavhsi.wavelengths import segments

COUNTS = np.arange(1, 241).reshape(4, 6, 10).astype("u2")


def values(path, **options):
    return uavhsi.open_cube(path, **options).values


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("kind", CODES)
@pytest.mark.parametrize(("order", "offset"), [("<", 0), (">", 16), ("<", 3)])
def test_every_layout_gives_the_same_values(tmp_path, interleave, kind, order, offset):
    assert_array_equal(
        values(envi(tmp_path / "a.hdr", COUNTS.astype(kind), interleave, order, offset)), COUNTS
    )


@pytest.mark.parametrize(
    ("header", "data"),
    [
        ("a.hdr", "a"),
        ("a.hdr", "a.raw"),
        ("a.hdr", "a.bin"),
        ("a.HDR", "a.DAT"),
        ("a.bil.hdr", "a.bil"),
        ("vol é [1].hdr", "vol é [1].img"),
    ],
)
def test_either_file_may_be_named(tmp_path, header, data):
    envi(tmp_path / header, COUNTS, data=tmp_path / data)
    for name in (header, data, "*"):
        assert_array_equal(values(tmp_path / name), COUNTS)


def test_gzip(tmp_path):
    envi(tmp_path / "a.hdr", COUNTS, file_compression=1)
    (tmp_path / "a.img").write_bytes(gzip.compress((tmp_path / "a.img").read_bytes()))
    assert_array_equal(values(tmp_path / "a.hdr"), COUNTS)


def test_untidy_header(tmp_path):
    path = envi(tmp_path / "a.hdr", COUNTS)
    path.write_bytes(
        b"ENVI\r\n; bands = 9\r\nSAMPLES=10\r\nLines = 6\r\nbands = 4\r\nsensor type =\r\n"
        b"Data Type = 12\r\n"
        b"Interleave = BSQ\r\nWavelength = {\r\n,500\r\n,510\r\n,520\r\n,530,\r\n}"
    )
    cube = uavhsi.open_cube(path)
    assert_array_equal(cube, COUNTS)
    assert_array_equal(cube.wavelength, centres(4))


@pytest.mark.parametrize(
    ("unit", "inferred"),
    [("Micrometers", False), ("µm", False), ("microns", False), (None, True), ("nm", True)],
)
def test_micrometres(tmp_path, caplog, unit, inferred):
    path = envi(tmp_path / "a.hdr", COUNTS, wavelength=centres(4) / 1000, wavelength_units=unit)
    assert_array_equal(uavhsi.open_cube(path).wavelength, centres(4))
    assert ("micrometres" in caplog.text) == inferred


def test_wavelengths_in_band_names(tmp_path, caplog):
    path = envi(
        tmp_path / "a.hdr",
        COUNTS,
        wavelength=None,
        band_names=[f"Band {i} ({c} nm)" for i, c in enumerate(centres(4))],
    )
    assert_array_equal(uavhsi.open_cube(path).wavelength, centres(4))
    assert "band names" in caplog.text


@pytest.mark.parametrize("listed", [None, centres(5)])
def test_without_usable_wavelengths_only_info_works(tmp_path, listed):
    path = envi(tmp_path / "a.hdr", COUNTS, wavelength=listed)
    assert uavhsi.info(path)["wavelengths"] is None
    with pytest.raises(uavhsi.WavelengthError, match="`wavelengths=`"):
        uavhsi.open_cube(path)
    (tmp_path / "bands.txt").write_text("nm\n500\n510\n520\n530\n")
    for given_as in ("500:530", "500,510,520,530", centres(4), tmp_path / "bands.txt"):
        assert_array_equal(uavhsi.open_cube(path, wavelengths=given_as).wavelength, centres(4))


def test_descending_bands_are_sorted(tmp_path):
    assert_array_equal(
        values(envi(tmp_path / "a.hdr", COUNTS, wavelength=centres(4)[::-1])), COUNTS[::-1]
    )


def test_a_derivative_never_crosses_a_join(tmp_path):
    listed = np.r_[np.arange(800, 1000, 6.5), np.arange(902, 1200, 6.5)]
    spectrum = 1e-4 * listed + 0.05 * (np.arange(len(listed)) > 30)
    cube = uavhsi.open_cube(
        envi(
            tmp_path / "a.hdr",
            np.tile(spectrum[:, None, None], (1, 3, 3)),
            wavelength=listed,
            map_info=UTM,
        )
    )
    assert len(segments(cube.wavelength.values)) == 2
    assert_allclose(uavhsi.transform_cube(cube, "sg+fd"), 1e-4, rtol=1e-3)
    saved = uavhsi.write_table(uavhsi.extract(cube, points([1], [1])), tmp_path / "t.csv")
    assert_allclose(uavhsi.recipe("fd").fit_transform(uavhsi.bands_of(saved)), 1e-4, rtol=1e-3)


def test_scales_apply_once_and_after_masking(tmp_path):
    stored, gain = COUNTS.astype("i2"), np.array([1, 2, 3, 4]) * 1e-3
    stored[:, 0, 0] = -9999
    expected = np.where(stored < 0, np.nan, stored)
    assert_allclose(
        values(
            envi(tmp_path / "a.hdr", stored, data_ignore_value=-9999, reflectance_scale_factor=1000)
        ),
        expected / 1000,
        rtol=1e-6,
    )
    assert_allclose(
        values(
            envi(
                tmp_path / "b.hdr",
                stored,
                data_ignore_value=-9999,
                data_gain_values=[1e-3] * 4,
                reflectance_scale_factor=1000,
            )
        ),
        expected / 1000,
        rtol=1e-6,
    )
    with rasterio.open(geotiff(tmp_path / "c.tif", stored, nodata=-9999), "r+") as out:
        out.scales, out.offsets = gain, [0.01] * 4
    assert_allclose(values(tmp_path / "c.tif"), expected * gain[:, None, None] + 0.01, rtol=1e-6)
    assert_allclose(values(tmp_path / "a.hdr", scale=500), expected / 500, rtol=1e-6)


def test_bad_and_empty_bands_are_dropped(tmp_path, caplog):
    stored = COUNTS.copy()
    stored[3] = 999
    path = envi(tmp_path / "a.hdr", stored, bbl=[1, 0, 1, 1], data_ignore_value=999)
    assert_array_equal(values(path), COUNTS[[0, 2]])
    assert "lists them as bad" in caplog.text and "hold no data" in caplog.text
    assert len(uavhsi.info(path)["wavelengths"]) == 4


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
def test_only_all_zeros_are_fill_whichever_bands_are_read(tmp_path, interleave):
    stored = COUNTS.copy()
    stored[:, 2, 2], stored[:2, 3, 3] = 0, 0
    first = uavhsi.open_cube(envi(tmp_path / "a.hdr", stored, interleave))[0].values
    assert first[3, 3] == 0 and np.argwhere(np.isnan(first)).tolist() == [[2, 2]]


def test_alpha_and_mask_bands(tmp_path):
    keep = np.full((6, 10), 255, "u2")
    keep[1] = 0
    with rasterio.open(
        geotiff(tmp_path / "a.tif", np.vstack([COUNTS, keep[None]]), centres(4)), "r+"
    ) as out:
        out.colorinterp = [*out.colorinterp[:4], rasterio.enums.ColorInterp.alpha]
    with rasterio.open(geotiff(tmp_path / "b.tif", COUNTS), "r+") as out:
        out.write_mask(keep.astype("u1"))
    for name in ("a.tif", "b.tif"):
        assert_array_equal(values(tmp_path / name), np.where(keep, COUNTS, np.nan))


@pytest.mark.parametrize(
    "layout",
    [
        {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "lzw"},
        {"bigtiff": "yes", "interleave": "band"},
    ],
)
def test_geotiff_chunks_follow_its_blocks(tmp_path, monkeypatch, layout):
    monkeypatch.setattr("uavhsi.cube.strip.TILE_VALUES", 6 * 600)
    stored = reflectance(6, 70, 50)
    cube = uavhsi.open_cube(geotiff(tmp_path / "a.tif", stored, **layout))
    assert_array_equal(cube, stored)
    assert cube.data.npartitions > 1 and len(cube.chunks[0]) == 1
    assert "tiled" not in layout or cube.chunks[1][0] % 16 == cube.chunks[2][0] % 16 == 0


def test_truncated_files_are_refused(tmp_path):
    envi(tmp_path / "a.hdr", COUNTS)
    (tmp_path / "a.img").write_bytes(bytes(400))
    with pytest.raises(uavhsi.InputError, match=r"400 bytes.*480"):
        uavhsi.open_cube(tmp_path / "a.hdr")
    path = geotiff(tmp_path / "b.tif", reflectance(6, 70, 50))
    path.write_bytes(path.read_bytes()[:30_000])
    with pytest.raises(uavhsi.InputError, match="truncated"):
        values(path)


def test_a_rotated_tie_point_lands_on_its_coordinate(tmp_path):
    path = envi(
        tmp_path / "a.hdr",
        COUNTS,
        map_info="UTM, 4, 3, 500000, 5800000, 2, 2, 33, North, WGS-84, units=Meters, rotation=30",
    )
    cube = uavhsi.open_cube(path)
    assert_allclose(cube.rio.transform() @ (3, 2), (500_000, 5_800_000), rtol=0, atol=1e-6)
    x, y = cube.rio.transform() @ (6.5, 4.5)
    for source in (cube, cube[:, 2:, 3:]):
        assert (
            uavhsi.extract(source, points([0], [0]).assign(x=x, y=y), window=1)["500"][0]
            == COUNTS[0, 4, 6]
        )


@pytest.mark.parametrize(
    ("letter", "northing", "code"),
    [("T", 4.9e6, 32615), ("H", 6.1e6, 32715), ("S", 7.5e6, 32715), ("S", 4e6, None)],
)
def test_utm_band_letters(tmp_path, letter, northing, code):
    path = envi(
        tmp_path / "a.hdr",
        COUNTS,
        map_info=(
            f"UTM, 1, 1, 500000, {northing}, 1, 1, 15, {letter}, WGS-84, units=meters, rotation  "
            "0.000"
        ),
    )
    if code is None:
        with pytest.raises(uavhsi.InputError, match="CRS"):
            uavhsi.open_cube(path)
    assert uavhsi.open_cube(path, crs=None if code else 32615).rio.crs.to_epsg() == (code or 32615)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"data_type": 6}, "complex"),
        ({"major_frame_offsets": [0, 8]}, "frame offsets"),
        ({"bands": 10**7}, "limit"),
        ({"lines": None}, "lines"),
        ({"description": "x" * 5_000_000}, "limit"),
    ],
)
def test_refusals_name_their_cause(tmp_path, fields, named):
    with pytest.raises(uavhsi.InputError, match=named):
        uavhsi.info(envi(tmp_path / "a.hdr", COUNTS, **fields))


def test_opening_and_calibrating_compute_nothing(trial):
    import dask

    def refuse(graph, keys, **options):
        raise AssertionError("computed")

    with dask.config.set(scheduler=refuse):
        cube = uavhsi.calibrate(
            uavhsi.open_cube(trial / "flight.hdr"), panels=trial / "panels.geojson"
        )
    assert cube.dims == ("wavelength", "y", "x") and cube.dtype == "f4" and cube.chunks


def test_a_cube_built_by_hand_works(tmp_path):
    stored = reflectance()
    x, y = PLACE.c + 0.5 + np.arange(11), PLACE.f - 0.5 - np.arange(9)
    uavhsi.open_cube(geotiff(tmp_path / "a.tif", stored))  # registers .rio
    cube = xarray.DataArray(stored, {"wavelength": centres(6), "y": y, "x": x}).rio.write_crs(32633)
    for edited in (
        cube,
        cube.transpose("y", "x", "wavelength"),
        cube.sortby("y"),
        cube.chunk(2)[:, 1:, 2:],
    ):
        assert_allclose(
            uavhsi.bands_of(uavhsi.extract(edited, points([4], [7]), window=1)).iloc[0],
            stored[:, 4, 7],
            atol=1e-7,
        )


def test_relabelled_cubes_are_not_taken_for_their_file(tmp_path):
    stored = reflectance()
    cube = uavhsi.open_cube(geotiff(tmp_path / "a.tif", stored))
    moved = cube.assign_coords(x=cube.x + 2, wavelength=cube.wavelength + 1)
    assert uavhsi.extract(moved, points([4], [7]), window=1)["501"][0] == pytest.approx(
        stored[0, 4, 5]
    )


WORDS = st.sampled_from(
    [
        "",
        "-1",
        "0",
        "1e400",
        "nan",
        "{",
        "}",
        "{1,2}",
        "{,}",
        "abc",
        "2",
        "3.5",
        "{UTM,1,1,0,0,0,0}",
        "{UTM,1,1,5,5,1,1,99,X}",
        "{Albers,1,1,5,5,1,1}",
        "{1e308,1,1,1}",
        "{nan,inf,-5,0}",
    ]
)
KEYS = (
    "samples lines bands header_offset data_type byte_order wavelength fwhm bbl "
    "data_ignore_value data_gain_values reflectance_scale_factor band_names file_compression "
    "ceiling x_start tint coordinate_system_string"
).split()


@given(st.dictionaries(st.sampled_from([*KEYS, "map info"]), WORDS, min_size=1, max_size=3))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_header_opens_or_is_refused(tmp_path, fields):
    try:
        assert uavhsi.info(envi(tmp_path / "a.hdr", COUNTS, **fields))["kind"] == "cube"
    except uavhsi.InputError as error:
        assert "a." in str(error)


def test_public_envi_files_match_gdal_or_are_refused_by_name(data):
    from uavhsi.io.rasters.formats import open_raster

    refused = []
    for header in sorted(data.glob("envi/*/*.hdr")):
        try:
            raster = open_raster(header)
        except uavhsi.InputError as error:
            assert header.stem in str(error)
            refused.append(header.stem)
            continue
        with rasterio.open(raster.files[-1]) as dataset:
            assert_array_equal(
                raster.read(raster.grid.whole, np.arange(raster.count)).values, dataset.read()
            )
            assert raster.grid.transform.almost_equals(dataset.transform)
    assert sorted(refused) == ["Auto017", "Auto017_highres", "arcgis", "image"]
    resonon = uavhsi.info(data / "envi/resonon/*.bip.hdr")
    assert resonon["crs"] == "EPSG:32615" and resonon["pixel_size_m"] == [0.04, 0.04]
