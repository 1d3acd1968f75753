"""Cuts the figures' font from the DejaVu Sans that matplotlib carries. Run it in this folder.

A PDF embeds the letters that it uses. Picking them from the whole font, with its tables for other
scripts, takes half the time of saving a figure.
"""

from pathlib import Path

import matplotlib
from fontTools import subset
from fontTools.ttLib import TTFont

LATIN = [*range(0x20, 0x7F), *range(0xA0, 0x180)]
GREEK = range(0x391, 0x3CA)
SIGNS = map(ord, "–—’“”•…‰′⁰⁴⁵⁶⁷⁸⁹⁻₀₁₂₃₄→−≈≤≥")

font = TTFont(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"))
options = subset.Options(legacy_kern=True, glyph_names=True, notdef_outline=True, name_IDs=["*"])
options.drop_tables += ["GDEF", "GPOS", "GSUB", "MATH", "FFTM"]
cutter = subset.Subsetter(options)
cutter.populate(unicodes=[*LATIN, *GREEK, *SIGNS])
cutter.subset(font)
# The licence asks that a changed font has another name.
for record in font["name"].names:
    if record.nameID in (1, 3, 4, 16):
        record.string = "Figure Sans"
    elif record.nameID == 6:
        record.string = "FigureSans"
font.save("FigureSans.ttf")
