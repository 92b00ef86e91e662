"""Running the command line on small studies, and reading the pages that it draws."""

import base64
import html
import io
import json
import re
import shutil
import subprocess
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import distance_transform_edt

from bids_myelin.cli.main import main
from bids_myelin.report.pictures import cortex
from bids_myelin.surface.atlas import glasser
from bids_myelin.tsv import write_table

QUICK = ("--repeats", 1, "--folds", 4, "--bootstraps", 50, "--no-learning-curve")
SIDE_VIEWS_SHARE = 0.61  # of the height of a picture of the cortex


def run(*words):
    return main([str(word) for word in (*words, "--nprocs", 1)])


@dataclass
class TableStudy:
    """Forty people, whose first two regions differ by diagnosis and whose third tracks age."""

    root: Path
    people: dict
    regions: dict

    @classmethod
    def simulate(cls, root, n=40, names=None):
        rng = np.random.default_rng(0)
        names = names or [f"region{number}" for number in range(12)]
        is_case, age = np.arange(n) % 2, rng.uniform(20, 60, n).round(1)
        values = rng.normal(np.linspace(1.4, 1.8, len(names)), 0.05, (n, len(names)))
        values[:, :2] += np.outer(is_case - 0.5, [0.1, -0.1])
        values[:, 2] = 1.5 + (age - 40) * 0.004 + rng.normal(0, 0.015, n)
        ids = {"participant_id": [f"sub-{number + 1:02}" for number in range(n)]}
        people = {
            "diagnosis": np.where(is_case, "unwell", "healthy"),
            "age": age,
            "noise": rng.normal(size=n),
            "band": np.array(["young", "middle", "old"])[age.argsort().argsort() * 3 // n],
            "site": np.array(["north", "south"])[np.arange(n) // 2 % 2],
        }
        return cls(root, ids | people, ids | dict(zip(names, values.T, strict=True)))

    def command(self, *options):
        write_table(self.root / "bids/participants.tsv", self.people)
        write_table(self.root / "regions.tsv", self.regions)
        table = ("--features", self.root / "regions.tsv")
        sites = () if "--site" in options else ("--site", "none")
        return (self.root / "bids", self.root / "out", "group", *table, *sites, *options)

    def rescan(self):
        """Give everyone values that no model has seen."""
        rng = np.random.default_rng(9)
        for name in list(self.regions)[1:]:
            self.regions[name] = self.regions[name] + rng.normal(0, 0.02, len(self.regions[name]))

    def run(self, *options, name="main"):
        assert run(*self.command("--name", name, *options)) == 0
        return self.root / "out/group" / name


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def text_of(page, section=None):
    """Give the words of a page, or of the section with this id."""
    source = page.read_text(encoding="utf-8")
    assert "could not be drawn" not in source
    if section:
        source = re.search(rf'<section id="{section}".*?</section>', source, re.S)[0]
    source = re.sub(r'<span class="brief">(.*?)</span>', r"\1", source)
    source = re.sub(r"<(script|style).*?</\1>|</?code>", "", source, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", source)).split())


def statuses(page):
    """Give each of the ten rules' status, by its number."""
    return dict(enumerate(re.findall(r'class="status \w+">([^<]+)', page.read_text()), start=1))


def figures_of(folder):
    return {path.stem for path in folder.glob("figures/*.svg") if not path.stem.startswith("qa_")}


def labels_of(svg):
    return [each.text for each in ElementTree.parse(svg).iterfind(".//{*}text")]


def pictures_in(path):
    """Decode every embedded photograph, as arrays of red, green and blue."""
    source = re.sub(r"<script.*?</script>", "", path.read_text(), flags=re.S)
    found = re.findall(r"data:image/(?:png|jpeg);base64,([\w+/=\s]+)", source)
    images = (Image.open(io.BytesIO(base64.b64decode(each))) for each in found)
    return [np.asarray(image.convert("RGB")).astype(int) for image in images]


def blue_per_view(picture, depth=85):
    """Count the deep blue pixels in each of the four views from the side."""
    upper = picture[: round(len(picture) * SIDE_VIEWS_SHARE)]
    is_blue = upper[..., 2] - upper[..., 0] > depth
    return [int(view.sum()) for view in np.array_split(is_blue, 4, axis=1)]


def place_of(parcel):
    """Give a point deep inside a parcel, as shares of the width and height of the cortex."""
    labels = cortex.views(cortex.SCREEN_PIXELS).spread(glasser().labels, -1)
    depth = distance_transform_edt(labels == glasser().names.index(parcel))
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    return (column + 0.5) / depth.shape[1], (row + 0.5) / depth.shape[0]


def sheets_of(pdf):
    """Give the text of each sheet of a PDF, in the order of drawing and without its number."""
    if not shutil.which("pdftotext"):
        pytest.skip("Poppler is not installed")
    text = subprocess.check_output(["pdftotext", "-raw", pdf, "-"], encoding="utf-8")
    return [re.sub(r"(?m)^\d+ of \d+$", "", sheet) for sheet in text.split("\f")[:-1]]


def squeezed(text):
    """Leave out what depends on where lines break, and on a font's joined letters."""
    return "".join(unicodedata.normalize("NFKC", text).split())
