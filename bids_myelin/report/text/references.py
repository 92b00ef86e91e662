"""The works that a methods paragraph can cite."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct, toml


class Work(Struct, forbid_unknown_fields=True):
    """An article, or a book from a `publisher`. `pages` may be an article's number."""

    authors: tuple[str, ...]
    year: int
    title: str
    journal: str = ""
    publisher: str = ""
    volume: int | None = None
    number: int | None = None
    pages: str = ""
    doi: str = ""

    @property
    def short(self) -> str:
        surnames = [author.partition(",")[0] for author in self.authors]
        named = f"{surnames[0]} et al." if len(surnames) > 2 else " and ".join(surnames)
        return f"{named} {self.year}"

    @property
    def full(self) -> str:
        issue = f"{self.volume}({self.number})" if self.number else self.volume
        place = (self.journal or self.publisher, issue, self.pages.replace("-", "\N{EN DASH}"))
        where = ", ".join(str(part) for part in place if part)
        doi = f" doi:{self.doi}" if self.doi else ""
        return f"{', '.join(self.authors)} ({self.year}). {self.title}. {where}.{doi}"

    def bibtex(self, key: str) -> str:
        fields = {
            "author": " and ".join(map(_bibtex_name, self.authors)),
            "title": f"{{{_escaped(self.title)}}}",  # so that no style lowers T1w or MRI
            "journal": _escaped(self.journal),
            "publisher": _escaped(self.publisher),
            "year": self.year,
            "volume": self.volume,
            "number": self.number,
            "pages": self.pages.replace("-", "--"),
            "doi": self.doi,
        }
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        return f"@{'article' if self.journal else 'book'}{{{key},\n{lines}}}"


def _bibtex_name(author: str) -> str:
    """Space the initials, of which BibTeX would keep only the first, and keep a group whole."""
    return re.sub(r"\.(?=\w)", ". ", author) if "," in author else f"{{{author}}}"


def _escaped(text: str) -> str:
    return re.sub(r"[&%$#_]", r"\\\g<0>", text)


WORKS = toml.decode(Path(__file__).with_name("works.toml").read_bytes(), type=dict[str, Work])


@dataclass
class Citations:
    """Remembers what a text has cited."""

    keys: set[str] = field(default_factory=set)

    def __call__(self, key: str) -> str:
        """Cite a work, in brackets."""
        self.keys.add(key)
        return f"({WORKS[key].short})"

    def references(self) -> list[str]:
        return [WORKS[key].full for key in sorted(self.keys)]

    def bibtex(self) -> str:
        return "\n\n".join(WORKS[key].bibtex(key) for key in sorted(self.keys))
