"""Pi in its RPC mode."""

import glob
import json
import os
import time
import uuid
from collections.abc import Mapping, Sequence
from typing import ClassVar

from comms.hosts.dialect import dig
from comms.hosts.headless import (
    START_SECONDS,
    THINKING,
    Driver,
    Event,
    Failure,
    last_events,
    text_of,
)
from comms.hosts.pi.setup import extension
from comms.hosts.project_files import servers_in
from comms.hosts.steps import shipped
from comms.protocol.worker_records import Plan

_DIALOGS = ("select", "confirm", "input", "editor")


def _config_folder() -> str:
    return os.path.expanduser(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent")


class Pi(Driver):
    title = "Pi"
    reading = ("read", "grep", "find", "ls")
    writing = ("bash", "edit", "write")
    shell = "bash"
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
    _failed: Event | None = None  # its last message, if that is not whole

    @staticmethod
    def arguments(plan: Plan) -> list[str]:
        # An extension runs any code. worker.ts brings back MCP, for the lent servers only.
        lent = [f"mcp__{name.replace('-', '_')}__*" for name in plan.servers]
        return [
            *("--mode", "rpc", "--no-mcp", "--no-extensions", "--no-approve"),
            *("--tools", ",".join([*(plan.tools or ()), "comms_*", *lent])),
            *(["--model", plan.model] if plan.model else []),
        ]

    @staticmethod
    def thinking(effort: str, args: Sequence[str]) -> list[str]:
        return [] if "--thinking" in args else ["--thinking", THINKING[effort]]

    @staticmethod
    def user_skills() -> list[str]:
        return [os.path.join(_config_folder(), "skills")]

    @staticmethod
    def user_servers(plan: Plan) -> dict[str, Event]:
        return servers_in(os.path.join(_config_folder(), "mcp.json"))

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

    def open(self) -> list[str]:
        terms = {"writable": self._writable, "servers": self._lent(), "wait": START_SECONDS * 1000}
        held = f"const TERMS = {json.dumps(terms)};\n{shipped('pi/worker.ts')}"
        self._session = self.context or str(uuid.uuid4())
        self.outgoing.append({"type": "get_state"})
        arguments = ["--session-id", self._session]
        arguments += ["--extension", self._write("comms.ts", extension())]
        arguments += ["--extension", self._write_servers("worker.ts", held)]
        if self.plan.fork and not self.context:
            arguments += ["--fork", self.plan.fork]
        return arguments

    def say(self, text: str) -> None:
        self.outgoing.append({"type": "prompt", "message": text, "streamingBehavior": "steer"})

    def hear(self, event: Event) -> None:
        match event:
            case {"type": "response", "success": False}:
                raise self._failure(event.get("error", ""))
            case {"type": "response", "command": "get_state", "data": state}:
                model = state.get("model") or {"provider": "no", "id": "model"}
                self._check_model(f"{model['provider']}/{model['id']}", model["id"])
                self.ready = True
            case {"type": "message_end", "message": {"role": "user", "content": content}}:
                self._echoed(text_of(content), self._session)
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                self._spoke(message)
            case {"type": "tool_execution_start", "toolName": tool}:
                command = dig(event, "args", "command") if tool == self.shell else None
                self._called(tool, event.get("args"), command)
            case {"type": "tool_execution_end", "result": result}:
                self._returned(text_of(result.get("content")), event.get("isError", False))
            case {"type": "compaction_end", "result": {"usage": usage}}:
                self._spent(usage)
            case {"type": "auto_retry_start", "errorMessage": said}:
                self._retrying(said, at=time.time() + event["delayMs"] / 1000)
            case {"type": "extension_ui_request", "method": method} if method in _DIALOGS:
                refusal = {"type": "extension_ui_response", "id": event["id"], "cancelled": True}
                self.outgoing.append(refusal)
            case {"type": "agent_settled"}:
                if self._failed:
                    raise self._failure_of(self._failed)
                self.busy = False

    def _failure_of(self, message: Event) -> Failure:
        filtered = message.get("rawStopReason") in ("content_filter", "refusal")
        if filtered or message["stopReason"] == "length":
            return self._cut_off(filtered)
        return self._failure(message.get("errorMessage") or "It was aborted.")

    def _spoke(self, message: Event) -> None:
        self._answered(text_of(message.get("content")))
        whole = message.get("stopReason") not in ("error", "aborted", "length")
        self._failed = None if whole else message
        self._spent(message.get("usage", {}))

    def _spent(self, usage: Event) -> None:
        self._count(
            input_tokens=sum(usage.get(key, 0) for key in ("input", "cacheRead", "cacheWrite")),
            output_tokens=usage.get("output"),
            cost_usd=usage.get("cost", {}).get("total"),
        )
