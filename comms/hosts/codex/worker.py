"""Codex as an app server on stdio. `codex exec` would be simpler, but cannot be steered.

A command that one of the user's own rules allows runs outside the sandbox, read-only or not. Codex
makes one exception: where a permission profile denies reading some path, it keeps every command
inside, since nothing else could hold that denial. So a worker gets a profile that denies one file.
The user's rules that forbid a command still apply.
"""

import glob
import itertools
import os
from collections.abc import Mapping, Sequence
from typing import ClassVar

from comms import __version__
from comms.hosts.headless import (
    MCP_SERVER,
    THINKING,
    Driver,
    Event,
    Failure,
    last_events,
    text_of,
    write_private,
)
from comms.hosts.plugin import CALL_SECONDS

_PASSED_ON = ["COMMS_HOME", "COMMS_SCOPE", "COMMS_AGENT", "COMMS_WORKER"]
_OWN_SERVER = {
    "command": MCP_SERVER[0],
    "args": MCP_SERVER[1:],
    "enabled": True,
    "required": True,
    "env_vars": _PASSED_ON,
    "startup_timeout_sec": 60,  # sixteen may start at once
    "tool_timeout_sec": CALL_SECONDS,
    "omit_tools_from": ["code_mode", "deferred"],
    "default_tools_approval_mode": "approve",
}


_PROFILE = "comms-worker"


def _config_folder() -> str:
    return os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")


def _sandbox(write: bool) -> str:
    return "workspace-write" if write else "read-only"


class Codex(Driver):
    title = "Codex"
    allowed: ClassVar[Mapping[str, str | None]] = {
        "-c": r'model_(reasoning_effort|reasoning_summary|verbosity)="?\w+"?'
    }
    writes = "can change files inside Codex's workspace-write sandbox"
    own_sandbox = True
    forks = True
    project_skills = (".codex/skills",)
    _thread = ""

    @staticmethod
    def arguments(model: str | None, tools: list[str], write: bool) -> list[str]:
        # Its own sub-agents, and the tools of apps and plugins, would be outside the card.
        return [
            *("app-server", "-c", f"sandbox_mode={_sandbox(write)}"),
            *("--disable", "multi_agent", "--disable", "apps", "--disable", "plugins"),
        ]

    @staticmethod
    def thinking(effort: str, args: Sequence[str]) -> list[str]:
        if any(word.startswith("model_reasoning_effort=") for word in args):
            return []
        return ["-c", f"model_reasoning_effort={THINKING[effort]}"]

    @staticmethod
    def user_skills() -> list[str]:
        return [os.path.join(_config_folder(), "skills")]

    @staticmethod
    def model_of(conversation: str) -> str | None:
        pattern = f"sessions/**/rollout-*-{glob.escape(conversation)}.jsonl"
        for event in last_events(_config_folder(), pattern):
            match event:
                case {"type": "turn_context", "payload": {"model": str(model)}}:
                    return model
        return None

    def open(self, folder: str) -> list[str]:
        self._numbers = itertools.count()
        self._denied = write_private(f"{folder}/unreadable", "")
        client = {"name": "comms", "version": __version__}
        self._request("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        return []

    def say(self, text: str) -> None:
        self._request("turn/start", threadId=self._thread, input=[{"type": "text", "text": text}])

    def hear(self, event: Event) -> None:
        match event:
            case {"id": number, "method": _}:
                refusal = {"code": -32601, "message": "A worker has no person to ask."}
                self.outgoing.append({"id": number, "error": refusal})
            case {"id": _, "error": error}:
                raise Failure("Codex refused a request.", error.get("message", ""))
            case {"id": "initialize 0"}:
                self.outgoing.append({"method": "initialized"})
                self._request("config/read", cwd=self.plan.cwd)
            case {"result": {"config": config}}:
                self._start_thread(config)
            case {"result": {"thread": {"id": thread}, "model": model} as started}:
                self._check_model(model)
                if (started.get("activePermissionProfile") or {}).get("id") != _PROFILE:
                    raise Failure("Codex did not take the permissions that hold it to its profile.")
                self._thread, self.ready = thread, True
            case {"method": method, "params": {"threadId": self._thread} as params}:
                self._notified(method, params)

    def _request(self, method: str, **params: object) -> None:
        number = f"{method} {next(self._numbers)}"
        self.outgoing.append({"id": number, "method": method, "params": params})

    def _start_thread(self, config: Event) -> None:
        # MCP servers run outside the sandbox, so a worker gets none but comms' own.
        others = {name: {"enabled": False} for name in config.get("mcp_servers") or ()}
        permissions = self._permissions(config.get("sandbox_workspace_write") or {})
        own = _OWN_SERVER
        if self.plan.spawn:  # the workers below get the server's environment, and need the keys
            own = own | {"env_vars": sorted({*_PASSED_ON, *os.environ})}
        terms = {
            "model": self.plan.model,
            "cwd": self.plan.cwd,
            "permissions": _PROFILE,
            "approvalPolicy": "never",
            "config": {
                "mcp_servers": {**others, "comms": own},
                "permissions": {_PROFILE: permissions},
            },
        }
        if self.context:
            self._request("thread/resume", threadId=self.context, excludeTurns=True, **terms)
        elif self.plan.fork:
            self._request("thread/fork", threadId=self.plan.fork, excludeTurns=True, **terms)
        else:
            self._request("thread/start", **terms)

    def _permissions(self, own: Event) -> Event:
        """Codex's usual sandbox, with the user's `own` settings for a writer's, and the denial."""
        files = {self._denied: "deny"}
        if not self.plan.write:
            return {"extends": ":read-only", "filesystem": files}
        files |= dict.fromkeys(own.get("writable_roots") or (), "write")
        if own.get("exclude_slash_tmp"):
            files[":slash_tmp"] = "read"
        if own.get("exclude_tmpdir_env_var"):
            files[":tmpdir"] = "read"
        network = {"enabled": bool(own.get("network_access"))}
        return {"extends": ":workspace", "filesystem": files, "network": network}

    def _notified(self, method: str, params: Event) -> None:
        item: Event = params.get("item", {})
        match method, item:
            case "item/completed", {"type": "userMessage", "content": content}:
                self._echoed(text_of(content), self._thread)
            case "item/completed", {"type": "agentMessage", "text": text}:
                self._answered(text)
            case "item/started", {"type": "commandExecution", "command": command}:
                self._called("shell", command)
            case "item/completed", {"type": "commandExecution"}:
                self._returned(item.get("aggregatedOutput") or "")
            case "item/started", {"type": "mcpToolCall", "tool": tool}:
                self._called(tool, item.get("arguments"))
            case "item/completed", {"type": "mcpToolCall"}:
                self._returned(text_of((item.get("result") or {}).get("content")))
            case "item/completed", {"type": "fileChange", "changes": changes}:
                self._called("edit", [change.get("path") for change in changes])
                self._returned(item.get("status", ""))
            case "model/rerouted", _:
                self._check_model(params["toModel"])
            case "thread/tokenUsage/updated", _ if self.busy:  # a resume repeats the last figures
                last = params["tokenUsage"]["last"]
                self._count(input_tokens=last["inputTokens"], output_tokens=last["outputTokens"])
            case "turn/completed", _:
                if (turn := params["turn"])["status"] != "completed":
                    said = (turn.get("error") or {}).get("message", turn["status"])
                    raise Failure("Codex's turn ended in an error.", said)
                self.busy = False
