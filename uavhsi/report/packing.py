"""Data and pictures as text that a page can carry."""

import base64
import io
import json
import zlib
from typing import Any

import pandas as pd
from PIL import Image


def packed(content: bytes) -> str:
    """For `unpack` in scripts/common.js."""
    return base64.b64encode(zlib.compress(content, 4)).decode()


def packed_json(content: Any) -> str:
    text = json.dumps(content, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return packed(text.encode())


def columns_of(table: pd.DataFrame) -> dict[str, list[Any]]:
    """A list for each column, with None for what is missing."""
    plain = table.astype(object).where(table.notna(), None)
    return {name: column.tolist() for name, column in plain.items()}


def webp_url(picture: Image.Image, quality: int) -> str:
    content = io.BytesIO()
    picture.save(content, "webp", quality=quality, method=2)  # the default takes twice as long
    return f"data:image/webp;base64,{base64.b64encode(content.getvalue()).decode()}"
