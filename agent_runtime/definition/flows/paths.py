"""JSONPath, for a flexible webhook's parameter mapping and for the FILTER function."""

from collections.abc import Callable
from functools import lru_cache

import jsonpath

from ...ports import Json


@lru_cache(maxsize=1024)
def selector(path: str) -> Callable[[Json], Json]:
    """A path that can match only once selects that value or null, and any other a list. Raises ValueError."""
    try:
        query = jsonpath.compile(path)
    except jsonpath.JSONPathError as error:
        raise ValueError(f"{path!r} is not a JSONPath: {error.message}.") from None
    singular = isinstance(query, jsonpath.JSONPath) and query.singular_query()

    def select(data: Json) -> Json:
        # The library would read a string as JSON text.
        found = query.findall(data) if isinstance(data, dict | list) else [data] * (path.strip() == "$")
        return next(iter(found), None) if singular else found

    return select
