"""A set of local files as passages of a size to quote, each with the fields that any of the files gives it."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from posixpath import dirname, join, normpath

from agent_runtime.definition.problems import Report, Unusable

from .formats import READERS, Passage, suffix

PASSAGE_CHARACTERS = 1200
_DESCRIBING = re.compile(rb'"content"\s*:\s*\{[^{}]*"uri"')


def read_passages(contents: Mapping[str, bytes], report: Report) -> Iterator[Passage]:
    """`contents` is by path. A file that cannot be read is reported and left out."""
    by_file: dict[str, list[Passage]] = {}
    for path, content in contents.items():
        with (about := report.about(path)).catching():
            read = list(READERS[suffix(path)](path, content)) if content.strip() else []
            by_file[path] = [passage for passage in read if passage.text or passage.describes]
            if not by_file[path]:
                about.warn("The file holds no text to search. A scan needs OCR, and a table needs a header row.")
            elif empty := [passage.uri for passage in read if not (passage.text or passage.describes)]:
                about.warn(f"{len(empty)} of its parts hold no text to search, first {empty[0]}. A scan needs OCR.")
        # Without their fields, those documents would pass a filter that is meant to hide them.
        if path not in by_file and _DESCRIBING.search(content):
            raise Unusable(
                f"{path} gives other documents their fields, and cannot be read. {report.problems[-1].message}"
            )
    described = set()
    for path, passages in by_file.items():
        for row in (passage for passage in passages if passage.describes):
            if (file := _described_file(row.describes, path, by_file)) is None:
                report.about(path).error(f"{row.describes} is not among the documents. Copy that file beside this one.")
                continue
            described.add(file)
            for part in by_file[file]:
                metadata = part.metadata | row.metadata
                yield from _split(replace(part, title=row.title or part.title, uri=row.uri, metadata=metadata))
    for path, passages in by_file.items():
        if path not in described:
            yield from (part for passage in passages if not passage.describes for part in _split(passage))


def _described_file(uri: str, beside: str, files: Mapping[str, object]) -> str | None:
    """`gs://bucket/a/b.pdf` is a/b.pdf or b.pdf, beside the metadata or at the top."""
    parts = uri.split("/")
    tails = ("/".join(parts[start:]) for start in range(len(parts)))
    paths = (normpath(join(folder, tail)) for tail in tails for folder in (dirname(beside), ""))
    return next((path for path in paths if path in files), None)


def _split(passage: Passage) -> Iterator[Passage]:
    """Long text is cut between paragraphs where it can be."""
    if len(passage.text) <= PASSAGE_CHARACTERS:
        yield passage
        return
    held = ""
    for paragraph in re.split(r"\n\s*\n", passage.text):
        for piece in textwrap.wrap(paragraph, PASSAGE_CHARACTERS, replace_whitespace=False, break_on_hyphens=False):
            if held and len(held) + len(piece) > PASSAGE_CHARACTERS:
                yield replace(passage, text=held)
                held = ""
            held = f"{held}\n\n{piece}" if held else piece
    yield replace(passage, text=held)
