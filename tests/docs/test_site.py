"""The site's generated parts, and its build."""

import re
import subprocess
import sys

import pytest

from bids_myelin import predict
from bids_myelin.cli.parser import build_parser
from docs.tools.generated import fill
from tests.docs.pages import DOCS, read


def build(pages, site):
    command = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", "--conf-dir", DOCS]
    return subprocess.run([*command, pages, site], capture_output=True, text=True)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Build the API reference, from an index with two broken links."""
    pages, site = tmp_path_factory.mktemp("pages"), tmp_path_factory.mktemp("site")
    (pages / "index.md").write_text(
        "# Home\n\n[a](gone.md) [b](api.md#gone)\n\n## Reference\n\n| Page |\n|---|\n"
        "| [API](api.md) |\n\n<!-- generated: navigation -->\n"
    )
    (pages / "api.md").write_text("# API\n\n<!-- generated: api -->\n")
    return build(pages, site), site


def test_every_option_is_documented_with_its_choices():
    rows = [line for line in fill(read("options.md")).splitlines() if line.startswith("| `")]
    assert len(rows) == len(build_parser()._actions)
    for action in build_parser()._actions:
        assert action.help
        name = action.option_strings[0] if action.option_strings else action.dest.upper()
        [row] = [row for row in rows if re.match(rf"\| `{name}[ `]", row)]
        assert all(f"`{choice}`" in row for choice in action.choices or ())
        assert len(re.findall(r"(?<!\\)\|", row)) == 3


def test_a_broken_link_to_a_page_or_a_heading_fails_the_build(built):
    done, _ = built
    assert done.returncode == 1
    assert [("gone" in line) for line in done.stderr.splitlines()] == [True, True]


def test_the_api_reference_has_every_public_name(built):
    page = (built[1] / "api.html").read_text(encoding="utf-8")
    for name in [*predict.__all__, "MyelinClassifier.fit", "Variable.numeric"]:
        assert f'id="bids_myelin.predict.{name}"' in page
    for name in ("load_study", "LoadedStudy.analyze", "Results.write_report", "Results.figures"):
        assert f'id="bids_myelin.api.{name}"' in page
    assert "weights_, pattern_" in page


def test_the_site_loads_nothing_from_the_network(built):
    remote = r"""(<(script|link|img)[^>]*(src|href)=|url\(|@import )["']?(https?:)?//"""
    files = [*built[1].glob("*.html"), *built[1].rglob("*.css")]
    assert len(files) > 3
    assert [file.name for file in files if re.search(remote, file.read_text("utf-8"))] == []
