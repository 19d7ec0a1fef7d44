"""The search index of local documents: writing one, and ranking with it."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import orjson
import tantivy
from tantivy import Occur, Query

from .metadata import Survey, field_name, flatten, text_term
from .search import MAX_SNIPPETS, Boost, Search, Snippet
from .words import Splitter

if TYPE_CHECKING:
    from .filters import Filters
    from .formats import Passage

_FIELDS_FILE = "fields.json"
_MAX_FIELD_CHARACTERS = 1000
_MAX_WORDS = 128
_CANDIDATES = 20
_TITLE_WEIGHT = 2.0
# The user's facts only reorder passages that the query found.
_FACT_WEIGHT = 0.5
# A boost of 1 multiplies a score by this, and one of -1 divides it.
_FULL_BOOST = 4.0
# A passage is an answer if it holds more than this share of the query's words, weighted by rarity.
_ANSWER_SHARE = 0.34


def write_index(folder: Path, passages: Iterable["Passage"], language: str) -> None:
    documents, survey, split = [], Survey(), Splitter(language).indexed
    for passage in passages:
        documents.append(document := tantivy.Document())
        document.add_text("title", " ".join(split(passage.title)))
        document.add_text("body", " ".join(split(f"{passage.title}\n{passage.context}\n{passage.text}")))
        document.add_bytes("passage", orjson.dumps([passage.title, passage.uri, passage.text, passage.context]))
        for path, given in flatten(passage.metadata):
            name, value = field_name(path), str(given)[:_MAX_FIELD_CHARACTERS].strip()
            document.add_text("fields", text_term(name, value))
            if measured := survey.measure(name, value):
                document.add_float(*measured)
    index = tantivy.Index(_schema(survey.columns), str(folder))
    # One thread keeps the passages in order, so that ties break alike on every instance.
    with index.writer(heap_size=50_000_000, num_threads=1) as writer:
        for document in documents:
            writer.add_document(document)
    (folder / _FIELDS_FILE).write_bytes(orjson.dumps([survey.fields, sorted(survey.columns)]))


def _schema(columns: Iterable[str]) -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("title", tokenizer_name="whitespace", index_option="freq")
    builder.add_text_field("body", tokenizer_name="whitespace", index_option="freq")
    builder.add_text_field("fields", tokenizer_name="raw", index_option="basic")
    builder.add_bytes_field("passage", stored=True)
    for name in sorted(columns):
        builder.add_float_field(name, fast=True)
    return builder.build()


class Index:
    def __init__(self, folder: Path, language: str) -> None:
        index = tantivy.Index.open(str(folder))
        index.config_reader("manual")
        self._schema, self._searcher, self._splitter = index.schema, index.searcher(), Splitter(language)
        self._fields, self._columns = orjson.loads((folder / _FIELDS_FILE).read_bytes())

    @cached_property
    def _filters(self) -> "Filters":
        from .filters import Filters

        return Filters(self._schema, self._fields, set(self._columns))

    def search(self, search: Search, filters: Sequence[str], boosts: Sequence[Boost]) -> list[Snippet]:
        words = self._words(search.query)[:_MAX_WORDS]
        facts = self._words(" ".join(str(value) for _, value in flatten(search.user_metadata)))[:_MAX_WORDS]
        matching = [self._any_word("body", words), Query.boost_query(self._any_word("title", words), _TITLE_WEIGHT - 1)]
        query = Query.boolean_query(
            [
                (Occur.Must, Query.boolean_query([(Occur.Should, part) for part in matching])),
                (Occur.Should, Query.boost_query(self._any_word("body", facts), _FACT_WEIGHT)),
                *((Occur.Must, self._condition(expression)) for expression in filters),
            ]
        )
        scores = self._boosted_scores(query, [boost for boost in boosts if boost.boost and boost.condition.strip()])
        best = sorted(scores, key=lambda address: -scores[address])[:MAX_SNIPPETS]
        rarity = {word: self._rarity(word) for word in words}
        snippets = [self._snippet(address, rarity) for address in best]
        return [snippet for snippet in snippets if snippet.answers] or snippets

    def _words(self, text: str) -> list[str]:
        return list(dict.fromkeys(self._splitter.asked(text)))

    def _any_word(self, field: str, words: Sequence[str]) -> Query:
        terms = (Query.term_query(self._schema, field, word, "freq") for word in words)
        return Query.boolean_query([(Occur.Should, term) for term in terms])

    def _condition(self, expression: str) -> Query:
        return Query.const_score_query(self._filters.query(expression), 0)

    def _boosted_scores(self, query: Query, boosts: Sequence[Boost]) -> dict[tuple[int, int], float]:
        """Of the best passages in all, and the best on each side of each boost's condition."""
        scores = self._scores(query)
        factors: dict[tuple[int, int], float] = {}
        for boost in boosts:
            condition = self._condition(boost.condition)
            boosted = self._scores(query.and_must_match(condition))
            scores |= boosted | self._scores(query.and_must_not_match(condition))
            factors |= {address: factors.get(address, 1) * _FULL_BOOST**boost.boost for address in boosted}
        return {address: score * factors.get(address, 1) for address, score in scores.items()}

    def _scores(self, query: Query) -> dict[tuple[int, int], float]:
        hits = self._searcher.search(query, _CANDIDATES, count=False).hits
        return {(address.segment_ord, address.doc): score for score, address in hits}

    def _rarity(self, word: str) -> float:
        # A word that no passage has counts as one that a single passage has.
        return math.log(1 + self._searcher.num_docs / max(1, self._searcher.doc_freq("body", word)))

    def _snippet(self, address: tuple[int, int], rarity: dict[str, float]) -> Snippet:
        title, uri, text, context = orjson.loads(self._searcher.doc(tantivy.DocAddress(*address))["passage"][0])
        weights = dict.fromkeys(self._splitter.indexed(f"{context}\n{text}"), 1.0)
        weights |= dict.fromkeys(self._splitter.indexed(title), _TITLE_WEIGHT)
        held = sum(rare * weights.get(word, 0) for word, rare in rarity.items())
        missing = sum(rare for word, rare in rarity.items() if word not in weights)
        return Snippet(title, uri, text, answers=held > _ANSWER_SHARE * (held + missing))
