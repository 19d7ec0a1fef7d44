"""Text as the words that are indexed and looked up."""

import re
import unicodedata

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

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
# Thai, kana, Han and Hangul do not set words or their endings apart with spaces.
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")


def analyzer(language: str) -> TextAnalyzer:
    code = re.split(r"[-_]", language.lower())[0]
    builder = TextAnalyzerBuilder(Tokenizer.regex(r"[\p{L}\p{M}\p{N}]+"))
    builder = builder.filter(Filter.remove_long(80)).filter(Filter.lowercase())
    if code in _WITH_STOP_WORDS:
        builder = builder.filter(Filter.stopword(_WITH_STOP_WORDS[code]))
    if code == "en":
        builder = builder.filter(Filter.custom_stopword(_ENGLISH_QUESTION_WORDS.split()))
    builder = builder.filter(Filter.ascii_fold())
    return (builder.filter(Filter.stemmer(_STEMMED[code])) if code in _STEMMED else builder).build()


def spaced(text: str) -> str:
    """Ready for the analyzer: a script without spaces becomes overlapping pairs of characters."""
    return text if text.isascii() else _UNSPACED.sub(_pairs, unicodedata.normalize("NFKC", text))


def _pairs(run: re.Match[str]) -> str:
    return f" {' '.join(run[0][at : at + 2] for at in range(max(1, len(run[0]) - 1)))} "
