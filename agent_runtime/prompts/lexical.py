"""Ranks texts by BM25 over pieces of words, which needs no dictionary for any language."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from tantivy import Document, Index, Occur, Query, SchemaBuilder

# Thai, kana and Han run on without spaces.
UNSPACED = r"\u0e00-\u0e7f\u3040-\u9fff"
_WORD = re.compile(rf"[{UNSPACED}]+|(?:[^\W_{UNSPACED}]|[\u0900-\u0dff])+")
# Accents, and the vowel points of Hebrew and Arabic, which people often leave out.
_OPTIONAL_MARKS = re.compile(r"[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u064b-\u065f]")
_FIELD = "terms"
_MAX_QUERY_TERMS = 96
_MAX_HITS = 128


def terms(text: str) -> list[str]:
    plain = unicodedata.normalize("NFC", _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold()))
    return [piece for word in _WORD.findall(plain) for piece in _pieces(word)]


@lru_cache(maxsize=8192)
def _pieces(word: str) -> tuple[str, ...]:
    """Pieces match across Hebrew's prefixes, German's compounds and everyone's endings."""
    if re.match(f"[{UNSPACED}]", word):
        return (*(word[at : at + 2] for at in range(len(word) - 1)), *filter("\u4e00".__le__, word))
    if word.isdecimal():
        return (word,)
    # Past Cyrillic, scripts write few vowels, so a piece is shorter.
    marked, size = f"<{word}>", 4 if word[0] < "\u0590" else 3
    return tuple(marked[at : at + size] for at in range(max(len(marked) - size + 1, 1)))


class LexicalIndex:
    def __init__(self, texts: Sequence[str]) -> None:
        builder = SchemaBuilder()
        builder.add_text_field(_FIELD, tokenizer_name="whitespace", index_option="freq")
        builder.add_unsigned_field("position", fast=True)
        self._schema = builder.build()
        index = Index(self._schema)
        writer = index.writer(num_threads=1)
        self._texts_with: Counter[str] = Counter()
        for position, text in enumerate(texts):
            found = terms(text)
            self._texts_with.update(set(found))
            document = Document()
            document.add_text(_FIELD, " ".join(found))
            document.add_unsigned("position", position)
            writer.add_document(document)
        writer.commit()
        writer.wait_merging_threads()
        index.reload()
        self._searcher = index.searcher()

    def rank(self, weighted_texts: Sequence[tuple[str, float]]) -> list[int]:
        """The positions of the texts that match best, best first."""
        weights: dict[str, float] = {}
        for text, weight in weighted_texts:
            for term in dict.fromkeys(terms(text)):
                if term in self._texts_with:
                    weights[term] = weights.get(term, 0) + weight
        # Rare terms say the most and cost the least.
        telling = sorted(weights, key=lambda term: self._texts_with[term] / weights[term])[:_MAX_QUERY_TERMS]
        clauses = [
            (Occur.Should, Query.boost_query(Query.term_query(self._schema, _FIELD, term, "freq"), weights[term]))
            for term in telling
        ]
        hits = self._searcher.search(Query.boolean_query(clauses), _MAX_HITS, count=False).hits
        positions = self._searcher.fast_field_values("position", [address for _, address in hits])
        return [int(position or 0) for position in positions]
