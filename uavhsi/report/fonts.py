"""Fonts for the letters that users' own names bring into a figure, in any script."""

from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from uavhsi.findings import notice

#: A small cut of DejaVu Sans, which is quick to embed in a PDF.
FAMILY = "Figure Sans"
_FILE = Path(__file__).with_name("assets") / "font/FigureSans.ttf"
font_manager.fontManager.addfont(_FILE)

#: Of the fonts that hold a letter, those whose files have such names suit ours best.
_PREFERRED = ("dejavusans.", "msyh.", "pingfang", "notosanscjk-regular", "notosans", "wqy", "sans")


def add_fallback_fonts(figure: Figure) -> None:
    """Give each text that has letters beyond our font the installed fonts that hold them."""
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if axis.have_units():
                axis.get_majorticklabels()  # names of categories become text only when asked for
    for text in figure.findobj(Text):
        lacking = set(text.get_text()) - _letters(str(_FILE)) - {"\n"}
        if lacking:
            text.set_fontfamily([FAMILY, *_families_for(frozenset(lacking))])


@cache
def _families_for(letters: frozenset[str]) -> tuple[str, ...]:
    lacking = set(letters)
    families = []
    for file in _installed():
        if not lacking:
            break
        if lacking & _letters(file):
            lacking -= _letters(file)
            families.append(_family_of(file))
    if lacking:
        notice(
            "font_missing",
            f"No installed font has the letters {''.join(sorted(lacking))[:20]!r}, so figures show "
            "boxes for them. Install a font for that script, such as Noto Sans.",
        )
    return tuple(families)


@cache
def _installed() -> list[str]:
    """Matplotlib's own list misses every font that was installed after its first use."""

    def rank(file: str) -> tuple[int, int, str]:
        name = Path(file).name.lower()
        liked = (place for place, word in enumerate(_PREFERRED) if word in name)
        return next(liked, len(_PREFERRED)), len(name), name

    dejavu = font_manager.findfont("DejaVu Sans")
    return [str(dejavu), *sorted(font_manager.findSystemFonts(), key=rank)]


@cache
def _letters(file: str) -> frozenset[str]:
    try:
        font = FT2Font(file)
    except (OSError, RuntimeError):  # not a font that FreeType reads
        return frozenset()
    return frozenset(map(chr, font.get_charmap())) if font.scalable else frozenset()


@cache
def _family_of(file: str) -> str:
    font_manager.fontManager.addfont(file)
    return FT2Font(file).family_name
