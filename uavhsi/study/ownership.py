"""A results folder belongs to one study, and to one run of it at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from uavhsi.errors import OutputError
from uavhsi.findings import notice
from uavhsi.io.outputs import check_output
from uavhsi.report import layout
from uavhsi.study.fingerprints import content_fingerprint
from uavhsi.study.manifest import Manifest, read_manifest

DEFAULT_FOLDER = "results"
_LOCK = ".uavhsi.lock"


def results_folder(study: Path, output: str | None) -> Path:
    """The stated folder; or else ``results``, unless a study beside this one has taken that."""
    if output is not None:
        return study.parent / output
    usual = study.with_name(DEFAULT_FOLDER)
    spare = study.with_name(f"{DEFAULT_FOLDER}-{study.stem}")
    if (spare / layout.MANIFEST).exists():
        return spare
    other = _other_owner(usual, study, _read(usual, study))
    if other is None:
        return usual
    notice(
        "results_folder_taken",
        f"{usual.name} holds the results of {other.name}, so these go to {spare.name}.",
    )
    return spare


@contextmanager
def claimed(folder: Path, study: Path, overwrite: bool) -> Iterator[Manifest]:
    """Lock the folder, and give its manifest. The system frees the lock of a run that is killed."""
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise OutputError(
            f"Another run is writing in {folder}. Wait until it has finished, or stop it."
        ) from None
    except OSError as error:
        raise OutputError(f"Cannot write in {folder}: {error.strerror}.") from error
    try:
        yield _own_manifest(folder, study, overwrite)
    finally:
        lock.release()


def _own_manifest(folder: Path, study: Path, overwrite: bool) -> Manifest:
    own = Manifest(_counted_from(folder, study).as_posix(), content_fingerprint(study))
    found = _read(folder, study)
    other = _other_owner(folder, study, found)
    if found is None:
        check_output(folder / layout.MANIFEST, overwrite)
    elif other is None or (overwrite and not other.exists()):
        own.files = found.files
        own.steps = found.steps
    else:
        take_over = "" if other.exists() else " If this is that study, add `overwrite=True`."
        raise OutputError(
            f"{folder} holds the results of {other.name}. Give this study a folder of its own, "
            f'with output = "{DEFAULT_FOLDER}-{study.stem}" as its first line.{take_over}'
        )
    return own


def _read(folder: Path, study: Path) -> Manifest | None:
    return read_manifest(folder, _counted_from(folder, study))


def _other_owner(folder: Path, study: Path, manifest: Manifest | None) -> Path | None:
    """The study file whose results the folder holds, unless that is this one."""
    if manifest is None:
        return None
    owner = (folder.resolve() / manifest.study).resolve()
    if owner.exists():
        return None if owner.samefile(study) else owner
    only_renamed = manifest.study_sha256 == content_fingerprint(study)
    return None if only_renamed else owner


def _counted_from(folder: Path, study: Path) -> Path:
    try:
        return Path(os.path.relpath(study.resolve(), folder.resolve()))
    except ValueError:  # they are on different drives
        return study.resolve()
