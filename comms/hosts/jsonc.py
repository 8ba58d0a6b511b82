"""Small edits to JSON with comments and trailing commas, which leave every other byte alone. Pure.

The text is read into a tree that remembers where each value lies, and an edit splices the text
there. An entry is added at the front of its object or array, where it needs no change to a
neighbour, so deleting it gives back exactly the text from before.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

Keys = Sequence[str | int]

_GAP = re.compile(r"(?:[\s\ufeff]|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_CLOSERS = {"{": "}", "[": "]"}
_DECODER = json.JSONDecoder()


@dataclass
class _Node:
    value: Any
    start: int
    end: int = 0
    entries: dict[str | int, "_Node"] = field(default_factory=dict)
    # As an entry of its parent:
    gap: int = 0  # where the white space and comments before it start
    head: int = 0  # where it starts, with its key if it has one
    comma: int | None = None  # where the comma after it is


def loads(text: str) -> Any:
    """Raises json.JSONDecodeError, as every function here does for a text that is not valid."""
    return _tree(text).value


def is_blank(text: str) -> bool:
    """Whether it holds nothing but white space and comments."""
    return _skip(text, 0) == len(text)


def insert(text: str, keys: Keys, value: object, key: str | None = None) -> str:
    """Add to the array at `keys`, or under a new `key` to the object there."""
    container = _find(text, keys)
    entry = _dumps(value)
    if key is not None:
        entry = f"{_dumps(key)}: {entry}"
    at = container.start + 1
    if first := next(iter(container.entries.values()), None):
        indent = re.search(r"\r?\n[ \t]*\Z", text[at : first.head])
        entry = f"{indent[0] if indent else ''}{entry},"
    return text[:at] + entry + text[at:]


def replace(text: str, keys: Keys, value: object) -> str:
    node = _find(text, keys)
    return text[: node.start] + _dumps(value) + text[node.end :]


def delete(text: str, keys: Keys) -> str:
    container = _find(text, keys[:-1])
    node = container.entries[keys[-1]]
    # A comment before it stays, and so must the line break that ends that comment.
    start = node.head if text[node.gap : node.head].strip() else node.gap
    if node.comma is not None:
        return text[:start] + text[node.end : node.comma] + text[node.comma + 1 :]
    text = text[:start] + text[node.end :]
    if text[node.gap - 1] == ",":  # it was the last, so the comma before it goes instead
        return text[: node.gap - 1] + text[node.gap :]
    return text


def _dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _find(text: str, keys: Keys) -> _Node:
    node = _tree(text)
    for key in keys:
        node = node.entries[key]
    return node


def _tree(text: str) -> _Node:
    root = _read(text, _skip(text, 0))
    if (end := _skip(text, root.end)) < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return root


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    assert gap
    return gap.end()


def _read(text: str, start: int) -> _Node:
    closer = _CLOSERS.get(text[start : start + 1])
    if closer is None:
        value, end = _DECODER.raw_decode(text, start)
        return _Node(value, start, end)

    node, gap = _Node(None, start), start + 1
    while not text.startswith(closer, head := _skip(text, gap)):
        key: str | int = len(node.entries)
        at = head
        if closer == "}":
            key, at = _read_key(text, head)
        entry = node.entries[key] = _read(text, at)
        entry.gap, entry.head = gap, head
        gap = _skip(text, entry.end)
        if text.startswith(",", gap):
            entry.comma, gap = gap, gap + 1
        elif not text.startswith(closer, gap):
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, gap)
    node.end = head + 1
    values = {key: entry.value for key, entry in node.entries.items()}
    node.value = values if closer == "}" else list(values.values())
    return node


def _read_key(text: str, start: int) -> tuple[str, int]:
    """The key, and where its value starts."""
    if not text.startswith('"', start):
        raise json.JSONDecodeError("Expecting a name in double quotes", text, start)
    key, end = _DECODER.raw_decode(text, start)
    if not text.startswith(":", colon := _skip(text, end)):
        raise json.JSONDecodeError("Expecting ':'", text, colon)
    return key, _skip(text, colon + 1)
