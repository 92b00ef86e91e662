"""Bytes and pictures as text that a page can hold."""

import base64
import io
import zlib
from urllib.parse import quote

from PIL import Image

# What an address or an attribute would misread or drop. The % must come first.
_UNSAFE = "%#?&<>\"'\t\r\n"


def encoded(content: bytes) -> str:
    """Give bytes as Base64 text."""
    return base64.b64encode(content).decode("ascii")


def packed(content: bytes) -> str:
    """Compress bytes, for `unpack` of ``scripts/dom.js``."""
    return encoded(zlib.compress(content))


def svg_uri(svg: str) -> str:
    """Embed a drawing as it is, since Base64 would swell the pictures inside it a second time."""
    for letter in _UNSAFE:
        svg = svg.replace(letter, quote(letter))
    return f"data:image/svg+xml,{svg}"


def png_uri(image: Image.Image) -> str:
    """Embed a picture without loss."""
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=3)
    return f"data:image/png;base64,{encoded(file.getvalue())}"


def jpeg_uri(image: Image.Image) -> str:
    """Embed a picture. JPEG is ten times as quick to write as PNG."""
    file = io.BytesIO()
    image.save(file, "JPEG", quality=88, subsampling=0)
    return f"data:image/jpeg;base64,{encoded(file.getvalue())}"
