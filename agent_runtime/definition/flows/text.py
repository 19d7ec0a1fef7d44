"""A parameter's value as it reads in a message, a URL or a header."""

import orjson

from ...ports import Json, JsonObject

_DATE, _TIME = {"year", "month", "day"}, {"hours", "minutes"}
_PERIODS = (("startDate", "endDate"), ("startTime", "endTime"), ("startDateTime", "endDateTime"))


def as_text(value: Json) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() if value.is_integer():
            return str(int(value))
        case list():
            return ", ".join(map(as_text, value))
        case dict():
            return _entity_text(value) or orjson.dumps(value).decode()
    return str(value)


def _entity_text(value: JsonObject) -> str | None:
    """None for an object that is not one of the system entities."""
    numbers = {key: int(part) for key, part in value.items() if isinstance(part, int | float)}
    date = "{year:04}-{month:02}-{day:02}".format_map(numbers) if numbers.keys() >= _DATE else ""
    time = (
        "{hours:02}:{minutes:02}:{seconds:02}".format_map({"seconds": 0} | numbers) if numbers.keys() >= _TIME else ""
    )
    if date or time:
        return f"{date} {time}".strip()
    for start, end in _PERIODS:
        if value.keys() == {start, end}:
            return f"{as_text(value[start])}/{as_text(value[end])}"
    if value.keys() - {"original"} in ({"amount", "unit"}, {"amount", "currency"}):
        return f"{as_text(value['amount'])} {as_text(value.get('unit') or value.get('currency'))}"
    return as_text(
        value.get("name") if value.keys() <= {"name", "original"} and "name" in value else value.get("original")
    )
