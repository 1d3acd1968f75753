"""What the adjustment of light and place costs, and what it adds to reading a flight."""

from pathlib import Path

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter

import uavhsi
from benchmarks.harness import seconds, table
from uavhsi.calibration.tracks import neighbours, tracks_of
from uavhsi.engine.affine import Affine
from uavhsi.engine.plan import Program

PIXEL, OVERLAP, DRIFT, VIEW = 0.07, 0.3, 0.15, 0.04
WEST, NORTH = 500_000, 5_800_000
PANELS = (0.1, 0.3, 0.6)


def fly(folder: Path, count: int, length: int, width: int, bands: int) -> list[Path]:
    """Simulated strips in drifting light, with a view effect, each a pixel or two off its place."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"strip{index}.hdr" for index in range(count)]
    if paths[-1].exists():
        return paths
    random = np.random.default_rng(0)
    step = round(width * (1 - OVERLAP))
    texture = gaussian_filter(random.normal(size=(length, step * count + width)), 1).astype("f4")
    cover = (0.6 + texture).clip(0, 1)
    centres = np.linspace(400, 1000, bands)
    leaf = (0.04 + 0.42 / (1 + np.exp((715 - centres) / 12))).astype("f4")[:, None, None]
    soil = np.linspace(0.08, 0.3, bands, dtype="f4")[:, None, None]
    along = np.linspace(0, 1, length)[:, None]
    for index, path in enumerate(paths):
        own = cover[:, index * step : index * step + width]
        light = 1 - DRIFT * (index + abs(index % 2 - along)) / count
        light = light * (1 + VIEW * np.linspace(-1, 1, width))
        values = own * leaf + (1 - own) * soil
        for panel, reflectance in enumerate(PANELS if index == 0 else ()):
            values[:, 2:10, 10 * panel + 10 : 10 * panel + 18] = reflectance
        (values * (20_000 * light).astype("f4")).astype("u2").tofile(path.with_suffix(".img"))
        east, north = PIXEL * random.uniform(-2, 2, 2) * (index > 0)
        path.write_text(
            f"ENVI\nsamples = {width}\nlines = {length}\nbands = {bands}\ndata type = 12\n"
            f"interleave = bsq\nwavelength units = nm\nmap info = {{UTM, 1, 1, "
            f"{WEST + PIXEL * index * step + east}, {NORTH + north}, {PIXEL}, {PIXEL}, 33, North, "
            f"WGS-84}}\nwavelength = {{{', '.join(map(str, centres))}}}\n"
        )
    return paths


def panels() -> object:
    import geopandas

    lefts = WEST + PIXEL * (10 * np.arange(len(PANELS)) + 10)
    boxes = shapely.box(lefts, NORTH - 10 * PIXEL, lefts + 8 * PIXEL, NORTH - 2 * PIXEL)
    return geopandas.GeoDataFrame({"reflectance": PANELS}, geometry=boxes, crs=32633)


def read_overlaps(flight: object) -> None:
    """Every band of every overlap, from both of its strips."""
    tracks = tracks_of(list(flight.strips))
    for *pair, area in neighbours(tracks):
        for index in pair:
            strip = flight.strips[index]
            strip.read(*tracks[index].pixels_in(area, 1, 1), strip.every_band)


def read_mosaic(flight: object, program: Program) -> None:
    for tile in flight.tiles(*flight.tile_shape(program.outputs)):
        flight.read(*tile.pixels(), program)


def calibration(flights: object) -> None:
    row = table(
        "Adjusting light and place",
        "Simulated strips",
        "Panels alone (s)",
        "With light (s)",
        "With alignment too (s)",
        "One read of the overlaps (s)",
    )
    outlines = panels()
    for count, *shape in ((4, 4000, 640, 136), (250, 400, 80, 24), (1000, 400, 80, 24)):
        raw = uavhsi.open_flight(fly(flights.folder / f"light-{count}", count, *shape))
        times = [
            seconds(lambda: uavhsi.calibrate(raw, panels=outlines, **options), 1)  # noqa: B023
            for options in ({"level": False, "align": False}, {"align": False}, {})
        ]
        label = f"{count:,} of {' × '.join(map(str, shape))}"
        row(label, *times, seconds(lambda: read_overlaps(raw), 1))  # noqa: B023

    row = table("Reading an adjusted flight", "Program", "Gains alone (s)", "With light (s)")
    raw = uavhsi.open_flight(fly(flights.folder / "light-4", 4, 4000, 640, 136))
    both = [uavhsi.calibrate(raw, panels=outlines, level=level) for level in (False, None)]
    bands = raw.every_band.bands
    for name, program in (
        ("A linear model", Program(bands, (Affine.of(np.ones((1, len(bands)))),))),
        ("Every band", raw.every_band),
    ):
        row(name, *(seconds(lambda: read_mosaic(each, program)) for each in both))  # noqa: B023
