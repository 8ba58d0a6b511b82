"""Codex as an app server on stdio. `codex exec` would be simpler, but cannot be steered.

A command that one of the user's own rules allows runs outside the sandbox, read-only or not. Codex
makes one exception: where a permission profile denies reading some path, it keeps every command
inside, since nothing else could hold that denial. So a worker gets a profile that denies one file.
The user's rules that forbid a command still apply.
"""

import contextlib
import glob
import itertools
import os
import shlex
from collections.abc import Mapping, Sequence
from typing import ClassVar

from comms import __version__
from comms.hosts.dialect import dig
from comms.hosts.headless import (
    MCP_SERVER,
    SERVER,
    START_SECONDS,
    THINKING,
    Driver,
    Event,
    Failure,
    last_events,
    text_of,
)
from comms.hosts.plugin import CALL_SECONDS
from comms.hosts.project_files import toml_in
from comms.protocol.worker_records import Plan

_PASSED_ON = ["COMMS_HOME", "COMMS_SCOPE", "COMMS_AGENT", "COMMS_WORKER"]
_AT_HAND = {
    "enabled": True,
    "required": True,
    "startup_timeout_sec": START_SECONDS,
    "omit_tools_from": ["code_mode", "deferred"],
    "default_tools_approval_mode": "approve",
}
_OWN_SERVER = {
    **_AT_HAND,
    "command": MCP_SERVER[0],
    "args": MCP_SERVER[1:],
    "env_vars": _PASSED_ON,
    "tool_timeout_sec": CALL_SECONDS,
}
_STATUSES = {"usageLimitExceeded": 429, "rateLimitExceeded": 429, "unauthorized": 401}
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
    _tokens_seen = 0  # the thread's total, which it repeats after a request that failed
    _resets_at: float | None = None

    @staticmethod
    def arguments(plan: Plan) -> list[str]:
        # Its own sub-agents, and the tools of apps and plugins, would be outside the card.
        return [
            *("app-server", "-c", f"sandbox_mode={_sandbox(plan.write)}"),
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
    def user_servers(plan: Plan) -> dict[str, Event]:
        return dict(toml_in(os.path.join(_config_folder(), "config.toml")).get("mcp_servers", {}))

    @staticmethod
    def model_of(conversation: str) -> str | None:
        pattern = f"sessions/**/rollout-*-{glob.escape(conversation)}.jsonl"
        for event in last_events(_config_folder(), pattern):
            match event:
                case {"type": "turn_context", "payload": {"model": str(model)}}:
                    return model
        return None

    def open(self) -> list[str]:
        self._numbers = itertools.count()
        self._denied = self._write("unreadable", "")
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
                raise self._failure(error.get("message", ""))
            case {"id": "initialize 0"}:
                self.outgoing.append({"method": "initialized"})
                self._request("config/read", cwd=self.plan.cwd)
            case {"result": {"config": config}}:
                self._start_thread(config)
            case {"result": {"thread": {"id": thread}, "model": model} as started}:
                self._check_model(model)
                if (started.get("activePermissionProfile") or {}).get("id") != _PROFILE:
                    raise Failure("Codex did not take the permissions that hold it to its profile.")
                self._thread = thread
                self.ready = True
            case {"method": "account/rateLimits/updated", "params": {"rateLimits": limits}}:
                self._resets_at = _reset_time(limits)
            case {"method": method, "params": {"threadId": self._thread} as params}:
                self._notified(method, params)

    def _request(self, method: str, **params: object) -> None:
        number = f"{method} {next(self._numbers)}"
        self.outgoing.append({"id": number, "method": method, "params": params})

    def _start_thread(self, config: Event) -> None:
        # MCP servers run outside the sandbox, so a worker gets only comms' own and those lent.
        others: Event = {name: {"enabled": False} for name in config.get("mcp_servers") or ()}
        others |= {
            name: {**_AT_HAND, **lent, "enabled": True} for name, lent in self._lent().items()
        }
        permissions = self._permissions(config.get("sandbox_workspace_write") or {})
        terms = {
            "model": self.plan.model,
            "cwd": self.plan.cwd,
            "permissions": _PROFILE,
            "approvalPolicy": "never",
            "config": {
                "mcp_servers": {**others, SERVER: _OWN_SERVER},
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
        files |= dict.fromkeys([*self._writable, *(own.get("writable_roots") or ())], "write")
        if own.get("exclude_slash_tmp"):
            files[":slash_tmp"] = "read"
        if own.get("exclude_tmpdir_env_var"):
            files[":tmpdir"] = "read"
        network = {"enabled": bool(own.get("network_access"))}
        offline = "" if network["enabled"] else ", and have no network"
        self.caveats.append(
            "Your commands can write only in your folders and the temporary one, so point any"
            f" cache there. They cannot stage or commit{offline}."
        )
        return {"extends": ":workspace", "filesystem": files, "network": network}

    def _notified(self, method: str, params: Event) -> None:
        item: Event = params.get("item", {})
        failed = item.get("status") in ("failed", "declined")
        match method, item:
            case "item/completed", {"type": "userMessage", "content": content}:
                self._echoed(text_of(content), self._thread)
            case "item/completed", {"type": "agentMessage", "text": text}:
                self._answered(text)
            case "item/started", {"type": "commandExecution", "command": command}:
                self.running[item["id"]] = _unwrapped(command)
                self._called("shell", command, _unwrapped(command))
            case "item/completed", {"type": "commandExecution"}:
                self.running.pop(item["id"], None)
                self._returned(item.get("aggregatedOutput") or "", failed)
            case "item/started", {"type": "mcpToolCall", "tool": tool}:
                self._called(tool, item.get("arguments"))
            case "item/completed", {"type": "mcpToolCall"}:
                self._returned(text_of(dig(item, "result", "content")), failed)
            case "item/completed", {"type": "fileChange", "changes": changes}:
                self._called("edit", [change.get("path") for change in changes])
                self._returned(item.get("status", ""), failed)
            case "model/rerouted", _:
                self._check_model(params["toModel"])
            case "thread/tokenUsage/updated", _:
                self._count_request(params["tokenUsage"])
            case "error", _ if params.get("willRetry"):
                self._retrying(_words(params["error"]), _status(params["error"]))
            case "turn/completed", _:
                self._ended(params["turn"])

    def _count_request(self, usage: Event) -> None:
        total = usage["total"]["totalTokens"]
        if self.busy and total != self._tokens_seen:  # a resume repeats the last figures too
            last = usage["last"]
            self._count(input_tokens=last["inputTokens"], output_tokens=last["outputTokens"])
        self._tokens_seen = total

    def _ended(self, turn: Event) -> None:
        if turn["status"] != "completed":
            error = turn.get("error") or {"message": turn["status"]}
            said = _words(error)
            if "Incomplete response" in said:
                raise self._cut_off(filtered="content_filter" in said)
            raise self._failure(said, _status(error), self._resets_at)
        self.busy = False


def _unwrapped(command: str) -> str:
    """The model's own line, out of `/bin/bash -lc LINE`."""
    with contextlib.suppress(ValueError):
        match shlex.split(command):
            case [_, "-c" | "-lc", line]:
                return line
    return command


def _words(error: Event) -> str:
    return " ".join(filter(None, [error["message"], error.get("additionalDetails")]))


def _status(error: Event) -> int | None:
    """Its kind of error is a word, or a table with one key that holds the HTTP status."""
    kind = error.get("codexErrorInfo")
    if isinstance(kind, dict):
        return next((dig(facts, "httpStatusCode") for facts in kind.values()), None)
    return _STATUSES.get(kind or "")


def _reset_time(limits: Event) -> float | None:
    """When the last of its spent windows ends."""
    windows = [limits.get(name) or {} for name in ("primary", "secondary")]
    spent = [each.get("resetsAt") for each in windows if each.get("usedPercent", 0) >= 100]
    return max(filter(None, spent), default=None)
