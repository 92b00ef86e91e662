"""Writing a figure as SVG and as PDF in one pass.

Most of the time of ``savefig`` goes on placing ticks and measuring text, which are the same for
both files. So the figure is drawn once, by a renderer that passes each stroke to matplotlib's two.
"""

import io
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backend_bases import FigureCanvasBase, RendererBase
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_pdf import PdfFile, RendererPdf
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D
from PIL import Image

from bids_myelin.report.drawing.embedding import png_uri
from bids_myelin.report.drawing.fonts import cut_font

_POINTS_PER_INCH = 72
_DOTS_PER_INCH = 300  # of the points that are too many to draw as vectors


def svg_and_pdf(figure: Figure, title: str) -> tuple[str, bytes]:
    """Lay a figure out for good, and give the contents of its two files."""
    svg, pdf, usual_dpi, cut = io.StringIO(), io.BytesIO(), figure.dpi, cut_font()
    with matplotlib.rc_context({"font.sans-serif": [cut, *matplotlib.rcParams["font.sans-serif"]]}):
        figure.dpi = _POINTS_PER_INCH
        width, height = figure.get_size_inches()
        both = _BothRenderers(svg, pdf, width, height, title)
        renderer: Any = MixedModeRenderer(figure, width, height, _DOTS_PER_INCH, both)
        _MeasuringCanvas(figure, renderer)
        figure.draw(renderer)
        both.finalize()
    figure.set_layout_engine(None)
    FigureCanvasBase(figure)  # Python's users get the figure, and can save it as any other
    figure.dpi = usual_dpi
    return svg.getvalue().replace(f"'{cut}', ", ""), pdf.getvalue()


class _MeasuringCanvas(FigureCanvasBase):
    """Has the layout measure text with the renderer that will draw it, which remembers sizes."""

    def __init__(self, figure: Figure, renderer: RendererBase) -> None:
        super().__init__(figure)
        self.get_renderer = lambda: renderer


def _to_both(method: str) -> Callable[..., None]:
    def forward(self: "_BothRenderers", *args: Any, **keywords: Any) -> None:
        for renderer in (self.svg, self.pdf):
            getattr(renderer, method)(*args, **keywords)

    return forward


class _BothRenderers(RendererBase):
    """A page of this size in inches, in the PDF's coordinates, whose y runs upwards."""

    def __init__(
        self, svg: io.StringIO, pdf: io.BytesIO, width: float, height: float, title: str
    ) -> None:
        super().__init__()
        self.size = width * _POINTS_PER_INCH, height * _POINTS_PER_INCH
        self.svg: Any = RendererSVG(
            *self.size, svg, image_dpi=_DOTS_PER_INCH, metadata={"Date": None, "Title": title}
        )
        file = PdfFile(pdf, metadata={"CreationDate": None, "Title": title})
        file.newPage(width, height)
        self.pdf: Any = RendererPdf(file, _DOTS_PER_INCH, height, width)

    open_group = _to_both("open_group")
    close_group = _to_both("close_group")
    draw_path = _to_both("draw_path")
    draw_markers = _to_both("draw_markers")
    draw_path_collection = _to_both("draw_path_collection")

    def draw_text(self, gc: Any, x: float, y: float, *args: Any, **keywords: Any) -> None:
        self.svg.draw_text(gc, x, self.size[1] - y, *args, **keywords)
        self.pdf.draw_text(gc, x, y, *args, **keywords)

    def draw_image(self, gc: Any, x: float, y: float, im: Any, transform: Any = None) -> None:
        if transform is None:  # points that were rasterised, on a clear ground
            self.svg.draw_image(gc, x, y, im)
            self.pdf.draw_image(gc, x, y, im)
            return
        # An opaque picture, with its top row first. matplotlib's SVG would show jagged edges.
        (left, top), (right, bottom) = transform.transform([(0, 0), (1, 1)]) + np.array([x, y])
        width, height = right - left, top - bottom
        self.pdf.draw_image(gc, left, bottom, im[::-1], Affine2D().scale(width, height))
        box = {"x": left, "y": self.size[1] - top, "width": width, "height": height}
        self.svg.writer.element(
            "image",
            preserveAspectRatio="none",
            attrib={"xlink:href": png_uri(Image.fromarray(im).convert("RGB"))},
            **{name: f"{points:z.4f}" for name, points in box.items()},
        )

    def new_gc(self) -> Any:
        return self.pdf.new_gc()

    def get_text_width_height_descent(self, *args: Any, **keywords: Any) -> Any:
        return self.pdf.get_text_width_height_descent(*args, **keywords)

    def get_canvas_width_height(self) -> tuple[float, float]:
        return self.size

    def get_image_magnification(self) -> float:
        return _DOTS_PER_INCH / _POINTS_PER_INCH

    def flipy(self) -> bool:
        return False

    def option_scale_image(self) -> bool:
        return True

    def finalize(self) -> None:
        self.svg.finalize()
        self.pdf.finalize()
        self.pdf.file.finalize()
