"""The files that a spawn names: a batch, and schemas."""

from __future__ import annotations

import json
import os

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.system import folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FILE_BYTES = 16 << 20  # more than any batch that fits, even with every character escaped


def json_file(path: str) -> Any:
    try:
        schema = json.loads(_read(path, "schema"))
    except (ValueError, RecursionError) as error:
        raise CommsError("BAD_INPUT", f"The schema {path!r} is not JSON: {error}.") from None
    if schema is None:  # which would pass for no schema at all
        raise CommsError("BAD_INPUT", f"The schema {path!r} is only null.")
    return schema


def _read(path: str, what: str) -> str:
    try:
        with open(0 if path == "-" else path, "rb") as file:
            data = file.read(_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise CommsError("BAD_INPUT", f"The {what} {path!r} cannot be read: {reason}.") from None
    if len(data) > _FILE_BYTES:
        cause = f"The {what} {path!r} is over the limit of {_FILE_BYTES >> 20} MiB."
        raise CommsError("TOO_LARGE", cause, "Split it, or shorten it.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise limits.not_utf8(f"The {what} {path!r}") from None


def read_batch(path: str) -> list[dict[str, Any]]:
    """A JSON array, or one object on each line."""
    text = _read(path, "batch")
    parts = {1: text} if text.lstrip().startswith("[") else dict(enumerate(text.split("\n"), 1))
    orders = []
    for number, part in parts.items():
        try:
            value = json.loads(part) if part.strip() else []
        except json.JSONDecodeError as error:
            cause = f"Line {number + error.lineno - 1} of {path} is not JSON: {error.msg}."
            raise CommsError("BAD_INPUT", cause, "Give an array, or one object a line.") from None
        except (ValueError, RecursionError) as error:  # a number or nesting too large to read
            raise CommsError("BAD_INPUT", f"Line {number} of {path}: {error}.") from None
        orders += value if isinstance(value, list) else [value]
    if not all(isinstance(order, dict) for order in orders):
        raise CommsError("BAD_INPUT", f"Each item of {path} must be an object.")
    return orders


def located(order: dict[str, Any]) -> dict[str, Any]:
    """Paths start from this command's folder, which need not be its session's."""
    if order["cwd"] is None:
        order["cwd"] = os.curdir
    if isinstance(order["cwd"], str):
        folder = order["cwd"]
        if folder.startswith("~") and folder.isprintable():
            folder = os.path.expanduser(folder)
        order["cwd"] = folder if os.path.isabs(folder) else os.path.join(folders.current(), folder)
    if isinstance(order["schema"], str):
        order["schema"] = json_file(order["schema"])
    return order
