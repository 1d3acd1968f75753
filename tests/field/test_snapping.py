"""Grids that are moved onto the crop, in painted trials and in real pictures."""

import geopandas
import numpy as np
import painted
import pandas as pd
import pytest
import shapely
from makers import geotiff
from numpy.testing import assert_allclose

import uavhsi

OFF = np.array([[0.5, 0], [0, -0.5], [-0.35, 0.35], [0.3, 0.4]])


def laid_out(corners, ranges=5, rows=8, **options):
    with uavhsi.collected_findings() as findings:
        plots = uavhsi.plot_grid(
            corners, ranges=ranges, rows=rows, serpentine=False, crs=32633, **options
        )
    return plots.geometry.to_numpy(), {finding.kind: finding for finding in findings}


def misses(found, true):
    return shapely.distance(shapely.centroid(found), shapely.centroid(true))


@pytest.fixture(scope="module")
def sown(tmp_path_factory):
    path = tmp_path_factory.mktemp("sown") / "trial.tif"
    return path, *painted.trial(path, failed=[(0, 0), (2, 3)])


@pytest.mark.parametrize("error", [OFF, [0.5, 0], [1.9, 1.4]], ids=["each", "all", "a row"])
def test_wrong_corners_snap_and_failed_plots_keep_their_place(sown, error):
    path, corners, true = sown
    plots, findings = laid_out(corners + error, snap=path)
    assert painted.overlaps(plots, true).min() > 0.93
    assert findings["plots_bare"].numbers == {"plots": 2}


def test_right_corners_stay_and_the_imagery_tells_the_size(sown):
    path, corners, true = sown
    plots, findings = laid_out(corners, snap=path)
    assert findings["plots_snapped"].numbers["largest_move"] == 0
    assert painted.overlaps(plots, true).min() > 0.97


def test_a_cube_alone_moves_nothing(sown):
    path, corners, true = sown
    assert_allclose(
        misses(laid_out(corners + np.array([0.4, 0]), cube=path)[0], true), 0.4, atol=0.03
    )


def test_imagery_of_the_middle_alone_places_the_whole_grid(sown):
    path, corners, true = sown
    middle = uavhsi.open_cube(path)[:, 100:-100, 70:-70]
    plots, _ = laid_out(corners + np.array([0.4, 0.3]), snap=middle)
    assert misses(plots, true).max() < 0.1


def test_a_given_size_is_kept(sown):
    path, corners, true = sown
    plots, _ = laid_out(corners + OFF, snap=path, size="1.2x3")
    assert_allclose(shapely.area(plots), 3.6, rtol=1e-3)
    assert misses(plots, true).max() < 0.05


def test_corners_in_the_wrong_order_are_found_out(sown):
    path, corners, _ = sown
    with pytest.raises(uavhsi.InputError, match="Swap the second and fourth"):
        laid_out(corners.iloc[[0, 3, 2, 1]], snap=path)


@pytest.mark.parametrize("ranges", [4, 6])
def test_a_miscount_is_found_out(sown, ranges):
    path, corners, _ = sown
    assert "between ranges" in laid_out(corners, ranges, snap=path)[1]["plots_not_snapped"].text


@pytest.mark.parametrize(
    "trial",
    [
        {"shifts": [(0, 0), (0.45, 0), (0, -0.4), (-0.4, 0.3), (0, 0)]},
        {"guards": True, "angle": 130},
        {"ranges": 1, "rows": 12},
        {"ranges": 2, "rows": 3, "size": (6, 10), "pitch": (7, 12), "pixel": 0.25},
        {"rows": 20, "size": (0.5, 2), "pitch": (0.75, 2.6), "pixel": 0.05, "ranges": 3},
    ],
    ids=["ranges out of line", "guard plots", "one range", "large plots", "single rows"],
)
def test_other_trials(tmp_path, trial):
    corners, true = painted.trial(tmp_path / "trial.tif", **trial)
    counts = {key: trial[key] for key in ("ranges", "rows") if key in trial}
    plots, _ = laid_out(corners + np.array([0.3, -0.4]), snap=tmp_path / "trial.tif", **counts)
    assert misses(plots, true).max() < 0.08
    assert painted.overlaps(plots, true).min() > 0.85


def test_imagery_without_plots_leaves_the_corners_alone(sown, tmp_path):
    _, corners, true = sown
    east, _, transform = painted.ground_grid((-15, -5), (20, 35), 0.1)
    cover = 0.6 + 0.1 * painted.patches(np.random.default_rng(0), east.shape, 3)
    values = cover * painted.CROP[:, None, None] + (1 - cover) * painted.SOIL[:, None, None]
    geotiff(tmp_path / "meadow.tif", values.astype("f4"), painted.BANDS, transform)
    plots, findings = laid_out(corners, snap=tmp_path / "meadow.tif", size="1.5x4")
    assert findings["plots_not_snapped"].severity == "caution"
    assert misses(plots, true).max() < 1e-6


def test_the_command_pools_dates_and_extraction_honours_the_buffer(cli, sown):
    path, corners, true = sown
    painted.trial("later.tif", pixel=0.15)
    (corners + OFF).to_csv("corners.csv", index=False)
    line = "plots --corners corners.csv --ranges 5 --rows 8 --no-serpentine -o plots.gpkg --snap"
    cli(*line.split(), path, "later.tif")
    assert misses(geopandas.read_file("plots.gpkg").geometry.to_numpy(), true).max() < 0.05
    assert_allclose(uavhsi.extract(path, "plots.gpkg")["area"], 1.05 * 3.55, rtol=0.06)


def test_real_pictures_give_one_grid_from_different_corners_and_dates(data):
    """Two-row soybean plots between guard rows. The published outlines include the alleys."""
    folder = data / "drone-trial"
    outlines = geopandas.read_file(folder / "plots.geojson")
    corners = shapely.get_coordinates(outlines.union_all().minimum_rotated_rectangle)[:4]
    if np.hypot(*(corners[1] - corners[0])) > 10:
        corners = np.roll(corners, 1, axis=0)
    corners = pd.DataFrame(corners, columns=["x", "y"])
    grids = [
        uavhsi.plot_grid(corners + error, ranges=8, rows=5, snap=folder / name, crs=outlines.crs)
        for name, error in [("20180815.tif", 0), ("20180815.tif", OFF), ("20180905.tif", 0.35)]
    ]
    first, second, later = (plots.geometry.to_numpy() for plots in grids)
    assert misses(first, second).max() < 0.08
    assert misses(first, later).max() < 0.25
    shared = shapely.area(shapely.intersection(first[:, None], outlines.geometry.to_numpy()))
    assert (shared.max(axis=1) > 0.75 * shapely.area(first)).all()
    assert len(set(shared.argmax(axis=1))) == 40
