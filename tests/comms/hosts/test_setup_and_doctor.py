"""What needs no real host. tests/hosts runs the real installers."""

import contextlib
import json
import sqlite3
import tomllib

import pytest

from comms.hosts import registry
from comms.hosts.claude.setup import RULE
from support.hosts import processes
from support.python import python_with


@pytest.fixture
def program(box):
    """`program("claude", script)` puts a shell script of that name on the sandbox's PATH."""
    (folder := box.root / "bin").mkdir()
    box.env["PATH"] = f"{folder}:{box.env['PATH']}"

    def install(name, script="echo 1.2.3"):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o700)
        (box.root / f".{name}").mkdir()
        return box.root / f".{name}"

    return install


def files(box):
    found = [path for path in box.root.rglob("*") if path.is_file()]
    return {path: (path.stat().st_mode, path.read_bytes()) for path in found}


def failures(box):
    """Doctor's failures by subject. Each has a next action, and looking changed nothing."""
    before = files(box)
    done = box.run(None, "doctor", "--json", status=None)
    assert files(box) == before
    failed = [check for check in json.loads(done.stdout)["checks"] if not check["ok"]]
    assert done.returncode == bool(failed)
    assert all(check["next_action"] for check in failed)
    return {check["subject"]: check["detail"] for check in failed}


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_preview_changes_nothing_and_a_missing_host_is_named(box, program, host):
    box.env["PATH"] = str(box.root / "bin")
    assert f"no {host} on PATH" in box.run(None, "setup", host, "--apply", status=1).stderr
    assert "Nothing changed" in box.run(None, "setup", host, "--remove").stdout
    program(host, "exit 1")
    before = files(box)
    assert f"{host} plugin marketplace add" in box.run(None, "setup", host).stdout
    assert files(box) == before
    assert not box.home.exists()


def test_a_failing_installer_is_quoted_and_nothing_after_it_is_done(box, program):
    folder = program("claude", "echo plugins are off by policy >&2; exit 1")
    assert "off by policy" in box.run(None, "setup", "claude", "--apply", status=1).stderr
    assert list(folder.iterdir()) == []


def test_setup_keeps_a_linked_settings_file_as_people_save_it(box, program):
    mine = {"theme": "é", "permissions": {"allow": ["Bash"], "deny": ["Read(.env)"]}}
    real = box.root / "dotfiles.json"
    real.write_bytes(b"\xef\xbb\xbf" + json.dumps(mine, indent=1).replace("\n", "\r\n").encode())
    real.chmod(0o640)
    (link := program("claude") / "settings.json").symlink_to(real)

    box.run(None, "setup", "claude", "--apply")
    assert json.loads(real.read_bytes())["permissions"]["allow"] == ["Bash", RULE]
    assert len(list(box.home.rglob("SKILL.md"))) == 2
    box.run(None, "setup", "claude", "--remove")
    assert json.loads(real.read_bytes()) == mine
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert not list(box.home.rglob("SKILL.md"))


@pytest.mark.parametrize(
    ("host", "name", "content", "cause"),
    [
        ("claude", "settings.json", b'{"a": 1,}', "not valid JSON"),
        ("claude", "settings.json", b'{"permissions": {"allow": "Bash"}}', "a list"),
        ("claude", "settings.json", "{}".encode("utf-16"), "not UTF-8"),
        ("codex", "config.toml", b"model = ", "not valid TOML"),
    ],
)
def test_unreadable_settings_are_named_and_left_alone(box, program, host, name, content, cause):
    (program(host) / name).write_bytes(content)
    before = files(box)
    error = box.json(None, "setup", host, "--apply", status=1)["error"]["message"]
    assert name in error
    assert cause in error
    assert files(box) == before
    assert list(failures(box).values()) == [error]


def test_doctor_passes_a_new_machine_and_starts_nothing(box, program):
    program("codex", "echo codex-cli 1.2.3")
    assert failures(box) == {}
    said = box.run(None, "doctor").stdout
    assert "? Codex        version 1.2.3, not set up" in said
    assert "✓ Fence" in said
    assert not box.home.exists()
    assert box.brokers() == []


def test_doctor_reads_the_store_of_a_running_a_killed_and_a_stopped_broker(box):
    pid = box.json("a", "status")["broker"]["pid"]
    assert f"pid {pid}" in box.run(None, "doctor").stdout
    processes.kill(box.brokers())
    assert failures(box) == {}
    box.run(None, "status")
    box.run(None, "broker", "stop")
    assert failures(box) == {}
    assert box.brokers() == []


def test_doctor_names_every_fault_and_repairs_none(box):
    box.run("a", "status")
    processes.kill(box.brokers())
    with contextlib.closing(sqlite3.connect(box.home / "comms.db")) as store:
        store.execute("PRAGMA user_version = 999")
    box.home.chmod(0o755)
    (box.home / "config.toml").write_text('inbound = "maybe"\n')
    found = failures(box)
    assert "755" in found["Permissions"]
    assert "inbound" in found["Config"]
    assert "format 999" in found["Store"]
    assert box.home.stat().st_mode & 0o777 == 0o755

    (box.home / "comms.db").write_bytes(b"not a database" * 100)
    (box.home / "config.toml").write_text('[profiles.coder]\nhost = "nothing"\n')
    found = failures(box)
    assert "damaged" in found["Store"]
    assert "coder" in found["Profiles"]


