"""Bytes and pictures as text that a page can hold."""

import base64
import io
import re
import zlib
from urllib.parse import quote

from PIL import Image

# `quote` alone would go through the pictures a letter at a time.
_UNSAFE = re.compile(r"[^A-Za-z0-9 /+=:;,()_.~-]+")


def encoded(content: bytes) -> str:
    """Give bytes as Base64 text."""
    return base64.b64encode(content).decode("ascii")


def packed(content: bytes) -> str:
    """Compress bytes, for `unpack` of ``scripts/dom.js``."""
    return encoded(zlib.compress(content))


def svg_uri(svg: str) -> str:
    """Embed a drawing as it is, since Base64 would swell the pictures inside it a second time."""
    return "data:image/svg+xml," + _UNSAFE.sub(lambda found: quote(found[0]), svg)


def jpeg_uri(image: Image.Image) -> str:
    """Embed a picture. JPEG is ten times as quick to write as PNG."""
    file = io.BytesIO()
    image.save(file, "JPEG", quality=88, subsampling=0)
    return f"data:image/jpeg;base64,{encoded(file.getvalue())}"
