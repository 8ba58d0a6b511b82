"""What Claude Code and Codex report through their hooks, and how a report finds its MCP server.

The server decides everything. A command hook only carries the event to it, as one line of JSON
over a socket in the home, and prints the line that comes back.
"""

from __future__ import annotations

import time

from comms.protocol.errors import CommsError
from comms.protocol.records import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WORKER = "COMMS_WORKER"
DOORS = "hooks"  # the home's folder of sockets, each named HOST_PID-SERVER_PID
HOOK_TOOL = "comms_hook"  # Codex's hooks call this. It is not listed, so no model is offered it.
WAIT = "Wait"  # not a host's event: the hook that wakes Claude Code by exiting


class Event(Record):
    name: str
    session: str
    at: float  # hooks run side by side, so they can arrive out of order
    attended: bool  # whether a dialog would reach a person
    child: bool  # it comes from a subagent
    call: str
    tool: str
    prompt: str  # only its start
    title: str

    @classmethod
    def of(cls, payload: Any, attended: bool) -> Event:
        """Read a hook's input."""

        def text(key: str) -> str:
            value = payload.get(key) if isinstance(payload, dict) else None
            return value[:200].encode(errors="replace").decode() if isinstance(value, str) else ""

        if not (text("hook_event_name") and text("session_id")):
            cause = "A hook's input is a JSON object with hook_event_name and session_id."
            raise CommsError("BAD_INPUT", cause, "Let the host run this: see comms setup.")
        return cls(
            name=text("hook_event_name"),
            session=text("session_id"),
            at=time.clock_gettime(time.CLOCK_MONOTONIC),
            attended=attended,
            child=bool(text("agent_id")),
            call=text("tool_use_id"),
            tool=text("tool_name").rpartition("__")[2],
            prompt=text("prompt"),
            title=text("session_title"),
        )
