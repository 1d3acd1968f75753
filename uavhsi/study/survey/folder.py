"""The files of a folder, and the account of what each was taken for."""

import glob
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from string import digits
from typing import NamedTuple

from uavhsi.errors import InputError
from uavhsi.report import layout

#: Site, year, date, camera, product and strip make six levels of folders.
MAX_DEPTH = 6
MAX_FILES = 20_000


class Question(NamedTuple):
    """It stands in the place of a value that only the user can give."""

    text: str


@dataclass
class Folder:
    root: Path
    #: What each file, or each sheet of a workbook, was taken for.
    roles: dict[Path, str] = field(default_factory=dict)
    #: Why a file has no role, if it finds none.
    doubts: dict[Path, str] = field(default_factory=dict)

    def take(self, path: Path, role: str) -> None:
        known = self.roles.get(path)
        if known is None:
            self.roles[path] = role
        elif role not in known:
            self.roles[path] = f"{known}, and {role}"

    def pass_over(self, path: Path, reason: str) -> None:
        self.doubts[path] = reason

    def name(self, path: Path) -> str:
        """As the study file has it."""
        return path.relative_to(self.root).as_posix()

    def files(self) -> list[Path]:
        """All but hidden files and the results of a study. A Zarr store counts as one file."""
        found: list[Path] = []
        for place, folders, names in os.walk(self.root):
            parent = Path(place)
            names += [name for name in folders if name.lower().endswith(".zarr")]
            found += [parent / name for name in names if not _is_hidden(name)]
            if len(found) > MAX_FILES:
                raise InputError(
                    f"{self.root} holds more than {MAX_FILES:,} files. Name the trial's own folder."
                )
            is_deepest = len(parent.relative_to(self.root).parts) == MAX_DEPTH
            searched = [name for name in folders if name not in names and _is_input(parent / name)]
            folders[:] = [] if is_deepest else searched
        return sorted(found, key=natural_order)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX"))


def _is_input(folder: Path) -> bool:
    holds_results = (folder / layout.MANIFEST).exists() and any(
        (folder / result).exists() for result in (layout.SPECTRA, layout.flight("any").parent)
    )
    return not (_is_hidden(folder.name) or holds_results)


def briefly(paths: list[Path]) -> list[Path]:
    """The files, with a pattern for those of a folder if one matches them and no others."""
    brief = []
    for parent in dict.fromkeys(path.parent for path in paths):
        own = [path for path in paths if path.parent == parent]
        names = [path.name for path in own]
        start = os.path.commonprefix(names)
        end = os.path.commonprefix([name[len(start) :][::-1] for name in names])[::-1]
        pattern = f"{start.rstrip(digits)}*{end.lstrip(digits)}"
        fits = not glob.has_magic(start + end) and set(parent.glob(pattern)) == set(own)
        brief += [parent / pattern] if fits and len(own) > 1 else own
    return brief


def words(text: object) -> list[str]:
    """The runs of letters and of digits, in lower case."""
    return re.findall(r"[^\W\d_]+|\d+", str(text).casefold())


def letters(text: object) -> list[str]:
    """The words but for the numbers: ``strip_1`` and ``strip_2`` have the same."""
    return [word for word in words(text) if not word.isdigit()]


def natural_order(path: Path) -> list[str]:
    """A key that sorts ``strip2`` before ``strip10``."""
    return [word.zfill(20) if word.isdigit() else word for word in words(path)]
