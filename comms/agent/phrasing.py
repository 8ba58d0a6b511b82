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
    action: str = ""


_FORMS = {
    "peers": _Form("comms_peers"),
    "wait": _Form("comms_peers", ("idle",)),
    "send": _Form("comms_message", ("to", "text")),
    "reply": _Form("comms_message", ("respond_to", "text")),
    "name": _Form("comms_message", ("my_name",)),
    "ask": _Form("comms_ask", ("to", "text")),
    "inspect": _Form("comms_inspect", ("id",)),
    "inbox": _Form("comms_inbox"),
    "profiles": _Form("comms_worker", action="list"),
    "workers": _Form("comms_worker", action="list"),
    "spawn": _Form("comms_worker", ("profile", "text"), "spawn"),
    "steer": _Form("comms_worker", ("id", "text"), "steer"),
    "followup": _Form("comms_worker", ("id", "text"), "followup"),
    "stop": _Form("comms_worker", ("id",), "stop"),
    "task add": _Form("comms_task", ("title",), "add"),
    "task run": _Form("comms_task", ("id", "profile"), "run"),
    "task assign": _Form("comms_task", ("id", "to"), "assign"),
    "task verdict": _Form("comms_task", ("id", "verdict", "text"), "verdict"),
    "task review": _Form("comms_task", ("id", "text"), "submit"),
}
_PLAIN_ACTIONS = "list show diff edit comment wait fix accept resume cancel claim release"
_FORMS |= {
    f"task {action}": _Form("comms_task", ("id", "text"), action)
    for action in _PLAIN_ACTIONS.split()
}
_FIELDS = {"request": "requests"}  # the options that a tool calls something else


def as_call(do: Do, tools: Mapping[str, Container[str]]) -> str:
    """`tools` gives each tool's fields. What none of them can do stays a command line."""
    form = _FORMS.get(do.command)
    if do.command == "inbox" and "comms_inbox" not in tools:
        form = _FORMS["inspect"]  # the host hands mail over by itself, and this shows what waits
    if not form or form.tool not in tools:
        return f"`{do}`"
    fields = {_FIELDS.get(name, name): value for name, value in do.options.items() if value}
    names = form.words
    if fields.pop("ready", False):
        names = names[1:]  # with no `id`, the tool runs every open task
    if len(do.words) > len(names) or not all(name in tools[form.tool] for name in fields):
        return f"`{do}`"
    action = {"action": form.action} if form.action else {}
    return call(form.tool, **action, **dict(zip(names, do.words, strict=False)), **fields)


def call(tool: str, **fields: object) -> str:
    return " ".join([tool, *(f"{name}={_value(value)}" for name, value in fields.items())])


def _value(value: object) -> str:
    if isinstance(value, str) and re.fullmatch(r"[\w@./:*-]+", value):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
