"""Text as the words that are indexed and looked up."""

import re
import unicodedata
from collections.abc import Callable

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from agent_runtime.prompts.lexical import terms

_WITH_STOP_WORDS = {
    "da": "danish",
    "de": "german",
    "en": "english",
    "es": "spanish",
    "fi": "finnish",
    "fr": "french",
    "hu": "hungarian",
    "it": "italian",
    "nb": "norwegian",
    "nl": "dutch",
    "no": "norwegian",
    "pt": "portuguese",
    "ru": "russian",
    "sv": "swedish",
}
_STEMMED = _WITH_STOP_WORDS | {"ar": "arabic", "el": "greek", "ro": "romanian", "ta": "tamil", "tr": "turkish"}
# Tantivy's English list, unlike its others, leaves in the words that every question has.
_ENGLISH_QUESTION_WORDS = (
    "about am any been can could d did do does from get had has have how i its know ll m many me much my need our "
    "please re s should so some t tell them those us ve want we were what when where which who why would you your"
)


def splitter(language: str) -> Callable[[str], list[str]]:
    """Gives stems where the language has a stemmer, and else pieces of words."""
    if (code := re.split(r"[-_]", language.lower())[0]) not in _STEMMED:
        return terms
    builder = TextAnalyzerBuilder(Tokenizer.regex(r"[\p{L}\p{M}\p{N}]+"))
    builder = builder.filter(Filter.remove_long(80)).filter(Filter.lowercase())
    if code in _WITH_STOP_WORDS:
        builder = builder.filter(Filter.stopword(_WITH_STOP_WORDS[code]))
    if code == "en":
        builder = builder.filter(Filter.custom_stopword(_ENGLISH_QUESTION_WORDS.split()))
    analyzer = builder.filter(Filter.ascii_fold()).filter(Filter.stemmer(_STEMMED[code])).build()
    return lambda text: analyzer.analyze(unicodedata.normalize("NFKC", text))