def test_doctor_names_a_home_that_is_a_file(box):
    box.home.write_text("")
    assert failures(box) == {"Home": f"{box.home} is not a folder."}


def test_doctor_names_a_broker_that_has_lost_its_socket(box):
    box.run("a", "status")
    brokers = box.brokers()
    for broker in brokers:
        broker.suspend()
    (box.home / "broker.sock").unlink()
    assert "holds the lock" in failures(box)["Broker"]
    assert box.brokers() == brokers


def test_bare_setup_offers_each_installed_host_and_the_team_tools(box, program):
    box.env["PATH"] = str(box.root / "bin")
    assert "no agent host on PATH" in box.run(None, "setup", status=1).stderr
    settings = program("claude") / "settings.json"
    program("codex", "echo plugins are off by policy >&2; exit 1")
    before = files(box)
    previews = box.json(None, "setup")["hosts"]
    assert [(each["host"], each["applied"]) for each in previews] == [
        *(("claude", False), ("codex", False))
    ]
    assert files(box) == before

    box.home.mkdir(0o700)
    (config := box.home / "config.toml").write_bytes(b"# mine\r\n[effort_seconds]\r\nquick = 5\r\n")
    claude, codex = box.json(None, "setup", "--apply", "--team-tools", status=1)["hosts"]
    assert claude["applied"]
    assert RULE in settings.read_text()
    assert "off by policy" in codex["error"]["message"]
    assert (
        config.read_bytes() == b"team_tools = true\r\n# mine\r\n[effort_seconds]\r\nquick = 5\r\n"
    )

    config.write_text("team_tools=false # not yet\n")
    box.run(None, "setup", "claude", "--apply", "--team-tools")
    assert config.read_text() == "team_tools=true # not yet\n"


def test_pi_that_reports_success_and_saves_nothing_fails_set_up(box, program):
    program("pi", "echo Installed")
    error = box.json(None, "setup", "pi", "--apply", status=1)["error"]
    assert "did not change" in error["message"]
    assert f'Add "{box.root}/.pi/agent/comms"' in error["next_action"]


def test_doctor_names_a_host_that_is_too_old_and_an_adapter_that_does_not_start(box, program):
    (folder := program("pi", "echo 0.9.10") / "agent").mkdir()
    (folder / "settings.json").write_text('{"packages": ["comms"]}')
    breaks = (
        "import os, sys\nif sys.orig_argv[-1] == 'pi': os.write(2, b'no pydantic'); os._exit(1)"
    )
    python = python_with(box.root / "broken", breaks)
    assert "older than" in box.run(None, "setup", "pi", "--apply", python=python).stderr
    said = box.run(None, "doctor", python=python, status=1).stdout
    assert "0.9.10 is older than 1.10.0" in said
    assert "its adapter does not start: no pydantic" in said

    (box.root / "bin/pi").write_text("#!/bin/sh\necho 1.10.2\n")
    box.run(None, "setup", "pi", "--apply")
    assert failures(box) == {}
    assert box.brokers() == []


def test_doctor_vouches_only_for_the_tested_version_and_an_unknown_major_is_named(box, program):
    def finding(version):
        (box.root / "bin/qwen").write_text(f"#!/bin/sh\necho {version}\n")
        checks = box.json(None, "doctor", status=None)["checks"]
        return [check for check in checks if check["subject"] == "Qwen Code"][-1]

    program("qwen", "echo 7.0.0")
    assert "major version" in box.run(None, "setup", "qwen", "--apply").stderr
    assert "major version" in box.run(None, "profiles").stdout
    unknown = finding("7.0.0")
    assert "7.0.0 is a major version that comms does not know" in unknown["detail"]
    assert not unknown["ok"]
    assert {"ok": True, "tried": False}.items() <= finding("0.99.0").items()
    assert {"ok": True, "tried": True}.items() <= finding(registry.host("qwen").tested).items()


def test_codex_is_told_to_end_left_threads_unless_its_user_has_chosen_a_delay(box, program):
    mine = b"# mine\r\n[tui]\r\nanimations = false\r\n"
    (config := program("codex") / "config.toml").write_bytes(mine)
    box.run(None, "setup", "codex", "--apply")
    assert tomllib.loads(config.read_text())["thread_unload_delay_secs"] == 0
    box.run(None, "setup", "codex", "--remove")
    assert config.read_bytes() == mine

    config.write_text('thread_unload_delay_secs = 5\n[plugins."comms@comms"]\nenabled = true\n')
    assert "mail wakes none" in box.run(None, "setup", "codex", "--apply").stderr
    assert tomllib.loads(config.read_text())["thread_unload_delay_secs"] == 5
