"""Bands of other cameras, and the indices that they give."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import uavhsi
from uavhsi.engine.affine import Affine
from uavhsi.engine.expressions import mask_program
from uavhsi.engine.filters import convolution
from uavhsi.engine.plan import Match, bind

FINE = np.arange(400.0, 1000.5, 0.5)
MAVIC = np.array([560.0, 650, 730, 860])
RED_EDGE = np.array([475.0, 560, 668, 717, 842])
RED_EDGE_WIDTHS = np.array([32.0, 27, 14, 12, 57])


def leaf(nm):
    return 0.04 + 0.08 * np.exp(-(((nm - 550) / 35) ** 2)) + 0.42 / (1 + np.exp((718 - nm) / 11))


def seen(centres, widths):
    """The leaf through Gaussian filters."""
    response = np.exp(-0.5 * ((FINE - centres[:, None]) / np.reshape(widths, (-1, 1)) * 2.355) ** 2)
    return response @ leaf(FINE) / response.sum(axis=1)


def through(text, centres, values=None):
    values = leaf(centres) if values is None else values
    table = pd.DataFrame([values], columns=[f"{centre:g}" for centre in centres])
    return uavhsi.recipe(text).fit_transform(table).iloc[0]


@pytest.mark.parametrize("centres", [MAVIC, RED_EDGE, np.array([550.0, 660, 735, 790])])
def test_indices_use_a_cameras_own_bands(centres):
    green, red, edge, nir = leaf(centres)[-4:]
    expected = [(nir - other) / (nir + other) for other in (red, edge, green)] + [nir / red]
    assert_allclose(through("indices(NDVI, NDRE, GNDVI, NIR/Red)", centres), expected)
    mask = mask_program("NDVI>0.7 and R850>0.2", centres, "the camera")
    assert mask(np.array([leaf(centres), np.full(len(centres), 0.3)])).tolist() == [[1], [0]]


@pytest.mark.parametrize("index", ["PRI", "REP", "EVI", "WI"])
def test_an_index_that_a_camera_lacks_the_bands_for_is_refused(index):
    with pytest.raises(uavhsi.WavelengthError, match="560, 650, 730, 860"):
        through(f"indices({index})", MAVIC)
    assert index not in through("indices", MAVIC)


def test_a_colour_camera_gets_the_visible_indices():
    import spyndex

    found = through("indices", np.array([460.0, 540, 610]), [0.05, 0.2, 0.08])
    for name in ("VARI", "GLI", "NGRDI", "MGRVI", "RGBVI", "TGI"):
        assert found[name] == pytest.approx(spyndex.computeIndex(name, B=0.05, G=0.2, R=0.08))
    assert "NDVI" not in found


def test_plain_names_are_their_authors_indices():
    centres = np.arange(400.0, 2400)
    values = np.random.default_rng(0).uniform(0.05, 0.6, len(centres))
    r = dict(zip(centres, values))
    expected = {
        "MCARI": (r[700] - r[670] - 0.2 * (r[700] - r[550])) * r[700] / r[670],
        "PSRI": (r[678] - r[500]) / r[750],
        "LCI": (r[850] - r[710]) / (r[850] - r[680]),
        "CAI": (r[2000] + r[2200]) / 2 - r[2100],
        "CIrededge": r[800] / r[705] - 1,
        "DSWI": (r[800] + r[550]) / (r[1660] + r[680]),
        "SIWSI": (r[1640] - r[860]) / (r[1640] + r[860]),
    }
    assert through("indices", centres, values)[list(expected)].to_dict() == pytest.approx(expected)
    wheat = through("indices(wheat)", centres, values)
    assert wheat["LCI_wheat"] == pytest.approx((r[850] - r[710]) / (r[850] + r[680]))


@given(st.floats(2, 6), st.floats(0, 1), st.booleans())
def test_a_spectrum_gives_what_the_multispectral_camera_sees(step, shift, without_oxygen):
    centres = np.arange(410 + shift * step, 990, step)
    if without_oxygen:
        centres = centres[np.abs(centres - 762) > 3]
    widths = np.full(len(centres), 1.3 * step)
    match = Match(RED_EDGE, centres, "the cube", RED_EDGE_WIDTHS, widths)
    program = bind([Affine.take(np.arange(5), 5)], "The model", match)
    found = program(seen(centres, widths)[None])[0]
    assert_allclose(found, seen(RED_EDGE, RED_EDGE_WIDTHS), atol=1.5e-3)


def test_band_spacing_is_not_taken_for_band_width():
    with pytest.raises(uavhsi.WavelengthError, match="fwhm"):
        through(f"resample(centres={RED_EDGE.tolist()})", FINE)
    coarse = np.arange(450.0, 950, 24)
    assert_allclose(through(f"resample(centres={coarse.tolist()})", FINE), leaf(coarse), atol=0.005)


def test_half_a_broad_band_is_refused():
    with pytest.raises(uavhsi.WavelengthError, match="842"):
        convolution(np.arange(400.0, 846), RED_EDGE, RED_EDGE_WIDTHS, "The camera", "the table")


def test_nothing_is_interpolated_between_a_cameras_bands():
    with pytest.raises(uavhsi.WavelengthError, match="needs a spectrum"):
        through("sg", RED_EDGE)
    steps = [Affine.take(np.arange(5), 5)]
    restated = np.array([475.0, 560, 668, 717, 840])
    program = bind(steps, "The model", Match(RED_EDGE, restated, "the cube"))
    assert_allclose(program(leaf(restated)[None])[0], leaf(restated))
    with pytest.raises(uavhsi.WavelengthError, match="668, 717, 842"):
        bind(steps, "The model", Match(RED_EDGE, np.r_[475, MAVIC], "the cube"))


def test_the_usual_diagnostics_describe_a_multispectral_table():
    values = leaf(MAVIC) * np.random.default_rng(0).uniform(0.5, 1.5, (20, 4))
    table = pd.DataFrame(values, columns=["560", "650", "730", "860"]).assign(y=values[:, 1])
    found = uavhsi.compare_preprocessing(table, "y", group="none").set_index("transform")
    assert found.loc["sg(19)", "at"] == "650"
    assert found.loc["sg(19)", "max_abs_r"] == pytest.approx(1)
