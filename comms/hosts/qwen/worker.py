"""Qwen Code as a worker: in its safe mode, with the profile's tools allowed.

Safe mode loads no hooks, extensions or permission rules, so nothing but these arguments and the
driver's answers allows a tool. It also drops the project's instructions and the rules that forbid,
so those are handed over apart.
"""

import glob
import itertools
import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from comms.hosts import read_rules
from comms.hosts.acp import AcpDriver
from comms.hosts.dialect import dig
from comms.hosts.headless import MCP_SERVER, SERVER, Event, last_events
from comms.hosts.project_files import rule_files, servers_in, settings_in
from comms.hosts.qwen.setup import config_folder, server
from comms.protocol.worker_records import Plan

_MACHINE = "/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code"
_WAITING = "[qwen-code] Waiting for API capacity"
_COMPACTED = re.compile(r"IMPORTANT: This conversation .*\(compressed from: ~?(\d+) to ")
_DEFAULTS = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
# Safe mode ignores --core-tools, so the others are named. One that a later version adds has to
# ask before it changes anything, and is refused.
_OTHER_TOOLS = (
    *("agent", "list_agents", "send_message", "skill", "ask_user_question", "artifact"),
    *("enter_plan_mode", "exit_plan_mode", "enter_worktree", "exit_worktree"),
    *("get_goal", "update_goal", "propose_goal", "tool_search", "tool_call"),
    *("cron_create", "cron_delete", "cron_list", "loop_wakeup", "monitor", "task_stop"),
    *("read_mcp_resource", "record_artifact", "report_findings", "todo_write", "zoom_image"),
    *("web_search", "save_memory", "display_image"),
)
# Excluding one of these also denies the commands that do the same, such as ls and curl.
_ALSO_COMMANDS = ("list_directory", "web_fetch")


