"""Pictures of the inflated cortex.

The template never changes, so its eight views are rasterised once into the vertex that each pixel
shows. Any map is then coloured by indexing, in a few milliseconds and without a graphics library.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops

from bids_myelin.report.drawing.colours import Scale
from bids_myelin.surface.mesh import HEMISPHERES, N_DENSE, N_VERTICES
from bids_myelin.surface.template import template_surface

# Two rows of views. Each has its hemisphere, and the x and z of the way towards the viewer.
VIEWS = {
    "Left lateral": ("L", -1, 0),
    "Left medial": ("L", 1, 0),
    "Right medial": ("R", -1, 0),
    "Right lateral": ("R", 1, 0),
}
LOWER_VIEWS = {
    "Left, from above": ("L", 0, 1),
    "Left, from below": ("L", 0, -1),
    "Right, from below": ("R", 0, -1),
    "Right, from above": ("R", 0, 1),
}
SURFACE = "very_inflated"  # on "inflated", the lateral sulcus hides the auditory cortex
BACKGROUND = N_DENSE
# The width of a view. Four of the first fill a journal's page at 300 dots an inch.
PRINT_PIXELS, SCREEN_PIXELS = 540, 270

_NOSES = (-1, 1, -1, 1)  # which way each column faces: -1 left, 1 right
_MARGIN = 0.02
_AMBIENT = 0.5
_LIGHT_STEP = 4  # of 255, which the eye cannot see and which halves a picture's file


class Views(NamedTuple):
    """The views in two rows: each pixel's index into a dense map, and its light (0 to 255)."""

    vertex: np.ndarray
    light: np.ndarray

    def spread(self, dense: np.ndarray, background: object) -> np.ndarray:
        """Give each pixel the value of its vertex."""
        return np.append(dense, np.array(background, dense.dtype)).take(self.vertex)


@cache
def views(width: int) -> Views:
    """Rasterise the template, with `width` pixels to a view."""
    surfaces = {side: template_surface(SURFACE, side) for side in HEMISPHERES}
    # Coordinates and corners lie in three rows from here on, along which NumPy is quickest.
    points = {side: each.coordinates.T.copy() for side, each in surfaces.items()}
    corners = {side: each.triangles.T.astype(np.intp, "C") for side, each in surfaces.items()}
    extent = np.max([np.ptp(each, axis=1) for each in points.values()], axis=0)
    zoom = width * (1 - 2 * _MARGIN) / extent[1]
    normals = {side: _normals(points[side], corners[side]) for side in HEMISPHERES}

    def view(side: str, x: int, z: int, nose: int) -> Views:
        centred = points[side] - (points[side].min(axis=1) + points[side].max(axis=1))[:, None] / 2
        towards, right = np.array([x, 0, z]), np.array([0, nose, 0])
        up = np.cross(towards, right)
        shape = (round(extent @ np.abs(up) * zoom + 2 * _MARGIN * width), width)
        screen = np.array([width / 2 + right @ centred * zoom, shape[0] / 2 - up @ centred * zoom])
        pixel, around, weights = _rasterise(screen, towards @ centred, corners[side], width)
        facing = np.abs(towards @ normals[side]).astype(np.float32)
        facing = (facing.take(around) * weights).sum(axis=0)
        shade = 255 * (1 - _AMBIENT) * (1 - np.sqrt(facing.clip(0, 1)))
        nearest = np.where(weights[0] >= weights[1], around[0], around[1])
        nearest = np.where(weights[2] > weights[:2].max(axis=0), around[2], nearest)
        vertex, light = np.full(shape, BACKGROUND), np.full(shape, 255, np.uint8)
        vertex.put(pixel, nearest + N_VERTICES * HEMISPHERES.index(side))
        light.put(pixel, 255 - shade.astype(np.uint8) // _LIGHT_STEP * _LIGHT_STEP)
        return Views(vertex, light)

    rows = [
        [view(*seen, nose) for seen, nose in zip(row.values(), _NOSES, strict=True)]
        for row in (VIEWS, LOWER_VIEWS)
    ]
    return Views(*(np.block([[each[part] for each in row] for row in rows]) for part in (0, 1)))


def paint(
    dense: np.ndarray, scale: Scale, width: int, outlined: np.ndarray | None = None
) -> Image.Image:
    """Colour a dense map. Areas that share a positive number in `outlined` get a black border."""
    seen = views(width)
    colours = np.column_stack([scale.palette, np.full(256, 255, np.uint8)]).view(np.uint32).ravel()
    pixels = seen.spread(colours.take(scale.codes(dense)), 0xFFFFFFFF)
    if outlined is not None and outlined.any():
        pixels[_borders(seen.spread(outlined.astype(np.uint16), 0), max(1, width // 250))] = 0
    image = Image.frombytes("RGB", pixels.shape[::-1], pixels.data, "raw", "RGBX")
    return ImageChops.multiply(image, _light(width))


@cache
def _light(width: int) -> Image.Image:
    return Image.fromarray(views(width).light).convert("RGB")


def _borders(areas: np.ndarray, reach: int) -> np.ndarray:
    is_near_edge = np.zeros(areas.shape, bool)
    for step, axis in product((-reach, reach), (0, 1)):
        is_near_edge |= areas != np.roll(areas, step, axis)
    return is_near_edge & (areas > 0)


def _normals(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    a, b, c = (points.take(corner, axis=1) for corner in corners)
    faces = np.cross(b - a, c - a, axis=0)
    sums = np.array([np.bincount(corners.ravel(), np.tile(axis, 3)) for axis in faces])
    return sums / np.linalg.norm(sums, axis=0)


def _rasterise(
    screen: np.ndarray, nearness: np.ndarray, corners: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the pixels of each triangle, with its corners and their weights there, (3, n).

    The farthest triangles come first, so that nearer ones paint over them.
    """
    x, y = screen.astype(np.float32).take(corners, axis=1)
    area = (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])
    nearness = nearness.take(corners).sum(axis=0)
    # The surface is closed, so triangles wound against the nearest one face away.
    front = np.flatnonzero(area * area[nearness.argmax()] > 0)
    front = front[nearness[front].argsort()]
    corners, x, y = (each.take(front, axis=1) for each in (corners, x, y))

    # Try each pixel of the box around each triangle.
    left, top = np.ceil(x.min(axis=0)), np.ceil(y.min(axis=0))
    n_columns = np.floor(x.max(axis=0)) - left + 1
    counts = (n_columns * (np.floor(y.max(axis=0)) - top + 1)).astype(int)
    owner = np.arange(len(counts)).repeat(counts)
    place = (np.arange(len(owner)) - (counts.cumsum() - counts).take(owner)).astype(np.float32)
    down = np.floor(place / n_columns.take(owner))
    row, column = top.take(owner) + down, left.take(owner) + place - down * n_columns.take(owner)

    dx, dy = x.take(owner, axis=1) - column, y.take(owner, axis=1) - row
    weights = np.array([dx[a] * dy[b] - dx[b] * dy[a] for a, b in ((1, 2), (2, 0), (0, 1))])
    weights /= area[front].take(owner)
    inside = np.flatnonzero(weights.min(axis=0) >= 0)
    pixel = row[inside].astype(int) * width + column[inside].astype(int)
    return pixel, corners.take(owner[inside], axis=1), weights.take(inside, axis=1)
