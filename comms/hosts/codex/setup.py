"""Put comms into Codex. Its own installer makes every change to its settings."""

import os
import tomllib
from pathlib import Path
from typing import Any

from comms.hosts import plugin
from comms.hosts.codex import HOST
from comms.hosts.dialect import dig
from comms.hosts.events import HOOK_TOOL, WORKER
from comms.hosts.plugin import ID, NAME, Plugin
from comms.hosts.steps import Finding, Step, program
from comms.protocol import limits
from comms.system.home import Home
from comms.system.identity import MARK

_SERVER = {
    "required": True,  # else the first turn may start without the tools
    "tool_timeout_sec": int(limits.TIMEOUT_MAX) + 300,
    "omit_tools_from": ["code_mode", "deferred"],  # else a long call's result is lost
    "default_tools_approval_mode": "approve",
    # Codex scrubs the environment. A wake runs `codex queue`, which needs CODEX_HOME.
    "env_vars": ["COMMS_HOME", "COMMS_SCOPE", MARK, WORKER, "CODEX_HOME"],
}
# event: its fields beyond the common ones. Codex fails a hook that names one which is absent.
_EVENTS = {
    "UserPromptSubmit": ["prompt"],
    "PreToolUse": ["tool_name", "tool_use_id"],
    "PostToolUse": ["tool_name", "tool_use_id"],
    "Stop": [],
    "Interrupt": [],
}


def _hooks() -> plugin.Hooks:
    """Each calls the session's own server, but for SessionEnd, which must be a command."""
    hooks = {"SessionEnd": plugin.command(HOST, timeout=3)}
    for event, fields in _EVENTS.items():
        names = "hook_event_name", "session_id", "permission_mode", *fields
        hooks[event] = {
            "type": "mcp_tool",
            "server": NAME,
            "tool": HOOK_TOOL,
            "input": {name: f"${{{name}}}" for name in names},
        }
    return {event: [{"hooks": [hook]}] for event, hook in hooks.items()}


def plan(home: Home, remove: bool) -> list[Step]:
    ours, config = Plugin(home, HOST, _SERVER, _hooks()), _config()
    source = dig(config, "marketplaces", NAME, "source")
    enabled = dig(config, "plugins", ID, "enabled")
    if remove:
        steps = [] if enabled is None else [ours.installer("remove", ID)]
        return steps + ours.registering(source, remove) + ours.deleting()
    program(HOST)
    steps = ours.writing() + ours.registering(source, remove)
    if not _folder().is_dir():
        steps.insert(0, Step(f"Create {_folder()}", lambda: _folder().mkdir(0o700, parents=True)))
    copied = (_folder() / "plugins" / "cache" / NAME / NAME / ours.version).is_dir()
    return [*steps, ours.installer("add", ID)] if steps or not (enabled and copied) else []


def check(home: Home) -> list[Finding]:
    config = _config()
    installed = dig(config, "plugins", ID) is not None
    found = [plugin.finding(HOST, installed, plan(home, remove=False))]
    trusted = [
        key
        for key, state in (dig(config, "hooks", "state") or {}).items()
        if key.startswith(f"{ID}:") and dig(state, "trusted_hash")
        if dig(state, "enabled") is not False
    ]
    if installed and len(trusted) < len(_hooks()):
        detail = "the hooks are not trusted yet, so mail wakes nothing"
        fix = "Start codex, and trust them when it asks, or in /hooks."
        found.append(Finding(HOST.title, False, detail, fix))
    return found


def _folder() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def _config() -> dict[str, Any]:
    path = _folder() / "config.toml"
    try:
        return tomllib.loads(plugin.read(path))
    except tomllib.TOMLDecodeError as error:
        raise plugin.unreadable(path, f"it is not valid TOML: {error}") from None