class Qwen(AcpDriver):
    title = "Qwen Code"
    reading = ("read_file", "grep_search", "glob")
    writing = ("run_shell_command", "edit", "write_file", "notebook_edit")
    optional = ("web_fetch",)
    shell = "run_shell_command"
    fetch = "web_fetch"
    project_skills = (".qwen/skills",)
    project_settings = ".qwen"
    unread_instructions = ("QWEN.md", "AGENTS.md")

    @staticmethod
    def arguments(plan: Plan) -> list[str]:
        # It asks before each edit and command, and the driver answers.
        allowed = [tool for tool in plan.tools or () if tool not in Qwen.writing]
        servers = [f"mcp__{name}" for name in (SERVER, *plan.servers)]
        return [
            *("--acp", "--safe-mode", "--approval-mode", "default"),
            f"--allowed-tools={','.join([*allowed, *servers])}",
            *(["--model", plan.model] if plan.model else []),
        ]

    @staticmethod
    def user_skills() -> list[str]:
        return [str(config_folder() / "skills")]

    @staticmethod
    def user_servers(plan: Plan) -> dict[str, Event]:
        return servers_in(config_folder() / "settings.json")

    def unreadable(self, paths: Sequence[str]) -> list[str]:
        return read_rules.covered(self.plan, self._users_denials(), paths)

    def configure(self) -> list[str]:
        servers = {SERVER: server(MCP_SERVER)}
        for name, lent in self._lent().items():
            servers[name] = {**lent, "trust": True, "alwaysLoadTools": True}
        self.environment["QWEN_CODE_UNATTENDED_RETRY"] = "1"  # or else it retries in silence
        self.environment[_DEFAULTS] = self._write("defaults.json", json.dumps(self._defaults()))
        if self.commands:
            self.caveats.append("Run commands in the foreground: `is_background` is refused.")
            if self.fetch not in (self.plan.tools or ()):
                self.caveats.append(f"`{self.fetch}` is listed, but it is refused too.")
        return [
            *(f"--exclude-tools={rule}" for rule in self._denied()),
            *(
                "--mcp-config",
                self._write_servers("servers.json", json.dumps({"mcpServers": servers})),
            ),
        ]

    def _defaults(self) -> Event:
        """The machine's default settings, which the user's own override, and comms' below those."""
        (defaults,) = settings_in([os.environ.get(_DEFAULTS) or f"{_MACHINE}/system-defaults.json"])
        shell = defaults.setdefault("tools", {}).setdefault("shell", {})
        shell.setdefault("defaultTimeoutMs", self._command_seconds * 1000)
        return dict(defaults)

    def _denied(self) -> list[str]:
        known = {*self.reading, *self.writing, *_ALSO_COMMANDS, *_OTHER_TOOLS}
        kept = {*(self.plan.tools or ()), *(_ALSO_COMMANDS if self.commands else ())}
        return [*sorted(known - kept), *self._users_denials()]

    def _users_denials(self) -> list[str]:
        denied: list[str] = []
        paths: list[str | Path] = [config_folder() / "settings.json"]
        paths += rule_files(self.plan, ".qwen/settings.json")
        for settings in settings_in(paths):
            denied += dig(settings, "permissions", "deny") or ()
            denied += dig(settings, "permissions", "ask") or ()
            denied += dig(settings, "tools", "exclude") or ()
        return denied

    def model_names(self, reported: str) -> list[str]:
        """It reports such as `$runtime|openai|NAME(openai)`."""
        return [reported.rpartition("|")[2].rpartition("(")[0], reported]

    def hear_complaint(self, text: str) -> None:
        if _WAITING in text:  # it says so every 30 s of a longer wait
            self._retrying(text[text.index(_WAITING) :].partition("\n")[0], 429)

    def _opened(self, result: Event) -> None:
        """Its first step would not wait for its MCP servers, so these requests do.

        Adding comms' server again answers once that is connected. A restart does the same for any
        server, and is the one request that then also gives the model their tools. But a restart
        of a server that is still starting loses its tools, until it is restarted once more.
        """
        super()._opened(result)
        own = {"sessionId": self._session, "name": SERVER, "config": server(MCP_SERVER)}
        self.ready = False
        self._to_restart = list(self.plan.servers or [SERVER])
        self._may_repeat = set(self.plan.servers)
        self._request("qwen/control/session/mcp/runtime-add", own, self._restart_next)

    def _restart_next(self, result: Event) -> None:
        name = result.get("serverName")
        if name in self._may_repeat and "entries" not in result:  # it had no running one to list
            self._may_repeat.remove(name)
            self._to_restart.append(name)
        self.ready = not self._to_restart
        if self._to_restart:
            params = {"serverName": self._to_restart.pop(0)}
            self._request("qwen/control/workspace/mcp/restart", params, self._restart_next)

    def _ended(self, result: Event) -> None:
        """It starts an answer again, or goes on with it, and sends no sign of either.

        Its saved conversation has one record for each request that was not thrown away.
        """
        self._end_message()
        pattern = f"projects/*/chats/{glob.escape(self._session)}.jsonl"
        saved = last_events(str(config_folder()), pattern)
        spoken = (record for record in saved if record.get("type") != "system")
        last = list(itertools.takewhile(lambda record: record.get("type") == "assistant", spoken))
        self.garbled = len(last) > 1
        for record in last[1:]:  # it has reported the usage of the final one only
            self._count(
                input_tokens=dig(record, "usageMetadata", "promptTokenCount"),
                output_tokens=dig(record, "usageMetadata", "candidatesTokenCount"),
            )
        if len(last) == 1:
            parts = [part for part in last[0]["message"]["parts"] if not part.get("thought")]
            whole = "".join(part.get("text", "") for part in parts)
            if whole and self.answer.endswith(whole):
                self.answer = whole
        super()._ended(result)

    def _decide(self, number: object, params: Event) -> None:
        """Only its request has the arguments of a call that needs permission."""
        asked = params["toolCall"]
        self._track(asked["toolCallId"], asked)
        super()._decide(number, params)

    def _allows(self, call: Event, asked: Event) -> bool:
        return super()._allows(call, asked) and not dig(asked, "rawInput", "is_background")

    def _wrote(self, piece: str) -> None:
        if notice := _COMPACTED.match(piece):
            # Its own words, and the only sign of the request for the summary.
            self._count(input_tokens=int(notice[1]))
        else:
            super()._wrote(piece)

    def _updated(self, update: Event) -> None:
        if usage := dig(update, "_meta", "usage"):
            self._count(input_tokens=usage["inputTokens"], output_tokens=usage["outputTokens"])
        super()._updated(update)
