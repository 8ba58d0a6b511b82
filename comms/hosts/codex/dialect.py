"""How Codex words its calls and hooks. A session is a thread, and each call names its own."""

from __future__ import annotations

from comms.hosts.codex import HOST
from comms.hosts.dialect import Dialect, Window, patched_files, text, whole_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.hosts.dialect import Json

_UNATTENDED = ("bypassPermissions", "dontAsk")  # modes in which it closes dialogs by itself


class CodexDialect(Dialect):
    def window_of(self, folder: str) -> Window | None:
        from comms.hosts.codex import windows

        return windows.find(self.host_pid(), folder)

    def session_of(self, meta: Json) -> str:
        return text(meta, "threadId")

    def call_of(self, meta: Json) -> str:
        return text(meta, "callId")

    def can_ask(self, meta: Json) -> bool:
        """`codex exec` offers forms and cancels each, just as a person's Esc does."""
        return text(meta, "x-codex-turn-metadata", "turn_trigger") != "exec"

    def is_hook_call(self, meta: Json) -> bool:
        """Only a model's calls have an ID, so no model can report a person's input."""
        return bool(self.session_of(meta)) and not self.call_of(meta)

    def attended(self, payload: Json) -> bool:
        return text(payload, "permission_mode") not in _UNATTENDED

    def writes(self, payload: Json) -> list[str]:
        if text(payload, "tool_name") != "apply_patch":
            return []
        return patched_files(whole_text(payload, "tool_input", "command"))

    def may_wake(self) -> bool:
        from comms.hosts.codex import config

        return config.ends_left_threads()

    def start_turn(self, session: str, words: str) -> None:
        from comms.hosts.steps import run_host

        run_host(HOST, "queue", "--thread", session, "--message", words)


DIALECT = CodexDialect()
