"""The system functions. Those that need a library import it when first called."""

import inspect
import math
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from typing import Any
from urllib.parse import quote_plus

import orjson

from ...definition.flows.text import as_text
from ...definition.shapes import restore_integers
from ...ports import Json, JsonObject
from ..turn import Turn
from .values import as_datetime, as_number, as_pattern, from_datetime, from_number

_UNITS = ("years", "months", "weeks", "days", "hours", "minutes", "seconds")
_STRPTIME = {
    "yy": "%y",
    "uu": "%y",
    "y": "%Y",
    "u": "%Y",
    "MMMM": "%B",
    "MMM": "%b",
    "M": "%m",
    "d": "%d",
    "D": "%j",
    "EEEE": "%A",
    "E": "%a",
    "H": "%H",
    "h": "%I",
    "m": "%M",
    "s": "%S",
    "S": "%f",
    "a": "%p",
    **dict.fromkeys("XxZ", "%z"),
}


@dataclass(frozen=True, slots=True)
class Function:
    run: Callable[..., Json]
    # It reads the clock, and takes the turn first.
    timely: bool = False

    def __call__(self, turn: Turn, arguments: list[Json]) -> Json:
        return self.run(turn, *arguments) if self.timely else self.run(*arguments)

    def takes(self, count: int) -> bool:
        try:
            inspect.signature(self.run).bind(*range(count + self.timely))
        except TypeError:
            return False
        return True


def _list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _spread(values: tuple[Json, ...]) -> list[Json]:
    return [item for value in values for item in _list(value)]


def _whole(value: Json, least: int = 0) -> int:
    if (number := int(as_number(value))) < least:
        raise ValueError("out of range")
    return number


def _round(number: Json, places: Json = 0) -> Json:
    return from_number(as_number(number).quantize(Decimal(1).scaleb(-int(as_number(places))), ROUND_HALF_UP))


def _substitute(text: Json, pattern: Json, replacement: Json) -> Json:
    def replace(found: Any) -> str:
        return re.sub(r"\$(\d)", lambda group: found.group(int(group[1])) or "", as_text(replacement))

    return as_pattern(as_text(pattern)).sub(replace, as_text(text))


def _split(text: Json, delimiter: Json) -> Json:
    text, delimiter = as_text(text), as_text(delimiter)
    if len(delimiter) > 1:
        return as_pattern(delimiter).split(text)
    return text.split(delimiter) if delimiter else list(text)


def _join(delimiter: Json, items: Json, last_delimiter: Json = None) -> str:
    texts = list(map(as_text, _list(items)))
    if last_delimiter is not None:
        texts[-2:] = [as_text(last_delimiter).join(texts[-2:])]
    return as_text(delimiter).join(texts)


def _remove(items: Json, *values: Json) -> list[Json]:
    unwanted = _spread(values)
    return [item for item in _list(items) if item not in unwanted]


def _filter(value: Json, path: Json) -> Json:
    from ...definition.flows.paths import selector

    return selector(as_text(path))(value)


def _nested_field(value: Json, *keys: Json) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _format_date(turn: Turn, value: Json, pattern: Json, language: Json = "en") -> str:
    from babel.dates import format_datetime

    moment = as_datetime(value, turn.now.tzinfo).replace(tzinfo=turn.now.tzinfo)
    return format_datetime(moment, as_text(pattern), locale=_locale(language))


def _locale(language: Json) -> Any:
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(as_text(language).replace("-", "_"))
    except UnknownLocaleError:
        raise ValueError("unknown language") from None


def _add_date(turn: Turn, value: Json, amount: Json, unit: Json) -> JsonObject:
    from dateutil.relativedelta import relativedelta

    unit = _UNITS[_UNITS.index(f"{as_text(unit).lower().removesuffix('s')}s")]
    change: dict[str, Any] = {unit: int(as_number(amount))}
    return from_datetime(as_datetime(value, turn.now.tzinfo) + relativedelta(**change))


def _is_date(text: Json, pattern: Json, language: Json = "en") -> bool:
    def directive(field: re.Match[str]) -> str:
        return field[1] if field[1] is not None else _STRPTIME.get(field[0]) or _STRPTIME[field[2]]

    directives = re.sub(r"'([^']*)'|([A-Za-z])\2*", directive, as_text(pattern).replace("%", "%%"))
    text = _in_english(as_text(text), language) if language != "en" else as_text(text)
    try:
        datetime.strptime(text, directives)  # noqa: DTZ007
    except (ValueError, re.error):
        return False
    return True


