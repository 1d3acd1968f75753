"""What a command has read and written, so that none of its outputs replaces either.

Readers record each file as they open it. No command has to list its inputs, so none can forget one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from uavhsi.arrays import PathLike


@dataclass(frozen=True)
class Files:
    """Resolved paths."""

    read: set[Path] = field(default_factory=set)
    written: set[Path] = field(default_factory=set)


_CURRENT: ContextVar[Files | None] = ContextVar("files", default=None)


@contextmanager
def recorded(afresh: bool = False) -> Iterator[Files]:
    """Record the files of the work within it: in the enclosing record, unless `afresh`."""
    files = Files() if afresh else current_files()
    token = _CURRENT.set(files)
    try:
        yield files
    finally:
        _CURRENT.reset(token)


def current_files() -> Files:
    """The record in use. Outside `recorded`, it is an empty one that nobody keeps."""
    return _CURRENT.get() or Files()


def record_read(*paths: PathLike) -> None:
    """Mark files or folders as inputs. What the command has itself written is no input."""
    files = current_files()
    files.read.update({Path(path).resolve() for path in paths} - files.written)


def record_written(path: Path) -> None:
    current_files().written.add(path.resolve())
