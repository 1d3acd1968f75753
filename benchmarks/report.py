"""Saving a study's figures, beside plain matplotlib, and writing its report."""

import shutil
from unittest.mock import patch

from matplotlib.figure import Figure

import uavhsi
from benchmarks.flights import Flights
from benchmarks.harness import once, seconds, table
from uavhsi.report import page, style
from uavhsi.report.results import results_of


def report(flights: Flights) -> None:
    folder = flights.out / "report"
    shutil.rmtree(folder, ignore_errors=True)
    with patch.object(page, "write_page", wraps=page.write_page) as write_page:
        path = uavhsi.run_demo(folder)
    contents = write_page.call_args.args[1]
    spectra = uavhsi.read_spectra(path.with_name("spectra.csv"))
    found = [
        uavhsi.compare(spectra, "SPAD", ["plsr", "ridge"]),
        uavhsi.explain(uavhsi.train(spectra, "SPAD", "plsr"), spectra),
    ]

    def figures() -> list[Figure]:
        made = (item for result in found for item in results_of(result).values())
        return [item for item in made if isinstance(item, Figure)]

    def ours() -> None:
        for figure in figures():
            style.write_pictures(figure, [folder / "figure.png", folder / "figure.pdf"])

    def plain() -> None:
        with patch.dict(style._SETTINGS, {"font.family": "DejaVu Sans"}):
            for figure in figures():
                for name in ("figure.png", "figure.pdf"):
                    figure.savefig(folder / name, dpi=style.DPI)

    row = table("Figures and the report of the demo", "Task", "Seconds", "Peer", "Its seconds")
    name = f"Draw {len(figures())} figures, and save each as PNG and PDF"
    row(name, seconds(ours), "matplotlib's `savefig`", seconds(plain))
    taken = once(lambda: page.write_page(folder / "again.html", contents))
    row(f"Write the report ({path.stat().st_size / 1e6:.1f} MB)", taken, None, None)
