"""How a host that speaks MCP words its tool calls and its hooks.

This class reads the format that most hosts share, and serves as it is for a client that comms does
not know. A host's own dialect.py overrides what differs, and gives an instance as DIALECT.

Every hook imports a dialect, so neither this file nor a host's imports anything heavy.
"""

from __future__ import annotations

import os
import time

from comms.hosts import events
from comms.hosts.description import Description
from comms.hosts.events import Event, HookAnswer
from comms.protocol.errors import CommsError
from comms.protocol.records import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    Json = Mapping[str, Any]

_LONGEST = 200  # of a text in an event
_PATCH_HEADINGS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")


class Window(Record):
    """The process that shows a conversation to its person."""

    pid: int  # 0 if it is one of several that are alike
    shared: bool = False  # it is one client of a shared server, so `pid` is a good guess at most
    # Only of a shared server's client:
    folder: str = ""
    scope: str = ""
    home: str = ""
    input_at: float = 0.0  # when its terminal last had input
    way_out: str = ""  # how to start it without that server


class Dialect:
    # Its calls have no ID that its hooks repeat, so the tool's name stands in for one.
    calls_by_name = False
    # At Esc it stops waiting for a call and tells nobody, so only the next prompt shows that.
    abandons_calls = False
    # If it would start a turn before its model has the tools: how many seconds after it asks for
    # them the model does. comms holds a prompt or a wake back until then.
    tools_lag = 0.0
    # Its hook after a tool is a shell command, which has to be told when to report (due.py).
    hooks_when_due = False

    # Processes

    def host_pid(self) -> int:
        """The host's process, as its server and its hooks see it. By this they find each other."""
        return os.getppid()

    def host_pid_in_hook(self) -> int:
        return self.host_pid()

    def window_of(self, folder: str) -> Window | None:
        """With `many_sessions`: where a conversation is shown that has just had its first prompt.

        `folder` is the conversation's, if known. It may block, and raise CommsError.
        """
        return None

    def first_session(self) -> str:
        """The session that the server is started for, if the host says."""
        return ""

    # Tool calls. `meta` is a request's `_meta`.

    def session_of(self, meta: Json) -> str:
        """The session that makes a call. Without one, it is that of the latest hook."""
        return ""

    def call_of(self, meta: Json) -> str:
        """The ID by which hooks name this call. Without one, returned mail counts as admitted."""
        return ""

    def can_ask(self, meta: Json) -> bool:
        """False if the host offers dialogs for this call, and yet would close them by itself."""
        return True

    def is_subagent(self, meta: Json) -> bool:
        """Whether a subagent makes this call. A hook before the call can say so instead."""
        return False

    def is_hook_call(self, meta: Json) -> bool:
        """Whether a call of HOOK_TOOL is proved to come from the host, and not from its model."""
        return False

    # Hooks. `payload` is a hook's input.

    def read(self, payload: Json) -> Event:
        name, session = text(payload, "hook_event_name"), text(payload, "session_id")
        if not (name and session):
            cause = "A hook's input is a JSON object with hook_event_name and session_id."
            raise CommsError("BAD_INPUT", cause, "Let the host run this: see comms setup.")
        folder = whole_text(payload, "cwd")
        tool = self.tool_of(payload)
        return Event(
            name=name,
            session=session,
            at=time.clock_gettime(time.CLOCK_MONOTONIC),
            attended=self.attended(payload),
            child=bool(text(payload, "agent_id")),
            call=tool if self.calls_by_name else text(payload, "tool_use_id"),
            tool=tool,
            prompt=text(payload, "prompt"),
            title=text(payload, "session_title"),
            cleared=text(payload, "source") == "clear",
            compacted=text(payload, "source") == "compact",
            blank=text(payload, "source") in ("clear", "startup"),
            folder=folder,
            previous=text(payload, "previous"),
            writes=[os.path.join(folder, path) for path in self.writes(payload) if path],
            model=text(payload, "model"),
        )

    def tool_of(self, payload: Json) -> str:
        """The hook's tool, without the name of its server."""
        return text(payload, "tool_name").rpartition("__")[2]

    def attended(self, payload: Json) -> bool:
        """Whether a person is at the host, so that a closed dialog means No."""
        return False

    def writes(self, payload: Json) -> list[str]:
        """The files that the hook's tool changes, absolute or from the session's folder."""
        return []

    def write(self, event: Event, answer: HookAnswer) -> dict[str, Any]:
        """The hook's output. Nothing is printed for an empty one."""
        output: dict[str, Any] = {}
        specific = {}
        if answer.context:
            specific["additionalContext"] = answer.context
        if answer.block and event.name == events.BEFORE_TOOL:
            specific |= {"permissionDecision": "deny", "permissionDecisionReason": answer.block}
        elif answer.block:
            output |= {"decision": "block", "reason": answer.block}
        if specific:
            output["hookSpecificOutput"] = {"hookEventName": event.name, **specific}
        if answer.shown:
            output["systemMessage"] = answer.shown
        return output

    def shows(self, event: str) -> bool:
        """Whether its screen shows `HookAnswer.shown` for this event. If not, that waits."""
        return True

    def mark_shell(self, variable: str, session: str) -> None:
        """In a hook, as a session starts: have the agent's shell commands get this variable."""

    # Turns

    def is_machine_prompt(self, prompt: str) -> bool:
        """Whether the host wrote this prompt itself, so that it is no sign of a person."""
        return False

    def may_block_stop(self, attended: bool) -> bool:
        """Whether to keep a finished model going by the stop hook. Else it is left to the wake."""
        return True

    def may_wake(self) -> bool:
        """False if, as the host is set up now, a wake could run a turn that no screen shows."""
        return True

    def start_turn(self, session: str, words: str) -> None:
        """For `wake="request"`: prompt an idle session. It may block, and raise CommsError."""
        raise NotImplementedError


def dialect_of(host: Description) -> Dialect:
    found: Dialect = host.part("dialect").DIALECT
    return found


def patched_files(patch: str) -> list[str]:
    """The files that a patch changes, in the format of OpenAI's apply_patch tool."""
    headings = [line for line in patch.split("\n") if line.startswith(_PATCH_HEADINGS)]
    return [heading.partition(": ")[2].strip() for heading in headings]


def dig(value: object, *keys: str) -> Any:
    """A nested field of what a host wrote, or None."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def whole_text(payload: object, *keys: str) -> str:
    """A nested text, fit to be encoded. Empty if there is none."""
    value = dig(payload, *keys)
    if not isinstance(value, str):
        return ""
    return value.encode(errors="replace").decode()


def text(payload: object, *keys: str) -> str:
    """The start of a nested text."""
    return whole_text(payload, *keys)[:_LONGEST]
