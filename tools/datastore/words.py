"""Text as the words that are indexed and looked up."""

import re
import unicodedata
from collections.abc import Callable

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from agent_runtime.prompts.lexical import UNSPACED, terms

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
# No stemmer knows Thai, kana, Han or Hangul, and their words do not end at spaces.
_UNSTEMMABLE = re.compile(rf"[{UNSPACED}\uac00-\ud7af]+")


class Splitter:
    """Gives stems where the language has a stemmer, and else pieces of words."""

    def __init__(self, language: str) -> None:
        code = re.split(r"[-_]", language.lower())[0]
        self._stems: Callable[[str], list[str]] = terms
        self._unaccented_stems: Callable[[str], list[str]] | None = None
        if code in _STEMMED:
            stem, fold = Filter.stemmer(_STEMMED[code]), Filter.ascii_fold()
            self._stems, self._unaccented_stems = _analyzer(code, stem, fold), _analyzer(code, fold, stem)

    def asked(self, text: str) -> list[str]:
        return self._stems(text)

    def indexed(self, text: str) -> list[str]:
        """A stemmer needs the accents, so a word typed without them may have another stem. It gets both."""
        words = self._stems(text)
        if self._unaccented_stems and not text.isascii():
            known = set(words)
            words += [word for word in self._unaccented_stems(text) if word not in known]
        return words


def _analyzer(code: str, first: Filter, second: Filter) -> Callable[[str], list[str]]:
    builder = TextAnalyzerBuilder(Tokenizer.regex(r"[\p{L}\p{M}\p{N}]+"))
    builder = builder.filter(Filter.remove_long(80)).filter(Filter.lowercase())
    if code in _WITH_STOP_WORDS:
        builder = builder.filter(Filter.stopword(_WITH_STOP_WORDS[code]))
    if code == "en":
        builder = builder.filter(Filter.custom_stopword(_ENGLISH_QUESTION_WORDS.split()))
    analyzer = builder.filter(first).filter(second).build()

    def split(text: str) -> list[str]:
        # In lower case, Turkish İ would keep its dot as a mark.
        text = unicodedata.normalize("NFKC", text).replace("İ", "i")
        return analyzer.analyze(_UNSTEMMABLE.sub(" ", text)) + terms(" ".join(_UNSTEMMABLE.findall(text)))

    return split
