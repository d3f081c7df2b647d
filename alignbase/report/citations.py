"""Citations, which sentences mark as [@key] or [@key; @key], and their references in `references.toml`."""

import re
import textwrap
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from alignbase.queries.formats import latex_text, markdown_text
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import series

_MARK = re.compile(r"\[(@\w+(?:; @\w+)*)\]")
_BIBTEX_FIELDS = ("year", "journal", "booktitle", "volume", "pages")


@cache
def bibliography() -> dict[str, Record]:
    return tomllib.loads(Path(__file__).with_name("references.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class CitedText:
    """A paragraph with its marks, and the works that it cites. Their `year` may end in a or b."""

    marked: str
    works: dict[str, Record]

    def paragraph(
        self, escape: Callable[[str], str] = str, cite: Callable[[list[str]], str] | None = None
    ) -> str:
        parts = _MARK.split(self.marked)
        for at, part in enumerate(parts):
            keys = re.findall(r"\w+", part)
            if at % 2 and set(keys) <= set(self.works):
                parts[at] = cite(keys) if cite else f"({'; '.join(_label(self.works[key]) for key in keys)})"
            else:  # a user's name may look like a mark
                parts[at] = escape(f"[{part}]" if at % 2 else part)
        return "".join(parts)

    def references(self) -> list[str]:
        return [_reference(work) for work in self.works.values()]

    def as_format(self, form: str) -> str:
        if form == "bibtex":
            return "\n".join(_bibtex(key, bibliography()[key]) for key in self.works)
        if form == "latex":
            text = self.paragraph(latex_text, lambda keys: f"\\cite{{{','.join(keys)}}}")
            return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False) + "\n"
        escape = markdown_text if form == "markdown" else str
        listed = [f"{'- ' * (form == 'markdown')}{escape(each)}" for each in self.references()]
        return "\n".join([self.paragraph(escape), *["", "References", ""] * bool(listed), *listed, ""])


def cited(marked: str) -> CitedText:
    keys = {key for mark in _MARK.findall(marked) for key in re.findall(r"\w+", mark)}
    works = [
        work | {"key": key, "label": _label(work)} for key, work in bibliography().items() if key in keys
    ]
    works.sort(key=lambda work: (work["authors"][0].casefold(), work["year"], work["key"]))
    for alike in grouped(works, "label").values():
        for work, letter in zip(alike, "abc" * (len(alike) > 1), strict=False):
            work["year"] = f"{work['year']}{letter}"
    return CitedText(marked, {work["key"]: work for work in works})


def _label(work: Record) -> str:
    surnames = [name.partition(",")[0] for name in work["authors"]]
    return f"{series(surnames) if len(surnames) < 3 else f'{surnames[0]} et al.'}, {work['year']}"


def _reference(work: Record) -> str:
    *first, last = authors = work["authors"]
    names = f"{', '.join(first)}, et al." if last == "others" else series(authors)
    place = [work.get(field) for field in ("journal", "booktitle", "volume", "pages")]
    where = ", ".join(filter(None, place)) or f"arXiv:{work['arxiv']}"
    title = work["title"] + "." * (work["title"][-1] not in ".?")
    return f"{names} ({work['year']}). {title} {where}." + (
        f" https://doi.org/{work['doi']}" if "doi" in work else ""
    )


def _bibtex(key: str, work: Record) -> str:
    fields = {"author": " and ".join(work["authors"]), "title": f"{{{latex_text(work['title'])}}}"}
    fields |= {
        name: latex_text(str(work[name])).replace("–", "--") for name in _BIBTEX_FIELDS if name in work
    }
    fields |= {"doi": work["doi"]} if "doi" in work else {}
    fields |= {"howpublished": f"arXiv:{work['arxiv']}"} if "arxiv" in work else {}
    kind = "article" if "journal" in work else "inproceedings" if "booktitle" in work else "misc"
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
    return f"@{kind}{{{key},\n{lines}}}\n"
