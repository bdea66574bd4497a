"""Values on their way to the server."""

import json
from typing import Any

MAX_DEPTH = 64


class TooLargeError(ValueError):
    """A value is JSON, but has more bytes than its limit."""


def encode(value: object) -> bytes:
    """Compact JSON, as the server measures it."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


def snapshot(what: str, value: object, limit: int) -> tuple[Any, int]:
    """A copy of `value` that the server can store, and its size. Raises `ValueError` if none."""
    try:
        text = encode(value)
        if len(text) <= limit:
            copy = json.loads(text, parse_int=_integer)
            _check_depth(copy)
            return copy, len(text)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"the {what} cannot be stored as JSON: {error}") from None
    raise TooLargeError(f"the {what} has {len(text)} bytes as JSON, and the limit is {limit}")


def _integer(text: str) -> int:
    number = int(text)
    if not -(2**63) <= number < 2**64:
        raise ValueError(f"{text} does not fit in 64 bits; give it as a string")
    return number


def _check_depth(value: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [it for it in level if isinstance(it, (dict, list))]
        if not nested:
            return
        level = [child for it in nested for child in (it.values() if isinstance(it, dict) else it)]
    raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
