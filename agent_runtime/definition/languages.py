"""Which of the agent's languages an example is written in. Its tag is often wrong."""

from .actions import AgentUtterance, UserUtterance
from .examples import Example

# The detector's older codes.
_RENAMED = {"iw": "he", "jw": "jv", "tl": "fil", "nb": "no"}


def language_of(example: Example, languages: tuple[str, ...]) -> str:
    """The text decides. The tag counts where the text is too short to tell, and between regions of one language."""
    if not languages[1:]:
        return languages[0]
    import pycld2  # type: ignore[import-untyped]

    said = " ".join(action.text for action in example.actions if isinstance(action, UserUtterance | AgentUtterance))
    # The detector refuses control characters.
    printable = "".join(filter(str.isprintable, " ".join((said or example.input_summary).split())))
    _, _, guesses = pycld2.detect(printable, isPlainText=True)
    for code in (*(code for _, code, _, _ in guesses), example.language):
        if matching := [language for language in languages if _root(language) == _root(code)]:
            return example.language if example.language in matching else matching[0]
    return languages[0]


def _root(code: str) -> str:
    root = code.partition("-")[0]
    return _RENAMED.get(root, root)
