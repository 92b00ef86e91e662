"""What the pages say of the program is so."""

import re

import pytest

from bids_myelin.cli.descriptor import describe
from bids_myelin.cli.parser import build_parser
from tests.docs.pages import DOCS, ROOT, blocks, read

PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
# Options of other programs that pages name by themselves: MSM, Docker, SLURM and the benchmarks.
FOREIGN_OPTIONS = {"--regoption", "--build-arg", "--array", "--first", "--studies", "--copies"}


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(read("python-api.md"), "python")), names)
    assert names["result"].summary["scores"]["auc"] > 0.7
    assert names["results"].summary["scores"]["auc"] > 0.7
    assert (tmp_path / "my-report/report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_options_that_a_page_names_exist(page):
    text = page.read_text(encoding="utf-8")
    commands = re.findall(r"^bids-myelin .*", text.replace("\\\n", ""), re.MULTILINE)
    named = re.findall(r"`(--[\w-]+)", text) + re.findall(r" (--[\w-]+)", " ".join(commands))
    known = build_parser()._option_string_actions.keys() | FOREIGN_OPTIONS
    assert {option.replace("_", "-") for option in named} <= known


def test_every_exit_code_is_explained():
    listed = re.findall(r"^\| (\d+) \|", read("exit-codes.md"), re.MULTILINE)
    codes = [entry["code"] for entry in describe(build_parser())["error-codes"]]
    assert list(map(int, listed)) == sorted({0, *codes})


def test_the_readme_links_only_to_files_that_exist():
    links = re.findall(r"\]\((?!https:)([^)#]+)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert "docs/tutorial.md" in links
    assert [link for link in links if not (ROOT / link).exists()] == []


def test_the_map_of_the_code_has_every_package_and_names_only_files_that_exist():
    page = read("contributing.md")
    packages = {path.parent.name for path in ROOT.glob("bids_myelin/*/__init__.py")}
    assert set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)) == packages
    for path in re.findall(r"`([\w.]+/[\w./]*)`", page):
        assert (ROOT / path).exists() or (ROOT / "bids_myelin" / path).exists(), path
