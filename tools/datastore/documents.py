"""Local files as passages: the pieces that are searched and quoted."""

import io
import json
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from posixpath import basename, dirname, join, normpath, splitext
from typing import TYPE_CHECKING

from agent_runtime.definition.documents import parse_yaml
from agent_runtime.definition.problems import Report, Unusable
from agent_runtime.ports import JsonObject

from . import records
from .metadata import field_name, flatten

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

PASSAGE_CHARACTERS = 1200
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_HEADINGS = "h1, h2, h3, h4, h5, h6, summary, dt"
_BLOCKS = "p, div, li, tr, br, dd, pre, blockquote, section, article, table, ul, ol, footer, header"
# Private-use characters that mark, in a page's text, where a heading starts and ends and where a line does.
_HEADING, _BODY, _BREAK = "\ue000\ue001\ue002"


@dataclass(frozen=True, slots=True)
class Passage:
    title: str
    uri: str
    text: str
    metadata: JsonObject = field(default_factory=dict)
    # Searched too, but not quoted: the headings above it, or a row's other cells.
    context: str = ""
    # The file that a row of metadata describes.
    describes: str = ""


def read_passages(contents: Mapping[str, bytes], report: Report) -> Iterator[Passage]:
    """`contents` is by path. A file that cannot be read is reported and left out."""
    by_file: dict[str, list[Passage]] = {}
    for path, content in contents.items():
        with (about := report.about(path)).catching():
            by_file[path] = list(READERS[suffix(path)](path, content)) if content.strip() else []
            if not by_file[path]:
                about.warn("The file holds no text to search. A scan needs OCR, and a table needs a header row.")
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


def suffix(path: str) -> str:
    return splitext(path)[1].lower()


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


def _decode(content: bytes) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeError:
        raise Unusable("The file is not UTF-8. Save it as UTF-8 (in Excel, as CSV UTF-8).") from None


def _first(fields: JsonObject, *names: str) -> str:
    folded = {field_name(name): value for name, value in fields.items()}
    return next((str(folded[name]) for name in names if isinstance(folded.get(name), str | int | float)), "")


def _link(fields: JsonObject) -> str:
    return _first(fields, "uri", "url", "link")


def _sections(path: str, metadata: JsonObject, sections: Iterable[tuple[int, str, str]]) -> Iterator[Passage]:
    """Each section is its heading's level, its heading and its text."""
    title, uri = _first(metadata, "title") or splitext(basename(path))[0], _link(metadata) or path
    above = {0: title}
    for level, heading, text in sections:
        if heading:
            above = {depth: name for depth, name in above.items() if depth < level} | {level: heading}
        if text.strip():
            *outer, own = above.values()
            yield Passage(own, uri, text.strip(), metadata, " ".join(outer))


def _plain(path: str, content: bytes) -> Iterator[Passage]:
    return _sections(path, {}, [(0, "", _decode(content))])


@cache
def _markdown_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt().disable("inline")


def _markdown(path: str, content: bytes) -> Iterator[Passage]:
    text, metadata = _decode(content), {}
    if (front := _FRONT_MATTER.match(text)) and isinstance(fields := parse_yaml(front[1].encode()), dict):
        text, metadata = text[front.end() :], {str(name): value for name, value in fields.items()}
    lines, tokens = text.split("\n"), _markdown_parser().parse(text)
    sections, level, heading, start = [], 0, "", 0
    for position, token in enumerate(tokens):
        if token.type == "heading_open" and token.map:
            sections.append((level, heading, "\n".join(lines[start : token.map[0]])))
            level, heading, start = int(token.tag[1]), tokens[position + 1].content, token.map[1]
    return _sections(path, metadata, [*sections, (level, heading, "\n".join(lines[start:]))])


def _html(path: str, content: bytes) -> Iterator[Passage]:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(content, encoding=True)
    metadata = {tag.attributes["name"] or "": tag.attributes["content"] for tag in page.css("meta[name][content]")}
    if title := page.css_first("title"):
        metadata["title"] = title.text(strip=True)
    if canonical := page.css_first("link[rel=canonical][href]"):
        metadata["uri"] = canonical.attributes["href"]
    page.strip_tags(["head", "script", "style", "noscript", "template", "nav", "svg"])
    for selector, before, after in ((_BLOCKS, _BREAK, _BREAK), ("td, th", " ", " ")):
        for node in page.css(selector):
            node.insert_before(before)
            node.insert_after(after)
    for node in page.css(_HEADINGS):
        node.insert_before(_HEADING)
        node.insert_after(_BODY)
    text = " ".join((page.body.text() if page.body else "").split())
    sections = []
    for section in text.split(_HEADING):
        heading, _, body = section.rpartition(_BODY)
        lines = filter(None, map(str.strip, body.split(_BREAK)))
        sections.append((1, re.sub(f"[{_BREAK}{_BODY}]", " ", heading).strip(), "\n\n".join(lines)))
    return _sections(path, metadata, sections)


def _pdf(path: str, content: bytes) -> Iterator[Passage]:
    from pypdf import PdfReader

    try:
        pdf = PdfReader(io.BytesIO(content))
        title = str((pdf.metadata and pdf.metadata.title) or "")
        pages = [page.extract_text().encode(errors="replace").decode() for page in pdf.pages]
    except Exception as error:  # A damaged file can make pypdf raise nearly anything.
        raise Unusable(f"The PDF cannot be read ({error}). Save it again, without a password.") from None
    for number, text in enumerate(pages, 1):
        yield from _sections(path, {"title": title, "uri": f"{path}#page={number}"}, [(0, "", text)])


def _rows(read: Callable[[str], Iterator[JsonObject]]) -> Callable[[str, bytes], Iterator[Passage]]:
    return lambda path, content: (_row(path, fields) for fields in read(_decode(content)) if fields)


def _row(path: str, fields: JsonObject) -> Passage:
    title = _first(fields, "title", "question", "name")
    if isinstance(content := fields.get("content"), dict) and (file := _link(content)):
        return Passage(title, _link(fields) or file, "", fields, describes=file)
    cells = [(name, value) for name, value in flatten(fields) if field_name(name) not in ("uri", "url", "link")]
    if text := _first(fields, "answer", "text", "content", "body"):
        context = " ".join(str(value) for _, value in cells if value not in (text, title))
    else:
        text, context = "\n".join(f"{name}: {value}" for name, value in cells), ""
    return Passage(title, _link(fields) or path, text, fields, context)


READERS: dict[str, Callable[[str, bytes], Iterator[Passage]]] = {
    ".md": _markdown,
    ".markdown": _markdown,
    ".txt": _plain,
    ".html": _html,
    ".htm": _html,
    ".pdf": _pdf,
    ".csv": _rows(records.table_rows),
    ".tsv": _rows(records.table_rows),
    ".jsonl": _rows(records.json_lines),
    ".ndjson": _rows(records.json_lines),
    ".json": _rows(records.json_list),
}
