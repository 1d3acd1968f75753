"""Reading, extraction, indices and plot statistics."""

import numpy as np
import rasterio
import rasterio.mask
import shapely
import spectral

import uavhsi
from benchmarks.flights import Flights
from benchmarks.harness import once, seconds, table, warm_command

_TEN = ["NDVI", "NDRE", "GNDVI", "PRI", "MCARI", "TCARI", "OSAVI", "EVI", "MTVI2", "CIrededge"]


def _bare_windows(flights: Flights) -> None:
    import pyproj

    cube = spectral.open_image(str(flights.cube())).open_memmap()
    x, y = pyproj.Transformer.from_crs(4326, 32633, always_xy=True).transform(
        flights.samples["longitude"], flights.samples["latitude"]
    )
    for col, row in np.floor(~flights.grid.transform @ (x, y)).astype(int).T:
        cube[row - 1 : row + 2, col - 1 : col + 2].mean(axis=(0, 1))


def _masked_means(path: object, shapes: object) -> None:
    with rasterio.open(path) as dataset:
        for shape in shapes:
            rasterio.mask.mask(dataset, [shape], crop=True, filled=False)[0].mean(axis=(1, 2))


def _decompress(path: object) -> None:
    with rasterio.open(path, num_threads=2) as dataset:
        for top in range(0, dataset.height, 256):
            dataset.read(window=((top, top + 256), (0, dataset.width)))


def imagery(flights: Flights) -> None:
    row = table(
        "Imagery",
        "Work",
        "Python (s)",
        "Command (s)",
        "Peak MB",
        "Beside",
        "Its time (s)",
        "Ratio, Python",
    )
    cube, out, panels = flights.cube(), flights.out, ("--panels", flights.panels)
    points = uavhsi.write_table(flights.samples, out / "points.csv", overwrite=True)
    plots = uavhsi.write_table(flights.plots, out / "plots.gpkg", overwrite=True)
    model, shapes = (
        flights.model("plsr", f"{flights.features}+plsr(8)"),
        shapely.get_parts(flights.plots.geometry),
    )

    def timed(name: str, work: object, line: tuple, beside: str, peer: float) -> float:
        own = seconds(work)
        row(name, own, *warm_command(*line, "--overwrite"), beside, peer, peer / own)
        return own

    timed(
        "255 windows",
        lambda: uavhsi.extract(cube, flights.samples),
        ("extract", cube, "--samples", points, "-o", out / "s.csv"),
        "a bare memory-map loop",
        seconds(lambda: _bare_windows(flights)),
    )
    masked = seconds(lambda: _masked_means(cube.with_suffix(".img"), shapes), 1)
    for layout in ("bil", "bsq", "bip"):
        path = flights.cube(layout)
        timed(
            f"480 plot spectra, {layout.upper()}",
            lambda p=path: uavhsi.extract(p, flights.plots),
            ("extract", path, "--samples", plots, "-o", out / "s.csv"),
            "`rasterio.mask` on BIL",
            masked,
        )
    uavhsi.map_trait(model, flights.calibrated(), out / "trait.tif", plain=True, overwrite=True)
    timed(
        "`zonal`, 480 plots",
        lambda: uavhsi.zonal(out / "trait.tif", flights.plots),
        ("zonal", out / "trait.tif", "--plots", plots, "-o", out / "z.gpkg"),
        "`rasterio.mask`, means only",
        seconds(lambda: _masked_means(out / "trait.tif", shapes)),
    )

    def bare_ndvi() -> np.ndarray:
        red, infrared = (flights.counts[:, band].astype("f4") for band in (100, 149))
        return (infrared - red) / (infrared + red)

    beside = "numpy, without writing", seconds(bare_ndvi)
    for names in (_TEN[:1], _TEN):
        options = [part for name in names for part in ("--index", name)]
        own = timed(
            "One index" if len(names) == 1 else "Ten indices",
            lambda n=names: uavhsi.map_indices(
                flights.calibrated(), n, out / "i.tif", overwrite=True
            ),
            ("index", cube, *panels, *options, "-o", out / "i.tif"),
            *beside,
        )
        beside = "one index", own

    def bare_copy() -> None:
        with (out / "copy.img").open("wb") as file:
            for top in range(0, len(flights.counts), 16):
                file.write(flights.counts[top : top + 16] * np.float32(1e-4))

    copying = seconds(bare_copy, 1)
    (out / "copy.img").unlink()
    for name in ("c.hdr", "c.tif"):
        timed(
            f"`calibrate` to `{name[1:]}`",
            lambda n=name: uavhsi.write_cube(flights.calibrated(), out / n, overwrite=True),
            ("calibrate", cube, *panels, "-o", out / name),
            "scaling and writing with numpy",
            copying,
        )
    for file in out.glob("c.*"):
        file.unlink()
    tiff = flights.cube("tif")
    beside = "decompressing it", once(lambda: _decompress(tiff))
    timed(
        "PLSR map of a compressed GeoTIFF",
        lambda: uavhsi.map_trait(
            model, flights.calibrated(tiff), out / "map.tif", plain=True, overwrite=True
        ),
        ("map", model, tiff, *panels, "--plain", "-o", out / "map.tif"),
        *beside,
    )
    timed(
        "255 windows of it",
        lambda: uavhsi.extract(tiff, flights.samples),
        ("extract", tiff, "--samples", points, "-o", out / "s.csv"),
        *beside,
    )
    row("`info`", seconds(lambda: uavhsi.info(cube)), *warm_command("info", cube), None, None, None)
    row("`uavhsi --help`", None, *warm_command("--help"), None, None, None)
