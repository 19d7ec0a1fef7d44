"""Each format of local file, read as passages: the pieces that are searched and quoted."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from posixpath import basename, splitext
from typing import TYPE_CHECKING

from agent_runtime.definition.documents import parse_yaml
from agent_runtime.definition.problems import Unusable
from agent_runtime.ports import JsonObject

from . import records
from .metadata import field_name, flatten

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
# Google Docs and notebooks write images into their Markdown.
_EMBEDDED_FILE = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6", "summary, dt")
_BLOCKS = (
    "p, div, li, tr, br, hr, dd, pre, blockquote, section, article, main, aside, table, caption, ul, ol, footer, "
    "header, address, figure, figcaption, details, form, fieldset, legend"
)
_CELLS = "td, th, button, label, option"
# Noncharacters that mark, in a page's text, where a heading starts and ends and where a line does.
_HEADING, _BODY, _BREAK = "\ufdd0\ufdd1\ufdd2"
_MAX_QUOTED_VALUES = 1000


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


def suffix(path: str) -> str:
    return splitext(path)[1].lower()


def _decode(content: bytes) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeError:
        raise Unusable("The file is not UTF-8. Save it as UTF-8 (in Excel, as CSV UTF-8).") from None


def _first(fields: JsonObject, *names: str) -> str:
    folded = {field_name(name): value for name, value in fields.items()}
    return next((str(folded[name]) for name in names if isinstance(folded.get(name), str | int | float)), "")


def _text(fields: JsonObject) -> str:
    return _first(fields, "answer", "text", "content", "body")


def _link(fields: JsonObject) -> str:
    return _first(fields, "uri", "url", "link")


def _sections(path: str, metadata: JsonObject, sections: Iterable[tuple[int, str, str]]) -> Iterator[Passage]:
    """Each section is its heading's level, its heading and its text."""
    title, uri = _first(metadata, "title") or splitext(basename(path))[0], _link(metadata) or path
    above, carried = {0: title}, ""
    for (level, heading, text), (next_level, _, _) in pairwise([*sections, (0, "", "")]):
        if heading:
            above = {depth: name for depth, name in above.items() if depth < level} | {level: heading}
        if not text.strip():
            # A heading with nothing under it becomes the first line of the next passage, or the last passage.
            carried += f"{heading}\n\n" if next_level <= level else ""
            if next_level:
                continue
        if text := f"{carried}{text.strip()}".strip():
            *outer, own = above.values()
            yield Passage(own, uri, text, metadata, " ".join(outer))
        carried = ""


def _plain(path: str, content: bytes) -> Iterator[Passage]:
    return _sections(path, {}, [(0, "", _decode(content))])


@cache
def _markdown_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt().disable("inline")


def _markdown(path: str, content: bytes) -> Iterator[Passage]:
    text, metadata = _EMBEDDED_FILE.sub("", _decode(content)), {}
    if (front := _FRONT_MATTER.match(text)) and isinstance(fields := parse_yaml(front[1].encode()), dict):
        text, metadata = text[front.end() :], {str(name): value for name, value in fields.items()}
    lines, tokens = text.split("\n"), _markdown_parser().parse(text)
    sections, level, heading, start = [], 0, "", 0
    for position, token in enumerate(tokens):
        if token.type == "html_block" and token.map and "<!--" in token.content:
            first, end = token.map
            # As many lines as before, since the tokens count them.
            lines[first:end] = [_COMMENT.sub("", "\n".join(lines[first:end])), *[""] * (end - first - 1)]
        elif token.type == "heading_open" and token.map:
            sections.append((level, heading, "\n".join(lines[start : token.map[0]])))
            level, heading, start = int(token.tag[1]), tokens[position + 1].content, token.map[1]
    return _sections(path, metadata, [*sections, (level, heading, "\n".join(lines[start:]))])


def _html(path: str, content: bytes) -> Iterator[Passage]:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(content, encoding=True)
    page.strip_tags(["script", "style", "noscript", "template", "nav", "svg"])
    metadata: JsonObject = {}
    for tag in page.css("meta[name][content]"):
        name, value = tag.attributes["name"] or "", tag.attributes["content"]
        metadata[name] = [metadata[name], value] if name in metadata else value
    if title := page.css_first("title"):
        metadata["title"] = title.text(strip=True)
    if canonical := page.css_first("link[rel=canonical][href]"):
        metadata["uri"] = canonical.attributes["href"]
    for selector, gap in ((_BLOCKS, _BREAK), (_CELLS, " ")):
        for node in page.css(selector):
            node.insert_before(gap)
            node.insert_after(gap)
    for level, selector in enumerate(_HEADINGS, 1):
        for node in page.css(selector):
            node.insert_before(f"{_HEADING}{level}")
            node.insert_after(_BODY)
    text = " ".join((page.body.text() if page.body else "").split())
    sections = []
    for depth, section in re.findall(rf"{_HEADING}(\d)([^{_HEADING}]*)", f"{_HEADING}0{text}"):
        heading, _, body = section.rpartition(_BODY)
        lines = filter(None, map(str.strip, body.split(_BREAK)))
        sections.append((int(depth), re.sub(f"[{_BREAK}{_BODY}]", " ", heading).strip(), "\n\n".join(lines)))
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
        uri = f"{path}#page={number}"
        yield from list(_sections(path, {"title": title, "uri": uri}, [(0, "", text)])) or [Passage(title, uri, "")]


def _rows(read: Callable[[str], Iterator[JsonObject]]) -> Callable[[str, bytes], Iterator[Passage]]:
    return lambda path, content: (_row(path, fields) for fields in read(_decode(content)) if fields)


def _json(path: str, content: bytes) -> Iterator[Passage]:
    """In `{"lang": "en", "faqs": [...]}`, each item is a row that has the outer fields too."""
    if isinstance(parsed := records.json_file(_decode(content)), list):
        outer: JsonObject = {}
        items = parsed
    else:
        outer, items = (parsed, []) if _text(parsed) else records.unwrapped(parsed)
    whole = _row(path, outer)
    if outer:
        yield whole
    for fields in filter(None, items):
        row = _row(path, fields)
        yield replace(row, metadata=outer | fields, context=f"{whole.title} {row.context}")


def _row(path: str, fields: JsonObject) -> Passage:
    title = _first(fields, "title", "question", "name")
    if isinstance(content := fields.get("content"), dict) and (file := _link(content)):
        return Passage(title, _link(fields) or file, "", fields, describes=file)
    if isinstance(content, dict) and "rawBytes" in content:
        raise Unusable("content.rawBytes is not read. Save the document as a file, and name it in content.uri.")
    cells = [(name, value) for name, value in flatten(fields) if field_name(name) not in ("uri", "url", "link")]
    if text := _text(fields):
        context = " ".join(str(value) for _, value in cells if value not in (text, title))
    elif len(cells) > _MAX_QUOTED_VALUES:
        # Each of its many passages would be indexed with all of its fields.
        raise Unusable(f"One object holds over {_MAX_QUOTED_VALUES:,} values. Give a list, with one for each document.")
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
    ".json": _json,
}
