"""Conversions between JSON values and numbers, dates and patterns. Each raises ValueError or TypeError."""

from datetime import datetime, tzinfo
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any

from ...ports import Json, JsonObject

_FIELDS = {"year": 1970, "month": 1, "day": 1, "hours": 0, "minutes": 0, "seconds": 0}
_LARGEST_EXPONENT = 300


def as_number(value: Json) -> Decimal:
    """Decimal, so that 0.1 and 0.2 add up to 0.3."""
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        raise ValueError("not a number") from None
    if not number.is_finite() or number.adjusted() > _LARGEST_EXPONENT:
        raise ValueError("too large")
    return number


def from_number(number: Decimal) -> int | float:
    return int(number) if as_number(number) == number.to_integral_value() and abs(number) < 2**63 else float(number)


def as_datetime(value: Json, zone: tzinfo | None = None) -> datetime:
    """From a date or time entity, or from ISO 8601 text. The result is local to `zone`, and has no zone itself."""
    if isinstance(value, list) and len(value) == 1:
        [value] = value
    if isinstance(value, str):
        moment = datetime.fromisoformat(value.strip())
        return (moment.astimezone(zone) if moment.tzinfo and zone else moment).replace(tzinfo=None)
    if not isinstance(value, dict) or not value.keys() & _FIELDS.keys():
        raise TypeError("not a date")
    year, month, day, hours, minutes, seconds = (int(value.get(name, unset)) for name, unset in _FIELDS.items())
    return datetime(year, month, day, hours, minutes, seconds)  # noqa: DTZ001


def from_datetime(moment: datetime) -> JsonObject:
    return dict(zip(_FIELDS, moment.timetuple(), strict=False)) | {"nanos": moment.microsecond * 1000}


@lru_cache(maxsize=4096)
def as_pattern(text: str) -> Any:
    """RE2, as in Dialogflow. It takes linear time whatever the user types."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(text, options)
    except re2.error:
        raise ValueError(f"{text!r} is not an RE2 regular expression.") from None
