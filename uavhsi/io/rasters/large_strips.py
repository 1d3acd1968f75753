"""Compressed TIFFs that are stored as one strip, or a few.

GDAL decompresses a whole strip to give any pixel of it. Such a file is therefore unpacked once,
into a plain copy.
"""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from uavhsi.arrays import Array
from uavhsi.errors import InputError
from uavhsi.io.rasters.flat_files import Layout

#: A strip of more values than this, over all bands, is more than one piece of work.
LARGEST_STRIP = 2**24
_PIECE_BYTES = 2**22


def unpacked_layout(dataset: Any) -> Layout | None:
    """The layout of the plain copy, or None if the file is best read as it is."""
    height, width = dataset.block_shapes[0]
    striped = dataset.driver == "GTiff" and width == dataset.width
    if not (striped and dataset.compression and height * width * dataset.count > LARGEST_STRIP):
        return None
    interleave = "bip" if _is_pixel_interleaved(dataset) else "bsq"
    return Layout((dataset.count, *dataset.shape), np.dtype(dataset.dtypes[0]), interleave)


def _is_pixel_interleaved(dataset: Any) -> bool:
    return bool(dataset.tags(ns="IMAGE_STRUCTURE").get("INTERLEAVE") == "PIXEL")


def unpack_strips(dataset: Any, plain: IO[bytes]) -> None:
    planes = [dataset.indexes] if _is_pixel_interleaved(dataset) else zip(dataset.indexes)
    for bands in planes:
        for (number, _), window in dataset.block_windows(1):
            start = dataset.get_tag_item(f"BLOCK_OFFSET_0_{number}", "TIFF", bands[0])
            whole_bytes = "NBITS" not in dataset.tags(bands[0], ns="IMAGE_STRUCTURE")
            if start and whole_bytes and dataset.compression.value == "DEFLATE":
                pieces = _inflated(dataset, int(start), window.height, len(bands))
            else:  # GDAL holds the whole strip meanwhile
                pieces = iter(np.moveaxis(dataset.read(list(bands), window=window), 0, -1))
            for piece in pieces:
                plain.write(np.ascontiguousarray(piece).data)


def _inflated(dataset: Any, start: int, rows: int, bands: int) -> Iterator[Array]:
    """A deflated strip, a few rows at a time."""
    dtype = np.dtype(dataset.dtypes[0])
    predictor = int(dataset.tags(ns="IMAGE_STRUCTURE").get("PREDICTOR", 1))
    row_bytes = dataset.width * bands * dtype.itemsize
    step = max(1, _PIECE_BYTES // row_bytes)
    stream = zlib.decompressobj()
    with Path(dataset.name).open("rb") as file:
        order = "<" if file.read(2) == b"II" else ">"
        file.seek(start)
        for top in range(0, rows, step):
            content = _next_bytes(stream, file, min(step, rows - top) * row_bytes)
            stored = np.frombuffer(content, np.uint8).reshape(-1, row_bytes)
            yield _restored(stored, predictor, dtype.newbyteorder(order), bands)


def _next_bytes(stream: Any, file: IO[bytes], size: int) -> bytes:
    parts = []
    try:
        while size:
            packed = stream.unconsumed_tail or file.read(_PIECE_BYTES // 4)
            part = stream.decompress(packed, size)
            if not part and (stream.eof or not packed):
                raise zlib.error("it ends too soon")
            parts.append(part)
            size -= len(part)
    except zlib.error as error:
        raise InputError(
            f"{file.name} is damaged or truncated ({error}). Copy or export it again."
        ) from error
    return b"".join(parts)


def _restored(stored: Array, predictor: int, dtype: np.dtype, bands: int) -> Array:
    """Rows of bytes as native values, with the differences of TIFF's predictors summed again."""
    rows = len(stored)
    native = dtype.newbyteorder("=")
    if predictor == 3:  # a row holds all its highest bytes, then all its next ones, and so on
        summed = np.cumsum(stored.reshape(rows, -1, bands), axis=1, dtype=np.uint8)
        by_value = summed.reshape(rows, dtype.itemsize, -1).transpose(0, 2, 1)
        return np.ascontiguousarray(by_value).view(dtype.newbyteorder(">")).astype(native)
    values = stored.view(dtype).astype(native, copy=False)
    if predictor == 2:
        bits = values.view(f"u{dtype.itemsize}").reshape(rows, -1, bands)
        return np.cumsum(bits, axis=1, dtype=bits.dtype)
    return values
