"""Reading a large spectra table, against pandas told just how the file is spelt."""

from functools import partial

import numpy as np
import pandas as pd

import uavhsi
from benchmarks.flights import Flights
from benchmarks.harness import seconds, table

ROWS, BANDS = 5_000, 2_151
SPELLINGS = {
    "Plain CSV": ("SPAD", {}),
    "UTF-8 with a unit in the header": ("Biomass (g/m²)", {"encoding": "utf-8-sig"}),
    "Semicolons and decimal commas": ("SPAD", {"sep": ";", "decimal": ","}),
}


def reading(flights: Flights) -> None:
    row = table(f"Reading {ROWS:,} × {BANDS:,} values", "File", "uavhsi, s", "pandas, s", "Ratio")
    random = np.random.default_rng(0)
    bands = pd.DataFrame(
        random.uniform(0, 0.6, (ROWS // 10, BANDS)), columns=350 + np.arange(BANDS)
    )
    path = flights.out / "wide.csv"
    for name, (trait, options) in SPELLINGS.items():
        fields = pd.DataFrame({"id": bands.index, trait: random.uniform(20, 60, len(bands))})
        spelling = {key: value for key, value in options.items() if key != "encoding"}
        text = pd.concat([fields, bands], axis=1).round(5).to_csv(index=False, **spelling)
        header, _, body = text.partition("\n")
        path.write_text(f"{header}\n{body * 10}", options.get("encoding", "ascii"), newline="")
        ours = seconds(partial(uavhsi.read_spectra, path))
        theirs = seconds(partial(pd.read_csv, path, **options))
        row(name, ours, theirs, ours / theirs)
