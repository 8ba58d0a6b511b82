"""The files that a spawn names: a batch, and schemas."""

from __future__ import annotations

import json
import os

from comms.protocol.errors import CommsError

from .sending import read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def json_file(path: str) -> Any:
    try:
        return json.loads(read_text(None, path))
    except ValueError as error:
        raise CommsError("BAD_INPUT", f"The file {path} is not JSON: {error}.") from None


def read_batch(path: str) -> list[dict[str, Any]]:
    """A JSON array, or one object on each line."""
    text = read_text(None, path)
    parts = {1: text} if text.lstrip().startswith("[") else dict(enumerate(text.split("\n"), 1))
    orders = []
    for number, part in parts.items():
        try:
            value = json.loads(part) if part.strip() else []
        except json.JSONDecodeError as error:
            cause = f"Line {number + error.lineno - 1} of {path} is not JSON: {error.msg}."
            raise CommsError("BAD_INPUT", cause, "Give an array, or one object a line.") from None
        orders += value if isinstance(value, list) else [value]
    if not all(isinstance(order, dict) for order in orders):
        raise CommsError("BAD_INPUT", f"Each item of {path} must be an object.")
    return orders


def located(order: dict[str, Any]) -> dict[str, Any]:
    """Paths start from this command's folder, which need not be its session's."""
    if isinstance(order["cwd"], str):
        order["cwd"] = os.path.abspath(os.path.expanduser(order["cwd"]))
    if isinstance(order["schema"], str):
        order["schema"] = json_file(order["schema"])
    return order
