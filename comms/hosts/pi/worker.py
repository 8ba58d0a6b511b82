"""Pi in its RPC mode."""

import glob
import os
import uuid
from collections.abc import Mapping, Sequence
from typing import ClassVar

from comms.hosts.headless import (
    THINKING,
    Driver,
    Event,
    Failure,
    last_events,
    text_of,
    write_private,
)
from comms.hosts.pi.setup import extension

_DIALOGS = ("select", "confirm", "input", "editor")


def _config_folder() -> str:
    return os.path.expanduser(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent")


class Pi(Driver):
    title = "Pi"
    reading = ("read", "grep", "find", "ls")
    writing = ("bash", "edit", "write")
    allowed: ClassVar[Mapping[str, str | None]] = {
        "--thinking": "off|minimal|low|medium|high|xhigh|max",
        "--system-prompt": "[^-].*",
        "--append-system-prompt": "[^-].*",
        "--no-context-files": None,
        "--extension": "/.*",  # for one that provides the model
        "--no-skills": None,
        "--offline": None,
    }
    forks = True
    project_skills = (".pi/skills",)
    _error: str | None = None

    @staticmethod
    def arguments(model: str | None, tools: list[str], write: bool) -> list[str]:
        # MCP tools would pass the list, and an extension runs any code.
        held = [
            "--no-mcp",
            "--no-extensions",
            "--no-approve",
            "--tools",
            ",".join([*tools, "comms_*"]),
        ]
        return ["--mode", "rpc", *held, *(["--model", model] if model else [])]

    @staticmethod
    def thinking(effort: str, args: Sequence[str]) -> list[str]:
        return [] if "--thinking" in args else ["--thinking", THINKING[effort]]

    @staticmethod
    def user_skills() -> list[str]:
        return [os.path.join(_config_folder(), "skills")]

    @staticmethod
    def model_of(conversation: str) -> str | None:
        pattern = f"sessions/*/*_{glob.escape(conversation)}.jsonl"
        for event in last_events(_config_folder(), pattern):
            match event:
                case {"type": "model_change", "provider": provider, "modelId": model}:
                    return f"{provider}/{model}"
                case {"message": {"role": "assistant", "provider": provider, "model": model}}:
                    return f"{provider}/{model}"
        return None

    def open(self, folder: str) -> list[str]:
        path = write_private(f"{folder}/comms.ts", extension())
        self._session = self.context or str(uuid.uuid4())
        self.outgoing.append({"type": "get_state"})
        arguments = ["--session-id", self._session, "--extension", path]
        if self.plan.fork and not self.context:
            arguments += ["--fork", self.plan.fork]
        return arguments

    def say(self, text: str) -> None:
        self.outgoing.append({"type": "prompt", "message": text, "streamingBehavior": "steer"})

    def hear(self, event: Event) -> None:
        match event:
            case {"type": "response", "success": False}:
                raise Failure("Pi refused the assignment.", event.get("error", ""))
            case {"type": "response", "command": "get_state", "data": state}:
                model = state.get("model") or {"provider": "no", "id": "model"}
                self._check_model(f"{model['provider']}/{model['id']}", model["id"])
                self.ready = True
            case {"type": "message_end", "message": {"role": "user", "content": content}}:
                self._echoed(text_of(content), self._session)
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                self._spoke(message)
            case {"type": "tool_execution_start", "toolName": tool}:
                self._called(tool, event.get("args"))
            case {"type": "tool_execution_end", "result": result}:
                self._returned(text_of(result.get("content")))
            case {"type": "extension_ui_request", "method": method} if method in _DIALOGS:
                refusal = {"type": "extension_ui_response", "id": event["id"], "cancelled": True}
                self.outgoing.append(refusal)
            case {"type": "agent_settled"}:
                if self._error is not None:
                    raise Failure("Pi's turn ended in an error.", self._error)
                self.busy = False

    def _spoke(self, message: Event) -> None:
        self._answered(text_of(message.get("content")))
        reason = message.get("stopReason")
        whole = reason not in ("error", "aborted", "length")
        self._error = None if whole else message.get("errorMessage") or f"Stop reason: {reason}"
        usage = message.get("usage", {})
        self._count(
            input_tokens=sum(usage.get(key, 0) for key in ("input", "cacheRead", "cacheWrite")),
            output_tokens=usage.get("output"),
            cost_usd=usage.get("cost", {}).get("total"),
        )
