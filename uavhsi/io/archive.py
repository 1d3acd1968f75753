"""A zip of one JSON document and plain arrays. Nothing in it can run."""

import io
import json
import math
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from uavhsi.arrays import Array, PathLike
from uavhsi.errors import InputError
from uavhsi.io.outputs import staged
from uavhsi.io.text import existing_file

MAX_BYTES = 1024 * 2**20
MAX_DOCUMENT_BYTES = 32 * 2**20

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, LookupError, TypeError)


def write_archive(path: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    """Write `content`, which may hold numpy arrays anywhere. Equal content gives equal bytes."""
    with staged(path) as draft, zipfile.ZipFile(draft, "w") as archive:

        def add(name: str, data: bytes) -> None:
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)

        def store(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            name = f"arrays/{len(archive.filelist)}.npy"
            buffer = io.BytesIO()
            np.save(buffer, np.ascontiguousarray(value), allow_pickle=False)
            add(name, buffer.getvalue())
            return {"array": name}

        document = {"format": f"uavhsi-{kind}", "version": version, **content}
        add(f"{kind}.json", json.dumps(document, default=store, indent=1, allow_nan=False).encode())


def read_archive(
    path: PathLike, kind: str, version: int, fault: type[InputError]
) -> dict[str, Any]:
    """The content, with its arrays in place. `version` is the latest that the caller reads."""
    path = existing_file(path, MAX_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.filelist)
            document_bytes = archive.getinfo(f"{kind}.json").file_size
            if unpacked > MAX_BYTES or document_bytes > MAX_DOCUMENT_BYTES:
                raise ValueError(f"it unpacks to more than the limit for a {kind}")
            unread = set(archive.namelist())

            def load(entry: dict[str, Any]) -> Any:
                if list(entry) != ["array"]:
                    return entry
                unread.remove(entry["array"])  # once each, or the limit would not bound memory
                return _array(archive.read(entry["array"]))

            document = json.loads(archive.read(f"{kind}.json"), object_hook=load)
            found = document.pop("version")
            if document.pop("format") != f"uavhsi-{kind}" or found < 1:
                raise ValueError("its format is not stated")
    except (*_DAMAGE, ValueError, AttributeError) as error:
        raise fault(
            f"{path} is not a uavhsi {kind} file, or is damaged ({error}). Copy or make it again."
        ) from error
    if found > version:
        raise fault(f"{path} has format version {found}, from a later uavhsi. Upgrade to read it.")
    return document


def _array(data: bytes) -> Array:
    """The numbers of a .npy file. np.load would allocate whatever size the header claims."""
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biuf" or fortran or math.prod(shape) * dtype.itemsize > len(data):
        raise ValueError("an array is not plain numbers of its stated size")
    stored = np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape)
    return stored.astype(dtype.newbyteorder("="))
