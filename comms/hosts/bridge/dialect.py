"""How bridge.mjs words its calls and reports."""

from __future__ import annotations

from comms.hosts.dialect import Dialect, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from comms.hosts.dialect import Json
    from comms.hosts.events import Event, HookAnswer


class BridgeDialect(Dialect):
    def session_of(self, meta: Json) -> str:
        return text(meta, "session")

    def call_of(self, meta: Json) -> str:
        return text(meta, "call")

    def can_ask(self, meta: Json) -> bool:
        return meta.get("attended") is True

    def is_subagent(self, meta: Json) -> bool:
        return meta.get("subagent") is True

    def is_hook_call(self, meta: Json) -> bool:
        """A model chooses a call's arguments, but only the plugin writes its `_meta`."""
        return meta.get("report") is True

    def attended(self, payload: Json) -> bool:
        return payload.get("attended") is True

    def write(self, event: Event, answer: HookAnswer) -> dict[str, Any]:
        return answer.dump()
