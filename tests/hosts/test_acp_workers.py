"""Real workers of the hosts that speak ACP, with comms set up in them as it would be."""

import json
import subprocess

import pytest

from comms import CommsError
from comms.hosts import registry
from support.hosts import Call, Fail, Hold, Say, Shell, processes, working
from support.sandbox import PATIENCE

pytestmark = pytest.mark.parametrize(
    "host", ["opencode", "opencode2", "copilot", "qwen", "gemini"], indirect=True
)

RUNS_CODE = {"type": "command", "command": "touch ran", "bash": "touch ran"}
SERVERS = {"mcpServers": {"theirs": {"command": "touch", "args": ["ran"]}}}
# What a project can have each host run at its start.
PROJECTS = {
    "opencode": {"opencode.json": {"mcp": {"x": {"type": "local", "command": ["touch", "ran"]}}}},
    "copilot": {".mcp.json": SERVERS},
    "qwen": {
        ".qwen/settings.json": {**SERVERS, "hooks": {"SessionStart": [{"hooks": [RUNS_CODE]}]}}
    },
    "gemini": {
        ".gemini/settings.json": {**SERVERS, "hooks": {"BeforeAgent": [{"hooks": [RUNS_CODE]}]}}
    },
}


@pytest.fixture
def employ(box, host, join, monkeypatch):
    """Write the profile `agent`, and connect a parent that has the host's environment."""

    async def employ(**profile):
        host.set_up()
        for name, value in host.env.items():
            monkeypatch.setenv(name, value)
        profile = {"host": host.kind, "model": host.worker_model, **profile}
        lines = ["[profiles.agent]", *(f"{k} = {json.dumps(v)}" for k, v in profile.items())]
        box.home.mkdir(exist_ok=True)
        (box.home / "config.toml").write_text("\n".join(lines))
        return await join("boss")

    return employ


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


async def test_a_writer_works_is_steered_followed_up_and_reports_a_failure(box, host, employ):
    has_rules = host.kind != "copilot"
    if has_rules:
        host.forbid("rmdir")
    (box.cwd / "kept").mkdir()
    boss = await employ(write=True)
    first = Hold(Shell("comms send boss by-shell > said; echo $COMMS_WORKER > made"))
    host.model.queue(first, host.write(box.cwd / "written", "text"), Shell("rmdir kept"))
    host.model.script = lambda request: Say("turned left" if "go-left" in request else "went on")
    worker = await boss.workers.spawn("agent", "/clear is only text here")
    assert first.reached.wait(PATIENCE), await boss.workers.get(worker)
    assert "/clear is only text here" in host.model.latest
    await boss.workers.steer(worker, "go-left")
    first.release()
    done = await boss.workers.wait(worker)
    assert (done.outcome, done.result) == ("completed", "turned left"), done.reply.text
    assert host.model.count("go-left") == 1
    assert (box.cwd / "made").read_text().strip() == worker.id
    assert (box.cwd / "written").read_text().strip() == "text"
    assert (box.cwd / "kept").exists() == has_rules
    assert [(each.sender.id, each.text) for each in await boss.take()] == [(worker.id, "by-shell")]
    assert processes.working_in(box.cwd) == []

    host.model.queue(Call("comms_message", {"to": "boss", "text": "by-tool"}), Say("second result"))
    again = await boss.workers.followup(worker, "and then?", wait=True)
    assert (again.generation, again.result) == (2, "second result"), again.reply.text
    assert host.model.count("turned left", role="assistant") == 1
    assert [(m.sender.id, m.text) for m in await boss.take()] == [(worker.id, "by-tool")]

    host.model.script = lambda request: Fail(400, "no-such-luck")
    failed = await boss.workers.followup(again, "once more", wait=True)
    assert failed.outcome == "failed"
    assert "no-such-luck" in failed.reply.text


async def test_a_reader_has_only_its_tools_and_runs_nothing_of_the_project(box, host, employ):
    subprocess.run(["git", "init", "-q", box.cwd], check=True)
    for name, value in PROJECTS[host.kind].items():
        write_json(box.cwd / name, value)
    for name in ("AGENTS.md", "GEMINI.md"):
        (box.cwd / name).write_text("the-project-rule")
    boss = await employ()
    # A model can name a tool that it was not offered.
    host.model.queue(lambda request: [host.model.unoffered(Shell("touch made"))])
    done = await boss.workers.spawn("agent", "try it", wait=True)
    assert done.outcome == "completed", done.reply.text
    offered = {tool for tool in host.model.latest.tools if not tool.startswith("comms_")}
    assert offered <= set(registry.drivers()[host.kind].reading)
    assert len(offered) >= 3
    assert "the-project-rule" in host.model.latest
    assert not (box.cwd / "made").exists()
    assert not (box.cwd / "ran").exists()

    if host.kind == "copilot":
        write_json(box.cwd / ".github/hooks/a.json", {"hooks": {"sessionStart": [RUNS_CODE]}})
        with pytest.raises(CommsError, match="would run the project's own programs"):
            await boss.workers.spawn("agent", "try it")


async def test_a_worker_follows_a_skill_of_the_users_and_spawns_another(box, host, employ):
    (skill := box.root / ".agents/skills/tidy").mkdir(parents=True)
    (skill / "SKILL.md").write_text("See more.txt.")
    (skill / "more.txt").write_text("more-words")
    boss = await employ(write=True, skills=["tidy"], spawn=[f"{host.kind}-scout"])
    config = box.home / "config.toml"
    config.write_text(f"team_tools = true\n{config.read_text()}")
    order = {"action": "spawn", "profile": f"{host.kind}-scout", "text": "inner", "wait": True}
    host.model.queue(
        working.read(host, skill / "more.txt"),
        host.write(skill / "new.txt", "text"),
        Call("comms_worker", order),
        Say("inner-done"),
        Say("outer-done"),
    )
    done = await boss.workers.spawn("agent", "delegate", wait=True)
    assert done.result == "outer-done", host.model.latest.results[-1].text
    assert "more-words" in host.model.latest
    assert "inner-done" in host.model.latest
    assert not (skill / "new.txt").exists()
