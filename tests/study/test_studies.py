"""Study files, the demo and the report."""

import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from makers import read

import uavhsi
from uavhsi.study.scaffold import TEMPLATES


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return uavhsi.run_demo(tmp_path_factory.mktemp("demo"))


def test_the_demos_maps_match_the_truth(demo):
    for truth, name in zip(read(demo.parents[1] / "data/truth.tif"), ("SPAD", "biomass")):
        mapped = read(demo.parent / f"maps/{name}/flight.tif")[0]
        assert uavhsi.score(truth.ravel(), mapped.ravel())["r2"] > 0.9
        assert np.mean(np.isfinite(mapped) == np.isfinite(truth)) > 0.98


def steps(study, capsys, **options):
    capsys.readouterr()
    uavhsi.run_study(study, **options)
    return re.findall(r"(?m)^(.*) …$", capsys.readouterr().err)


def test_only_what_changed_is_redone(demo, tmp_path, capsys):
    study = shutil.copytree(demo.parents[1], tmp_path / "moved") / "study.toml"
    results = study.parent / "results"
    assert steps(study, capsys) == []
    study.write_text(study.read_text("utf-8").replace("buffer = -0.1", "buffer = -0.3"), "utf-8")
    assert steps(study, capsys) == [
        "Plots of SPAD in flight",
        "Plots of biomass in flight",
        "Report",
    ]
    (results / "maps/SPAD/flight.tif").unlink()
    assert steps(study, capsys) == ["Map SPAD in flight"]
    study.write_text(study.read_text("utf-8").rpartition("[[trait]]")[0], "utf-8")
    assert steps(study, capsys) == ["Report"] and not (results / "maps/biomass/flight.tif").exists()
    (results / "maps/SPAD/flight-plots.csv").write_text("my notes")
    samples = pd.read_csv(study.parent / "data/samples.csv")
    samples.assign(SPAD=samples["SPAD"] + 100).to_csv(
        study.parent / "data/samples.csv", index=False
    )
    with pytest.raises(uavhsi.OutputError, match="edited"):
        uavhsi.run_study(study)
    assert steps(study, capsys, overwrite=True) == ["Plots of SPAD in flight", "Report"]
    assert pd.read_csv(results / "maps/SPAD/flight-plots.csv")["mean"].min() > 120
    assert "data/samples.csv" in {
        name.replace("\\", "/")
        for name in json.loads((results / "manifest.json").read_text("utf-8"))["steps"][
            "Extract flight"
        ]["inputs"]
    }


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("buffer", "bufer", "plots: there is no key 'bufer'. Did you mean 'buffer'"),
        ("dark.hdr", "drak.hdr", r"flight\[1\].dark: .*does not exist"),
        ('"biomass"', '"biomas"', r"trait\[2\].target: .*'biomass'"),
        ("vip+plsr", "vip+plrs", r"trait\[2\].recipe"),
        ("-0.1", '"wide"', "plots.buffer"),
        ("version = 1", "version = 9", "later uavhsi"),
        ("[plots]", "[plots", "not valid TOML"),
    ],
)
def test_faults_name_their_key_before_any_work(demo, old, new, said):
    study = demo.parents[1] / "faulty.toml"
    study.write_text(
        'output = "none"\n' + (demo.parents[1] / "study.toml").read_text("utf-8").replace(old, new),
        "utf-8",
    )
    with pytest.raises(uavhsi.InputError, match=said):
        uavhsi.run_study(study)
    assert not (study.parent / "none").exists()


def test_from_a_folder_as_users_keep_it(cli, trial, tmp_path):
    from uavhsi.demo.camera import Camera
    from uavhsi.demo.field import Field
    from uavhsi.io.rasters.grid import Window

    field = Field(6, 7)
    for number, left in enumerate((0, 60)):
        Camera(60).fly(
            field,
            field.grid(0.1).cropped(Window(slice(0, 140), slice(left, left + 84))),
            tmp_path / f"strips/line {number}.hdr",
            1 - 0.2 * number,
        )
    samples, plots = pd.read_csv(trial / "samples.csv"), uavhsi.read_table(trial / "plots.geojson")
    samples[["id", "longitude", "latitude", "solution status"]].rename(
        columns={"id": "name"}
    ).to_csv("rtk export.csv", index=False)
    pd.concat([samples] * 2)[["id", "SPAD"]].rename(
        columns={"SPAD": "<script>alert(1)</script>"}
    ).to_excel("lab.xlsx", index=False)
    plots.assign(plot="</script><img src=x onerror=alert(1)>").to_file("plots.gpkg")
    shutil.copy(trial / "panels.geojson", ".")
    cli("init", ".")
    assert "report.html" in cli("run", "study.toml")
    (path,) = tmp_path.glob("results/maps/*/strips-plots.gpkg")
    assert (
        uavhsi.score(
            uavhsi.zonal(trial / "truth.tif", plots)["mean"], uavhsi.read_table(path)["mean"]
        )["r2"]
        > 0.95
    )
    page = (tmp_path / "results/report.html").read_text("utf-8")
    assert "<script>alert" not in page and "<img src=x" not in page and "&lt;script&gt;" in page


@pytest.mark.parametrize("template", TEMPLATES[1:])
def test_each_published_design_runs_on_simulated_data(cli, tmp_path, template):
    from uavhsi.study.checks import check_study
    from uavhsi.study.study_file import read_study

    cli("init", "s", "--template", template, "--simulate")
    check_study(read_study(study := tmp_path / "s/study.toml"))
    # The same designs with less of everything, since the whole ones take up to hours.
    text = study.read_text("utf-8")
    for pattern, fewer in {
        r"trials=50": "trials=1",
        r"fod\(\{.*?\}\)": "fod(0.8)",
        r"(lstm_attention|transformer_lstm)": r"\1(epochs=1)",
        r"repeats=5|repeated\(20": lambda m: m[0].replace("5", "2").replace("20", "2"),
        r"raw,fd,sd,sg,snv,msc": "fd,sg",
        r'"loo"': '"kfold(2)"',
        r"rf\(520": "rf(10",
        r"(?m)^stress.*|,local=true": "",
        r"\{rf,xgboost,catboost\}\"": 'rf(10)"',
        r",gbrt,mlp\}|,mlp,gbrt\}": "}",
    }.items():
        text = re.sub(pattern, fewer, text)
    study.write_text(text, "utf-8")
    cli("run", study)
    scores = pd.concat(map(pd.read_csv, tmp_path.glob("s/results/traits/*/*/scores.csv")))
    assert scores["r2"].notna().all() and scores["r2"].max() > 0.7


def test_the_report_works_offline_in_a_browser(demo, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    # After the page's own scripts, change the layer and note what the map holds.
    probe = """<script>onload = () => {
        const first = values._url; element("layer").selectedIndex = 1; element("layer").onchange();
        const drawn = colour._image.naturalWidth > 0;
        document.title = [plots.getLayers().length, first != values._url, drawn];
    }</script></body>"""
    page = tmp_path / "report.html"
    page.write_text(demo.read_text("utf-8").replace("</body>", probe), "utf-8")
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path}",
        "--dump-dom",
    ]
    shown = subprocess.run(
        [browser, *options, page.as_uri()],
        capture_output=True,
        encoding="utf-8",
        check=True,
        timeout=120,
    ).stdout
    assert "<title>70,true,true</title>" in shown and demo.stat().st_size < 15e6
    assert not re.search(r'(?:src|href)="http', demo.read_text("utf-8").partition("<script>")[0])
