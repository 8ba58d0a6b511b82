"""How Claude Code words its calls and hooks. It has one session at a time."""

from __future__ import annotations

import os

from comms.hosts.dialect import Dialect, text, whole_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.hosts.dialect import Json

_SESSION = "CLAUDE_CODE_SESSION_ID"
# tool: the argument that names its file
EDITORS = {"Edit": "file_path", "Write": "file_path", "NotebookEdit": "notebook_path"}


class ClaudeDialect(Dialect):
    tools_lag = 0.2
    hooks_when_due = True

    def host_pid(self) -> int:
        """A shell prefix may stay between the two. Unlike Claude Code, it has the session's ID."""
        if os.environ.get("CLAUDE_CODE_SHELL_PREFIX") and (session := self.first_session()):
            from comms.system import processes

            table = processes.current()
            for ancestor in table.ancestors(os.getpid()):
                if table.environment(ancestor.pid).get(_SESSION) != session:
                    return ancestor.pid
        return os.getppid()

    def host_pid_in_hook(self) -> int:
        """Only hooks are given this. A server that has it got it from an outer Claude Code."""
        pid = os.environ.get("CLAUDE_PID", "")
        return int(pid) if pid.isdecimal() else os.getppid()

    def first_session(self) -> str:
        return os.environ.get(_SESSION, "")  # right until the first switch

    def call_of(self, meta: Json) -> str:
        return text(meta, "claudecode/toolUseId")

    def attended(self, payload: Json) -> bool:
        return os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "1"

    def writes(self, payload: Json) -> list[str]:
        if argument := EDITORS.get(text(payload, "tool_name")):
            return [whole_text(payload, "tool_input", argument)]
        return []

    def mark_shell(self, variable: str, session: str) -> None:
        """Claude Code runs this file before each of its agent's shell commands."""
        if path := os.environ.get("CLAUDE_ENV_FILE"):
            import shlex

            with open(path, "a", encoding="utf-8") as file:
                file.write(f"export {variable}={shlex.quote(session)}\n")

    def is_machine_prompt(self, prompt: str) -> bool:
        """A wake, and the result of a call that it moved to the background, come in this."""
        return prompt.lstrip().startswith("<task-notification>")

    def may_block_stop(self, attended: bool) -> bool:
        """Its screen shows a blocked stop as a problem."""
        return not attended


DIALECT = ClaudeDialect()