def _in_english(text: str, language: Json) -> str:
    """strptime knows only English names of months and days."""
    own, english = _locale(language), _locale("en")
    names = {
        name.lower(): getattr(english, kind)["format"][width][number]
        for width in ("abbreviated", "wide")
        for kind in ("days", "months")
        for number, name in getattr(own, kind)["format"][width].items()
    }
    return re.sub(r"[^\W\d]+\.?", lambda word: names.get(word[0].lower(), word[0]), text)


def _against_now(turn: Turn, value: Json) -> float:
    """Below zero for the past. A date with no time is neither past nor future all that day."""
    moment, now = as_datetime(value, turn.now.tzinfo), turn.now.replace(tzinfo=None)
    if ":" not in as_text(value):
        return (moment.date() - now.date()).days
    return (moment - now).total_seconds()


def _phone_number(text: Json, region: Json = None) -> JsonObject | None:
    import phonenumbers

    try:
        number = phonenumbers.parse(as_text(text), as_text(region).upper() or None)
    except phonenumbers.NumberParseException:
        return None
    if not phonenumbers.is_valid_number(number):
        return None
    national, area = (
        phonenumbers.national_significant_number(number),
        phonenumbers.length_of_geographical_area_code(number),
    )
    return {"country-code": str(number.country_code), "area-code": national[:area], "number": national[area:]}


def _is_card_number(text: Json) -> bool:
    if not re.fullmatch(r"[0-9]{12,19}", digits := re.sub(r"[ -]", "", as_text(text))):
        return False
    return sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits))) % 10 == 0


_PLAIN: dict[str, Callable[..., Json]] = {
    "ADD": lambda first, *others: from_number(sum(map(as_number, others), as_number(first))),
    "MINUS": lambda left, right: from_number(as_number(left) - as_number(right)),
    "MULTIPLY": lambda first, *others: from_number(math.prod(map(as_number, others), start=as_number(first))),
    "DIVIDE": lambda left, right, places=3: _round(as_number(left) / as_number(right), places),
    "ROUND": _round,
    "RAND": lambda: random.random(),  # noqa: S311, PLW0108
    "CONCATENATE": lambda *values: "".join(map(as_text, values)),
    "SUBSTITUTE": _substitute,
    "SPLIT": _split,
    "JOIN": _join,
    "UPPER": lambda text: as_text(text).upper(),
    "LOWER": lambda text: as_text(text).lower(),
    "LEN": lambda text: len(as_text(text)),
    "MID": lambda text, start, length: as_text(text)[_whole(start, 1) - 1 :][: _whole(length)],
    "URL_ENCODE": lambda text: quote_plus(as_text(text)),
    "APPEND": lambda items, *values: [*_list(items), *_spread(values)],
    "REMOVE": _remove,
    "UNIQUE": lambda items: list(
        {orjson.dumps(item, option=orjson.OPT_SORT_KEYS): item for item in _list(items)}.values()
    ),
    "COUNT": lambda items: len(_list(items)),
    "GET": lambda items, index: _list(items)[_whole(index)],
    "CONTAIN": lambda items, value: value in _list(items),
    "MATCH": lambda items, value: _list(items).index(value) if value in _list(items) else -1,
    "GET_FIELD": lambda value, key: _nested_field(value, as_text(key)),
    "NESTED_FIELD": _nested_field,
    "FILTER": _filter,
    "IDENTITY": lambda value: value,
    "IS_DATE": _is_date,
    "TO_TEXT": as_text,
    "TO_NUMBER": lambda value: from_number(as_number(value)),
    "TO_OBJECT": lambda text: restore_integers(orjson.loads(text) if isinstance(text, str) else text),
    "TO_PHONE_NUMBER": _phone_number,
    "IS_PHONE_NUMBER": lambda text, region=None: _phone_number(text, region) is not None,
    "IS_CREDIT_CARD_NUMBER": _is_card_number,
}
_TIMELY: dict[str, Callable[..., Json]] = {
    "NOW": lambda turn: from_datetime(turn.now),
    "FORMAT_DATE": _format_date,
    "ADD_DATE": _add_date,
    "IS_PAST_DATE": lambda turn, value: _against_now(turn, value) < 0,
    "IS_FUTURE_DATE": lambda turn, value: _against_now(turn, value) > 0,
}
# IF is not here: the parser reads its condition, and only one of its branches is evaluated.
FUNCTIONS = {name: Function(run, name in _TIMELY) for name, run in (_PLAIN | _TIMELY).items()}
