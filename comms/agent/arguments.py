"""Read a tool's arguments as the model meant them.

Many models fill in every optional field, with `""`, `[]`, `0` or null, and some put numbers, lists
and objects in strings. Where the meaning is plain, it is taken. Everything else is left as it
came, for validation to refuse by name. Text is never altered.
"""

import contextlib
import json
import types
import typing
from typing import Any, Literal

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from comms.protocol import durations
from comms.protocol.errors import CommsError


def as_meant(model: type[BaseModel], given: Any) -> Any:
    """The arguments without those left blank, each in its field's type where that is plain."""
    if not isinstance(given, dict):
        return given
    meant = {}
    for name, value in given.items():
        field = model.model_fields.get(name)
        if field:
            value = _convert(value, field.annotation)
        if not _is_absent(value, field):
            meant[name] = value
    return meant


def _is_absent(value: Any, field: FieldInfo | None) -> bool:
    if field and field.is_required():
        return value is None
    if isinstance(value, bool):
        return bool(field and value is field.default)
    # No optional number here can be zero: pages, revisions and generations start at one.
    return _is_blank(value) or (field is not None and value == 0)


def _is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, list):
        return all(map(_is_blank, value))
    if isinstance(value, dict):
        return all(map(_is_blank, value.values()))
    return value is None


def _convert(value: Any, kind: Any) -> Any:
    if typing.get_origin(kind) in (typing.Union, types.UnionType):  # an optional field
        kind = typing.get_args(kind)[0]
    if typing.get_origin(kind) is typing.Annotated:
        kind = typing.get_args(kind)[0]
    if value is None:
        return None
    if kind is str:
        return _to_text(value)
    if typing.get_origin(kind) is Literal:
        return value.strip().lower() if isinstance(value, str) else value
    if typing.get_origin(kind) is list:
        return _to_list(value, typing.get_args(kind)[0])
    if isinstance(value, str):
        value = _from_string(value, kind)
    if kind is int and isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def _to_text(value: Any) -> Any:
    """An answer such as 42, or a JSON Schema given as the object itself."""
    if type(value) is int or (isinstance(value, dict) and value):
        return json.dumps(value, ensure_ascii=False)
    return value


def _to_list(value: Any, item_kind: Any) -> Any:
    if isinstance(value, str) and (value.lstrip().startswith(("[", "{")) or value == "null"):
        value = _decoded(value)
    if isinstance(value, str | dict):
        value = [value]
    if not isinstance(value, list):
        return value
    return [_convert(item, item_kind) for item in value if not _is_blank(item)]


def _from_string(text: str, kind: Any) -> Any:
    if kind is float:  # each one is a length of time
        with contextlib.suppress(CommsError):
            return durations.parse(text)
    if kind is bool:
        return _decoded(text.lower())
    return _decoded(text)


def _decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
