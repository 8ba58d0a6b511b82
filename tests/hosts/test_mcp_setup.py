"""comms setup and comms doctor, through the real installers of Claude Code and Codex."""

import json
import os
import shutil
import tomllib

import pytest

from support.hosts import Call, agents
from support.python import python_with


def settings(host):
    if host.kind == "codex":
        return tomllib.loads((host.config / "config.toml").read_text())
    found = json.loads((host.config / "settings.json").read_text())
    return {key: value for key, value in found.items() if value != {}}


def files(host):
    return {path: path.read_bytes() for path in host.box.root.rglob("*") if path.is_file()}


def setup(host, *flags, **env):
    return host.box.json(None, "setup", host.kind, *flags, env=host.env | env)["changes"]


def checks(host):
    found = host.box.json(None, "doctor", env=host.env, status=None)["checks"]
    return [check for check in found if check["subject"].lower().startswith(host.kind)]


def has_tools(host):
    host.headless("hello")
    return "comms_ask" in host.model.latest.tools


def test_setup_previews_applies_once_and_removes_leaving_other_settings(mcp_host):
    host, untouched, before = mcp_host, files(mcp_host), settings(mcp_host)
    preview = setup(host)
    assert files(host) == untouched

    assert setup(host, "--apply") == preview != []
    applied = files(host)
    assert setup(host, "--apply") == []
    assert ", set up" in checks(host)[0]["detail"]
    assert files(host) == applied
    assert has_tools(host)

    assert setup(host, "--remove") != []
    assert setup(host, "--remove") == []
    assert settings(host) == before
    assert "not set up" in checks(host)[0]["detail"]
    assert not has_tools(host)


def test_setup_mends_what_doctor_finds_after_the_home_is_deleted(mcp_host, box):
    mcp_host.set_up()
    box.delete_home()
    assert not checks(mcp_host)[0]["ok"]
    mcp_host.set_up()
    assert checks(mcp_host)[0]["ok"]
    assert has_tools(mcp_host)


def test_setup_moves_to_another_home_and_the_host_uses_it(mcp_host, box):
    mcp_host.set_up()
    other = {"COMMS_HOME": str(box.root / "another home's place")}
    assert setup(mcp_host, "--apply", **other) != []
    assert setup(mcp_host, **other) == []
    box.delete_home()
    box.run("there", "name", "there", env=other)
    mcp_host.model.queue(Call("comms_peers"))
    mcp_host.headless("who is there?", env=other)
    assert "there (id there)" in mcp_host.model.latest.results[0].text
    assert not box.home.exists()


def test_headless_claude_code_waits_for_a_server_that_is_slow_to_start(claude, box):
    slow = "import sys, time\nif 'mcp' in sys.orig_argv:\n    time.sleep(3)\n"
    python = python_with(box.root / "slow", slow)
    box.run(None, "setup", "claude", "--apply", env=claude.env, python=python)
    assert has_tools(claude)


def test_setup_enables_a_plugin_that_was_disabled(claude):
    claude.set_up().run("plugin", "disable", "comms@comms")
    assert not checks(claude)[0]["ok"]
    assert has_tools(claude.set_up())


def test_setup_works_before_the_host_has_ever_run(mcp_host):
    shutil.rmtree(mcp_host.config)
    assert setup(mcp_host, "--apply") != []
    assert setup(mcp_host) == []


@pytest.mark.ci
def test_codex_still_starts_once_comms_is_uninstalled(codex, box):
    python = python_with(box.root / "doomed", "")
    box.run(None, "setup", "codex", "--apply", env=codex.env, python=python)
    assert has_tools(codex)
    shutil.rmtree(box.root / "doomed")
    agent = agents.Agent(codex, codex.tui(), "")
    assert "comms_ask" not in agent.prompt("hello").tools
    agent.tui.wait("codex plugin remove comms@comms")


def test_read_only_settings_fail_set_up_which_says_what_to_add(host, box):
    name = {"codex": "config.toml"}.get(host.kind, "settings.json")
    (store := box.root / "store").mkdir()
    settings = host.config / name
    (store / name).write_text(settings.read_text() if settings.exists() else "{}")
    settings.unlink(missing_ok=True)
    settings.symlink_to(store / name)
    (store / name).chmod(0o400)
    store.chmod(0o500)
    try:
        if os.access(store, os.W_OK):
            pytest.skip("root can write anywhere")
        error = box.json(None, "setup", host.kind, "--apply", env=host.env, status=1)["error"]
    finally:
        store.chmod(0o700)
    first, _, change = error["message"].partition("\n")
    assert first == f"{settings} is read-only."

    # What it says to add is enough.
    (store / name).chmod(0o600)
    if host.kind == "codex":
        tables, _, line = change.partition("\nPut this above its first table:\n")
        settings.write_text(f"{line}\n{settings.read_text()}" + tables.partition("\n")[2])
    elif host.kind == "claude":
        merged = json.loads(settings.read_text()) | json.loads(change.partition(": ")[2])
        settings.write_text(json.dumps(merged))
    else:
        merged = json.loads(settings.read_text()) | {"packages": [change.split('"')[1]]}
        settings.write_text(json.dumps(merged))
    (store / name).chmod(0o400)
    store.chmod(0o500)
    try:
        setup(host, "--apply")
        assert has_tools(host)
    finally:
        store.chmod(0o700)


def test_a_shell_prefix_and_a_foreign_python_path_leave_claude_codes_hooks_working(
    claude, peer, box
):
    (prefix := box.root / "logged").write_text('#!/bin/sh\nsh -c "$1"\nexit $?\n')
    prefix.chmod(0o700)
    (box.root / "foreign").mkdir()
    (box.root / "foreign" / "msgpack.py").write_text("raise SystemExit('the wrong msgpack')")
    env = {"CLAUDE_CODE_SHELL_PREFIX": str(prefix), "PYTHONPATH": str(box.root / "foreign")}
    agent = agents.start(claude, peer, env=env)
    claude.model.script = agents.reader(str.upper)
    assert peer.ask(agent.id, "awake?", subject="Hi").reply.text == "AWAKE?"
