"""How Gemini CLI words its hooks. It has one session at a time."""

from __future__ import annotations

from comms.hosts import events
from comms.hosts.dialect import Dialect, text, whole_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from comms.hosts.dialect import Json
    from comms.hosts.events import Event, HookAnswer

EVENTS = {
    "SessionStart": events.STARTED,
    "SessionEnd": events.ENDED,
    "BeforeAgent": events.PROMPTED,
    "BeforeTool": events.BEFORE_TOOL,
    "AfterTool": events.AFTER_TOOL,
    "AfterAgent": events.STOPPING,
}
EDITORS = ("replace", "write_file")
DELEGATOR = "invoke_agent"


class GeminiDialect(Dialect):
    calls_by_name = True
    abandons_calls = True
    hooks_when_due = True

    def tool_of(self, payload: Json) -> str:
        return text(payload, "mcp_context", "tool_name") or text(payload, "tool_name")

    def read(self, payload: Json) -> Event:
        event = super().read(payload)
        event.name = EVENTS.get(event.name, event.name)
        event.delegates = event.tool == DELEGATOR
        return event

    def writes(self, payload: Json) -> list[str]:
        if text(payload, "tool_name") in EDITORS:
            return [whole_text(payload, "tool_input", "file_path")]
        return []

    def write(self, event: Event, answer: HookAnswer) -> dict[str, Any]:
        output: dict[str, Any] = {}
        if answer.context:
            output["hookSpecificOutput"] = {"additionalContext": answer.context}
        if answer.block:
            output |= {"decision": "deny", "reason": answer.block}
        if answer.shown:
            output["systemMessage"] = answer.shown
        return output


DIALECT = GeminiDialect()
