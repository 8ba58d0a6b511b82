"""comms setup and comms doctor, through the real installers of Claude Code and Codex."""

import json
import shutil
import tomllib

from support.hosts import Call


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
    assert checks(host)[0]["detail"].endswith(", set up")
    assert files(host) == applied
    assert has_tools(host)

    assert setup(host, "--remove") != []
    assert setup(host, "--remove") == []
    assert settings(host) == before
    assert "not set up" in checks(host)[0]["detail"]
    assert not has_tools(host)


def test_setup_mends_what_doctor_finds_after_the_home_is_deleted(mcp_host, box):
    mcp_host.set_up()
    shutil.rmtree(box.home)
    assert not checks(mcp_host)[0]["ok"]
    mcp_host.set_up()
    assert checks(mcp_host)[0]["ok"]
    assert has_tools(mcp_host)


def test_setup_moves_to_another_home_and_the_host_uses_it(mcp_host, box):
    mcp_host.set_up()
    other = {"COMMS_HOME": str(box.root / "another home's place")}
    assert setup(mcp_host, "--apply", **other) != []
    assert setup(mcp_host, **other) == []
    shutil.rmtree(box.home)
    box.run("there", "name", "there", env=other)
    mcp_host.model.queue(Call("comms_peers"))
    mcp_host.headless("who is there?", env=other)
    assert "there (id there)" in mcp_host.model.latest.results[0].text
    assert not box.home.exists()


def test_headless_claude_code_waits_for_a_server_that_is_slow_to_start(claude, box):
    slow = "import sys, time\nif 'mcp' in sys.orig_argv:\n    time.sleep(3)\n"
    (box.root / "sitecustomize.py").write_text(slow)
    claude.set_up().env["PYTHONPATH"] = str(box.root)
    assert has_tools(claude)


def test_setup_enables_a_plugin_that_was_disabled(claude):
    claude.set_up().run("plugin", "disable", "comms@comms")
    assert not checks(claude)[0]["ok"]
    assert has_tools(claude.set_up())


def test_setup_works_before_the_host_has_ever_run(mcp_host):
    shutil.rmtree(mcp_host.config)
    assert setup(mcp_host, "--apply") != []
    assert setup(mcp_host) == []
