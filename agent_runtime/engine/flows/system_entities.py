"""Dialogflow's system entities: the shape of each value, and the plain spellings that need no model."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import jsonschema_rs

from ...definition.flows.text import as_text
from ...ports import Json, JsonObject
from ...prompts.schemas import object_of, validator
from ..expressions.values import as_datetime, as_number, from_number

_TEXT, _NUMBER, _INTEGER = {"type": "string"}, {"type": "number"}, {"type": "integer"}
_DATE = object_of(year=_INTEGER, month=_INTEGER, day=_INTEGER)
_TIME = object_of(hours=_INTEGER, minutes=_INTEGER)
_DATE_TIME = object_of(**_DATE["properties"], **_TIME["properties"])
_DATE_PERIOD, _TIME_PERIOD = object_of(startDate=_DATE, endDate=_DATE), object_of(startTime=_TIME, endTime=_TIME)
_ANY_TIME = {"anyOf": [_DATE_TIME, _DATE, _DATE_PERIOD, object_of(startDateTime=_DATE_TIME, endDateTime=_DATE_TIME)]}
_PLACE = ("business-name", "street-address", "city", "subadmin-area", "admin-area", "zip-code", "island", "country")
_LOCATION: JsonObject = object_of(**dict.fromkeys(_PLACE, _TEXT)) | {"required": []}


@dataclass(frozen=True)
class SystemEntity:
    description: str
    schema: JsonObject
    # Words that match as a whole are the value, after `convert`.
    pattern: str = ""
    convert: Callable[[str], Json] = str
    # Its value also holds the user's own words.
    keeps_original: bool = False

    @property
    def is_name(self) -> bool:
        """Its value is free text, such as a city's name."""
        return self.schema == _TEXT and not self.pattern

    def exact(self, words: str) -> Json:
        try:
            return self.convert(words) if self.pattern and re.fullmatch(self.pattern, words, re.ASCII) else None
        except ValueError:
            return None

    def read(self, value: Json, words: str) -> Json:
        """A model's answer as the parameter's value. None if it does not fit."""
        if self.pattern and (self.schema == _TEXT or isinstance(value, str)):
            return self.exact(as_text(value).strip())
        if isinstance(value, dict):
            value = {key: part for key, part in value.items() if part not in (None, "")}
        try:
            value = _with_real_dates(value) if value not in ("", {}) and self._validator.is_valid(value) else None
        except (ValueError, TypeError, OverflowError):
            return None
        return {"original": words or as_text(list(value.values())), **value} if value and self.keeps_original else value

    @cached_property
    def _validator(self) -> jsonschema_rs.Draft202012Validator:
        return validator(self.schema)


def _with_real_dates(value: Json) -> Json:
    """Raises ValueError for 30 February."""
    if not isinstance(value, dict):
        return value
    if value.keys() & {"year", "hours"}:
        as_datetime(value)
        return value | {name: value.get(name, 0) for name in ("minutes", "seconds", "nanos") if "hours" in value}
    return {key: _with_real_dates(part) for key, part in value.items()}


def _number(words: str) -> Json:
    return from_number(as_number(words))


def _digits(words: str) -> str:
    return re.sub(r"[^+0-9]", "", words)


def _date(words: str) -> JsonObject:
    day = as_datetime(words)
    return {"year": day.year, "month": day.month, "day": day.day}


def _time(words: str) -> Json:
    hours, minutes = map(int, words.split(":"))
    return _with_real_dates({"hours": hours, "minutes": minutes})


_ISO_DATE = r"\d{4}-\d\d-\d\d"
_WHOLE = SystemEntity("a whole number", _INTEGER, r"-?\d{1,15}", _number)
_MEASURE = SystemEntity("an amount and its unit's symbol", object_of(amount=_NUMBER, unit=_TEXT))
_KNOWN = {
    "any": SystemEntity("any text, exactly as the user wrote it", _TEXT),
    # 1.000 and 5:30 each have two readings, which are left to the model.
    "number": SystemEntity("a number", _NUMBER, r"-?\d{1,15}(\.\d{1,2}|\.\d{4,20})?|-?0\.\d{3}", _number),
    **dict.fromkeys(("number-integer", "cardinal", "ordinal"), _WHOLE),
    "number-sequence": SystemEntity("a string of digits", _TEXT, r"\d[\d -]*", _digits),
    "phone-number": SystemEntity("a phone number, in digits", _TEXT, r"\+?(?:[ ().-]*\d){7,15}", _digits),
    "zip-code": SystemEntity(
        "a postal code", _TEXT, r"\d{4,6}|\d{2,5}[ -]\d{2,4}|(?=\S*\d.*\d)(?i:[A-Z\d]{2,4} ?[A-Z\d]{2,4})"
    ),
    "email": SystemEntity("an email address", _TEXT, r"[\w.+'-]+@[\w-]+(\.[\w-]+)+"),
    "url": SystemEntity("a web address", _TEXT, r"(https?://)?[\w-]+(\.[\w-]+)+([/:?#]\S*)?"),
    "percentage": SystemEntity("a percentage, as in 10%", _TEXT, r"-?\d+(\.\d+)?%"),
    "date": SystemEntity("a date", _DATE, _ISO_DATE, _date),
    "time": SystemEntity("a time on the 24-hour clock", _TIME, r"(0\d|1[3-9]|2[0-3]):\d\d", _time),
    "date-time": SystemEntity("a date, with its time only if one is given, or a period", _ANY_TIME, _ISO_DATE, _date),
    "date-period": SystemEntity("a period, from its first day to its last", _DATE_PERIOD),
    "time-period": SystemEntity("a period within a day", _TIME_PERIOD),
    "duration": SystemEntity("a duration, in s, min, h, day, wk, mo or yr", _MEASURE.schema),
    "unit-currency": SystemEntity("money, with its ISO 4217 code", object_of(amount=_NUMBER, currency=_TEXT)),
    **dict.fromkeys(("age", "temperature"), _MEASURE),
    "person": SystemEntity("a person's name", object_of(name=_TEXT), keeps_original=True),
    "location": SystemEntity("a place", _LOCATION, keeps_original=True),
    "geo-city": SystemEntity("a real city, by its usual full name", _TEXT),
}


def system_entity_named(name: str) -> SystemEntity:
    if name.startswith("unit-") and not name.endswith("-name"):
        return _KNOWN.get(name, _MEASURE)
    # The rest are names of things: `geo-country`, `color`, `music-genre`.
    return _KNOWN.get(name) or SystemEntity(name.removeprefix("geo-").replace("-", " "), _TEXT)
