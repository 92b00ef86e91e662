import re

import pytest

from bids_myelin.report.text.references import WORKS, Work


@pytest.mark.parametrize("key", WORKS)
def test_every_work_is_complete(key):
    work = WORKS[key]
    assert "others" not in work.authors
    assert key == re.sub(r"\W", "", work.authors[0].partition(",")[0]).lower() + str(work.year)
    assert work.publisher or (work.journal and work.volume and work.pages and work.doi)


def test_an_article_in_words_and_in_bibtex():
    authors = ("Van Essen, D.C.", "Zuo, X.-N.", "The Consortium")
    work = Work(authors, 2001, "50% of T1w", "Brain & Mind", "", 3, 2, "10-19", "10.1/a_b")
    assert work.short == "Van Essen et al. 2001"
    assert work.full == (
        "Van Essen, D.C., Zuo, X.-N., The Consortium (2001). 50% of T1w. Brain & Mind, 3(2), "
        "10\N{EN DASH}19. doi:10.1/a_b"
    )
    assert work.bibtex("key").splitlines() == [
        "@article{key,",
        "  author = {Van Essen, D. C. and Zuo, X.-N. and {The Consortium}},",
        r"  title = {{50\% of T1w}},",
        r"  journal = {Brain \& Mind},",
        "  year = {2001},",
        "  volume = {3},",
        "  number = {2},",
        "  pages = {10--19},",
        "  doi = {10.1/a_b},",
        "}",
    ]


def test_a_book_has_a_publisher_and_no_journal():
    entry = WORKS["westfall1993"].bibtex("key")
    assert entry.startswith("@book{key,")
    assert "publisher = {Wiley}" in entry
    assert "journal" not in entry
