"""A next action, worded as a call that this model can make."""

import json
import re
from collections.abc import Callable, Container, Mapping
from typing import NamedTuple

from comms.protocol.hints import Do

Wording = Callable[[Do], str]


class _Form(NamedTuple):
    tool: str
    words: tuple[str, ...] = ()  # the fields that take the command's words
    fixed: Mapping[str, str] = {}


_FORMS = {
    "peers": _Form("comms_peers"),
    "wait": _Form("comms_peers", ("idle",)),
    "send": _Form("comms_message", ("to", "text")),
    "reply": _Form("comms_message", ("respond_to", "text")),
    "name": _Form("comms_message", ("my_name",)),
    "ask": _Form("comms_ask", ("to", "text")),
    "inspect": _Form("comms_inspect", ("id",)),
    "inbox": _Form("comms_inbox"),
}
_FIELDS = {"request": "requests"}  # the options that a tool calls something else
MAIL_TOOLS = frozenset(form.tool for form in _FORMS.values())


def as_call(do: Do, tools: Container[str] = MAIL_TOOLS) -> str:
    """A command that none of `tools` serves stays a command line, for a shell or the user."""
    form = _FORMS.get(do.command)
    if do.command == "inbox" and "comms_inbox" not in tools:
        form = _FORMS["inspect"]  # the host hands mail over by itself, and this shows what waits
    if not form or form.tool not in tools:
        return f"`{do}`"
    options = {_FIELDS.get(name, name): value for name, value in do.options.items() if value}
    return call(form.tool, **form.fixed, **dict(zip(form.words, do.words, strict=False)), **options)


def call(tool: str, **fields: object) -> str:
    return " ".join([tool, *(f"{name}={_value(value)}" for name, value in fields.items())])


def _value(value: object) -> str:
    if isinstance(value, str) and re.fullmatch(r"[\w@./:*-]+", value):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
