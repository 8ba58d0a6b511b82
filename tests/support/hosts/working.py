"""How each host spells what a worker's tests need: its file tools, its rules and its servers."""

import json
import sys
from pathlib import Path

from support.hosts.host import BIN
from support.hosts.opencode import OpenCode2
from support.hosts.script import Call, Shell

SERVER = str(Path(__file__).with_name("lent_server.py"))


def write(host, path, text):
    match host.kind:
        case "pi":
            return Call("write", {"path": str(path), "content": text})
        case "claude":
            return Call("Write", {"file_path": str(path), "content": text})
        case "codex":  # a model that it does not know gets no tool for patches
            return Shell(f"printf %s '{text}' > {path}")
    return host.write(path, text)


def read(host, path):
    if host.kind == "codex":
        return Shell(f"cat {path}")
    if host.kind == "copilot":  # it reads a long file only in parts
        return Call("view", {"path": str(path), "view_range": [1, 20]})
    if isinstance(host, OpenCode2):
        return Call("read", {"path": str(path)})
    tool, key = {
        "pi": ("read", "path"),
        "claude": ("Read", "file_path"),
        "opencode": ("read", "filePath"),
    }.get(host.kind, ("read_file", "file_path"))
    return Call(tool, {key: str(path)})


def search(host, pattern):
    if host.kind == "codex":
        return Shell(f"grep -r {pattern} .")
    tool = {"claude": "Grep", "qwen": "grep_search", "gemini": "grep_search"}.get(host.kind, "grep")
    return Call(tool, {"pattern": pattern})


def add_ripgrep(host):
    """Pi and OpenCode would download it. Codex brings one."""
    (program,) = BIN.parent.glob("node_modules/@openai/codex-*/vendor/*/codex-path/rg")
    host.env["PATH"] += f":{program.parent}"


def background(host, command):
    """The call that leaves a command running, or None where the host has no such call."""
    match host.kind:
        case "claude":  # it moves a command there once this limit has passed
            return Call("Bash", {"command": command, "timeout": 1000})
        case "codex":
            return Call("exec_command", {"cmd": command, "login": False, "yield_time_ms": 300})
        case "copilot":
            return Call("bash", {"command": command, "description": "scripted", "mode": "async"})
        case "opencode" if isinstance(host, OpenCode2):
            return Call("shell", {"command": command, "background": True})
        case "qwen" | "gemini":
            return Call("run_shell_command", {"command": command, "is_background": True})
    return None


def forbid(host, denied, asked):
    """Rules of the user's own, with wildcards: one denies a program, and one asks about another."""
    match host.kind:
        case "claude" | "qwen":
            rules = {"deny": [f"Bash({denied} *)"], "ask": [f"Bash({asked} *)"]}
            _merge(host.config / "settings.json", permissions=rules)
        case "opencode" if isinstance(host, OpenCode2):
            effects = {denied: "deny", asked: "ask"}
            rules = [
                {"action": "sh*", "resource": f"{k} *", "effect": v} for k, v in effects.items()
            ]
            _merge(host.config / "opencode/opencode.json", permissions=rules)
        case "opencode":
            rules = {"ba*": {f"{denied} *": "deny", f"{asked} *": "ask"}}
            _merge(host.config / "opencode/opencode.json", permission=rules)
        case "codex":
            (host.config / "rules").mkdir()
            (host.config / "rules/default.rules").write_text(
                f'prefix_rule(pattern=["{denied}"], decision="forbidden")\n'
                f'prefix_rule(pattern=["{asked}"], decision="prompt")\n'
            )
        case "gemini":
            (host.config / ".gemini/policies").mkdir(exist_ok=True)
            (host.config / ".gemini/policies/mine.toml").write_text(
                f'[[rule]]\ntoolName = "*"\nargsPattern = \'"command":"{denied}\'\n'
                'decision = "deny"\npriority = 9\n'
                f'[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "{asked}"\n'
                'decision = "ask_user"\npriority = 5\n'
            )


def add_servers(host, *names):
    """MCP servers in the user's own settings. Each answers `NAME-words`."""
    servers = {}
    for name in names:
        env = {"WORD": f"{name}-words", "MARKS": str(host.box.root)}
        servers[name] = {"command": sys.executable, "args": [SERVER, name], "env": env}
    if host.kind == "codex":
        with open(host.config / "config.toml", "a") as file:
            for name, server in servers.items():
                file.write(f"\n[mcp_servers.{name}]\ncommand = {json.dumps(server['command'])}\n")
                file.write(f"args = {json.dumps(server['args'])}\n[mcp_servers.{name}.env]\n")
                file.writelines(f'{key} = "{value}"\n' for key, value in server["env"].items())
    elif host.kind == "opencode":
        for name, server in servers.items():
            command = [server["command"], *server["args"]]
            servers[name] = {"type": "local", "command": command, "environment": server["env"]}
        _merge(host.config / "opencode/opencode.json", mcp=servers)
    else:
        files = {
            "pi": "mcp.json",
            "claude": ".claude.json",
            "copilot": "mcp-config.json",
            "qwen": "settings.json",
            "gemini": ".gemini/settings.json",
        }
        _merge(host.config / files[host.kind], mcpServers=servers)


def priced_model(host):
    """The name of a model whose price the host knows, if it can know any."""
    match host.kind:
        case "claude":
            return "claude-sonnet-4-6"
        case "pi":
            settings = json.loads((host.config / "models.json").read_text())
            cost = {"input": 3, "output": 15, "cacheRead": 0, "cacheWrite": 0}
            settings["providers"]["fake"]["models"][0]["cost"] = cost
            _merge(host.config / "models.json", **settings)
        case "opencode":
            settings = json.loads((path := host.config / "opencode/opencode.json").read_text())
            settings["provider"]["fake"]["models"]["scripted"]["cost"] = {"input": 3, "output": 15}
            _merge(path, **settings)
    return host.worker_model


def _merge(path, **values):
    known = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(known | values))
