"""The files that a command's arguments name: a text, a schema, a batch. `-` is standard input."""

from __future__ import annotations

import os
import re

from comms.protocol import limits
from comms.protocol.errors import CommsError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_JSON_BYTES = 16 << 20  # more than any batch that fits, even with every character escaped


def read_text(path: str) -> str:
    """With its line ends as they are."""
    called = "Standard input" if path == "-" else f"The file {path}"
    if (text := _read(path, called, limits.TEXT_BYTES)) is None:
        raise limits.too_much_text()
    return text


def read_schema(path: str) -> Any:
    import json

    try:
        schema = json.loads(_read_json(path, "schema"))
    except (ValueError, RecursionError) as error:
        raise CommsError("BAD_INPUT", f"The schema {path!r} is not JSON: {error}.") from None
    if schema is None:  # which would pass for no schema at all
        raise CommsError("BAD_INPUT", f"The schema {path!r} is only null.")
    return schema


def read_batch(path: str) -> list[dict[str, Any]]:
    """A JSON array, or one object after another."""
    import json

    text = _read_json(path, "batch")
    decoder = json.JSONDecoder()
    items = []
    end = 0
    while start := re.compile(r"\S").search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            cause = f"Line {error.lineno} of {path} is not JSON: {error.msg}."
            raise CommsError("BAD_INPUT", cause, "Give an array, or one object a line.") from None
        except (ValueError, RecursionError) as error:  # a number or nesting too large to read
            line = text.count("\n", 0, start.start()) + 1
            raise CommsError("BAD_INPUT", f"Line {line} of {path}: {error}.") from None
        items += value if isinstance(value, list) else [value]
    if not all(isinstance(item, dict) for item in items):
        raise CommsError("BAD_INPUT", f"Each item of {path} must be an object.")
    return items


def _read_json(path: str, what: str) -> str:
    called = f"The {what} {path!r}"
    if (text := _read(path, called, _JSON_BYTES)) is None:
        cause = f"{called} is over the limit of {_JSON_BYTES >> 20} MiB."
        raise CommsError("TOO_LARGE", cause, "Split it, or shorten it.")
    return text


def _read(path: str, called: str, limit: int) -> str | None:
    """None if it is over the limit."""
    limit += 3  # for a byte-order mark
    try:
        with open(0 if path == "-" else os.path.expanduser(path), "rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise CommsError("BAD_INPUT", f"{called} cannot be read: {reason}.") from None
    if len(data) > limit:
        return None
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise limits.not_utf8(called) from None
