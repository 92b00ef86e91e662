"""The files of a figure that is drawn once, against those of matplotlib's own ``savefig``."""

import io
import shutil
import subprocess

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from bids_myelin.report.drawing.embedding import svg_uri
from bids_myelin.report.drawing.saving import svg_and_pdf


@pytest.fixture(scope="module")
def files():
    """Our SVG and PDF, and then matplotlib's, of a figure with every kind of stroke."""
    figure, rng = Figure((5, 2.5), layout="constrained"), np.random.default_rng(0)
    points, picture = figure.subplots(1, 2)
    points.plot(*rng.uniform(0, 0.5, (2, 300)), "o", alpha=0.5, rasterized=True)
    points.scatter([0.6, 0.9], [0.9, 0.6], c=["red", "green"])
    points.pcolormesh([0.7, 0.8, 0.9], [0, 0.2], [[0, 1]])
    points.set(
        xlabel="50% in #1 & “1” <3", ylabel="Some\nlines"
    )  # no kerned pairs, which ours lack
    ramp = np.indices((200, 250), np.uint8)
    picture.imshow(np.dstack([*ramp, ramp[0]]), interpolation="none")
    ours, svg, pdf = svg_and_pdf(figure, "Title"), io.StringIO(), io.BytesIO()
    figure.savefig(svg, format="svg", dpi=300)
    figure.savefig(pdf, format="pdf", dpi=300)
    return ours, (svg.getvalue(), pdf.getvalue())


def assert_alike(pictures):
    ours, theirs = (np.array(Image.open(io.BytesIO(p)).convert("RGB").reduce(3)) for p in pictures)
    assert (theirs < 200).any(axis=2).mean() > 0.2
    assert np.abs(ours.astype(int) - theirs).max() < 60


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="Poppler is not installed")
def test_the_pdf_looks_like_matplotlibs(files):
    assert_alike(subprocess.check_output(["pdftoppm", "-"], input=pdf) for _, pdf in files)


def test_the_svg_looks_like_matplotlibs(files, tmp_path, open_page):
    path = tmp_path / "both.html"
    images = "".join(f'<img width="750" src="{svg_uri(svg)}"><br>' for svg, _ in files)
    path.write_text(f'<meta charset="utf-8">{images}', encoding="utf-8")
    assert_alike(image.screenshot() for image in open_page(path).locator("img").all())
