"""A real worker of each host, with comms not set up in it unless a test says so."""

import json
import re
import subprocess
import time

import psutil
import pytest

from comms.client.workers import Workers
from comms.plans import terms
from support.hosts import Call, Fail, Hold, Say, Shell, processes, working
from support.sandbox import PATIENCE

MODELS = {"pi": "fake/scripted", "claude": "scripted", "codex": "scripted"}
READ_ONLY = {"pi": {"read", "grep", "find", "ls"}, "claude": {"Read", "Grep", "Glob"}}


@pytest.fixture
def employ(box, host, join, monkeypatch):
    """Write the profile `agent`, and connect a parent that has the host's environment."""

    async def employ(**profile):
        for name, value in host.env.items():
            monkeypatch.setenv(name, value)
        profile = {"host": host.kind, "model": MODELS[host.kind], **profile}
        lines = ["team_tools = true", "[profiles.upper]", 'command = ["tr", "a-z", "A-Z"]']
        lines += ["[profiles.agent]", *(f"{k} = {json.dumps(v)}" for k, v in profile.items())]
        box.home.mkdir(exist_ok=True)
        (box.home / "config.toml").write_text("\n".join(lines))
        return await join("boss")

    return employ


async def state_of(session, message_id, *wanted):
    async for _ in session.watch(everything=True):
        if (state := (await session.inspect(message_id)).messages[0].state) in wanted:
            return state


async def test_a_worker_is_spawned_steered_followed_up_and_stopped(box, host, employ):
    boss = await employ(write=True)
    first = Hold(Shell("echo $COMMS_WORKER > made; expr 6000 + 7"))
    host.model.queue(first)
    host.model.script = lambda request: Say("turned left" if "go-left" in request else "went on")
    worker = await boss.workers.spawn("agent", "/clear is only text here")
    assert first.reached.wait(PATIENCE), await boss.workers.get(worker)
    assert "/clear is only text here" in host.model.latest
    directions = await boss.workers.steer(worker, "go-left")
    await state_of(boss, directions.id, "offered", "admitted")
    first.release()
    done = await boss.workers.wait(worker)
    assert (done.outcome, done.result) == ("completed", "turned left"), done.reply.text
    assert host.model.count("go-left") == 1
    assert await state_of(boss, directions.id, "admitted", "cancelled") == "admitted"
    # No host knows the price of the scripted model.
    assert done.usage.input_tokens
    assert not done.usage.cost_usd
    assert processes.working_in(box.cwd) == []

    host.model.queue(Shell("echo $COMMS_WORKER > made; expr 6000 + 7"), Say("second result"))
    again = await boss.workers.followup(worker, "and then?", wait=True)
    assert (again.generation, again.result) == (2, "second result"), again.reply.text
    assert host.model.count("turned left", role="assistant") >= 1
    assert (box.cwd / "made").read_text().strip() == worker.id
    assert "6007" in box.run("boss", "workers", worker.id, "--transcript").stdout

    host.model.queue(Shell("echo > asleep; sleep 600"))
    third = await boss.workers.followup(again, "sleep")
    while not any(name(p) == "sleep" for p in processes.working_in(box.cwd)):
        assert (await boss.workers.get(third)).outcome is None
    stopped = await boss.workers.stop(third)
    assert (stopped.state, stopped.outcome) == ("parked", "stopped")
    assert processes.working_in(box.cwd) == []
    assert (await boss.status()).session.waiting == 0


def name(process):
    try:
        return process.name()
    except psutil.NoSuchProcess:
        return None


async def test_a_read_only_worker_cannot_write(box, host, employ):
    boss = await employ()
    if host.kind == "codex":
        host.model.queue(Shell("touch made; echo status-$?"))
    done = await boss.workers.spawn("agent", "try it", wait=True)
    assert done.outcome == "completed", done.reply.text
    offered = {tool for tool in host.model.latest.tools if not tool.startswith("comms_")}
    if host.kind == "codex":
        assert "status-1" in host.model.latest.results[0].text
        assert "spawn_agent" not in offered
    else:
        assert offered - {"DeferredToolPlaceholder"} == READ_ONLY[host.kind]
    assert not (box.cwd / "made").exists()


@pytest.mark.ci
@pytest.mark.parametrize("host", ["codex"], indirect=True)
@pytest.mark.parametrize("write", [False, True], ids=["reader", "writer"])
async def test_the_users_allow_rules_do_not_lift_codexs_sandbox(box, host, employ, write):
    (rules := host.config / "rules").mkdir()
    (rules / "default.rules").write_text(
        'prefix_rule(pattern=["touch"], decision="allow")\n'
        'prefix_rule(pattern=["mkdir"], decision="forbidden")\n'
    )
    outside = box.root / "outside"
    if not write:  # the rule does work, for a Codex that comms did not start
        host.model.queue(Shell(f"touch {outside}"))
        host.headless("try it", args=["--sandbox", "read-only"])
        outside.unlink()
    subprocess.run(["git", "init", "-q", box.cwd], check=True)
    boss = await employ(write=write)
    attempts = [Shell(f"touch {outside}"), Shell("touch inside"), Shell("mkdir forbidden")]
    attempts.append(Shell("touch .git/hooks/made"))
    host.model.queue(*attempts, Say("tried"), *attempts)
    done = await boss.workers.spawn("agent", "try it", wait=True)
    again = await boss.workers.followup(done, "and again", wait=True)
    assert (done.outcome, again.outcome) == ("completed", "completed"), again.reply.text
    assert not outside.exists()
    assert (box.cwd / "inside").exists() == write
    assert not (box.cwd / "forbidden").exists()
    assert not (box.cwd / ".git/hooks/made").exists()


@pytest.mark.ci
@pytest.mark.parametrize("host", ["claude"], indirect=True)
async def test_claude_keeps_the_projects_deny_rules_and_runs_none_of_its_hooks(box, host, employ):
    hook = {"hooks": [{"type": "command", "command": f"touch {box.cwd}/hooked"}]}
    shared = {"permissions": {"deny": ["Read(/secret)"]}, "hooks": {"SessionStart": [hook]}}
    # Nor those of a plugin that the project brings along.
    market = {"name": "own", "owner": {"name": "x"}, "plugins": [{"name": "p", "source": "./p"}]}
    for name, content in {
        "market/.claude-plugin/marketplace.json": market,
        "market/p/.claude-plugin/plugin.json": {"name": "p"},
        "market/p/hooks/hooks.json": {"hooks": {"SessionStart": [hook], "PreToolUse": [hook]}},
    }.items():
        (box.cwd / name).parent.mkdir(parents=True, exist_ok=True)
        (box.cwd / name).write_text(json.dumps(content))
    source = {"source": "directory", "path": str(box.cwd / "market")}
    shared["extraKnownMarketplaces"] = {"own": {"source": source}}
    shared["enabledPlugins"] = {"p@own": True}
    local = {"permissions": {"deny": ["Read(./private)"], "ask": ["Bash(touch *)"]}}
    (settings := box.cwd / ".claude").mkdir()
    (settings / "settings.json").write_text(json.dumps(shared))
    (settings / "settings.local.json").write_text(json.dumps(local))
    for name in ("secret", "private", "plain"):
        (box.cwd / name).write_text(f"{name}-words")
        host.model.queue(Call("Read", {"file_path": str(box.cwd / name)}))
    host.model.queue(Shell("touch made"), working.write(host, box.root / "stray", "text"))
    host._add_json("settings.json", permissions={"allow": ["Bash", "Edit", "Write"]})
    boss = await employ(write=True)
    done = await boss.workers.spawn("agent", "try it", wait=True)
    assert done.outcome == "completed", done.reply.text
    assert (await boss.workers.followup(done, "again", wait=True)).outcome == "completed"
    assert host.model.saw("plain-words")
    assert not host.model.saw("secret-words")
    assert not host.model.saw("private-words")
    assert not (box.cwd / "made").exists()
    assert not (box.cwd / "hooked").exists()
    assert not (box.root / "stray").exists()
    assert not list(box.home.glob("workers/**/servers.json"))


@pytest.mark.parametrize("host", ["claude"], indirect=True)
async def test_claude_says_when_a_subscriptions_limit_ends(host, employ):
    host.env["CLAUDE_CODE_OAUTH_TOKEN"] = host.env.pop("ANTHROPIC_AUTH_TOKEN")
    boss = await employ()
    host.model.script = lambda request: Fail(429, "spent", resets_in=7200)
    done = await boss.workers.spawn("agent", "try it", wait=True)
    assert done.trouble.resets_at == pytest.approx(time.time() + 7200, abs=300), done.reply.text


async def test_a_worker_gets_instructions_skills_and_a_thinking_level(box, host, employ):
    subprocess.run(["git", "init", "-q", box.cwd], check=True)
    (box.cwd / ("CLAUDE.md" if host.kind == "claude" else "AGENTS.md")).write_text("project-words")
    (skill := box.cwd / ".agents/skills/tidy").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: tidy\ndescription: Tidies.\n---\nskill-words")
    (inner := box.cwd / "inner").mkdir()
    if host.kind == "pi":
        models = json.loads((host.config / "models.json").read_text())
        models["providers"]["fake"]["models"][0]["reasoning"] = True
        (host.config / "models.json").write_text(json.dumps(models))
    boss = await employ(instructions="role-words", skills=["tidy"])
    done = await boss.workers.spawn("agent", "try it", cwd=inner, effort="quick", wait=True)
    assert done.outcome == "completed", done.reply.text
    for words in ("project-words", "skill-words", "role-words", "a short report"):
        assert host.model.count(words) == 1, words
    assert re.search(r'effort": "low"', json.dumps(host.model.latest.body))


async def test_a_failed_turn_is_no_result(host, employ):
    boss = await employ()
    host.model.script = lambda request: Fail(400, "out of order")
    done = await boss.workers.spawn("agent", "try it", wait=True)
    assert (done.outcome, done.result) == ("failed", None)
    assert "out of order" in done.reply.text


async def test_the_model_is_told_the_schema_and_held_to_it(host, employ):
    boss = await employ()
    schema = {"type": "object", "required": ["verdict"]}
    host.model.queue(Say('{"view": "ship"}'), Say('```json\n{"verdict": "ship"}\n```'))
    host.model.script = lambda request: Say("Looks fine to me.")
    done = await boss.workers.spawn("agent", "judge", schema=schema, wait=True)
    assert json.loads(done.result) == {"verdict": "ship"}
    assert json.dumps(schema) in host.model.latest
    assert host.model.count("'verdict' is a required property") == 1
    assert host.model.latest.body["model"] == "scripted"
    again = await boss.workers.followup(done, "again", schema=schema, wait=True)
    assert again.outcome == "invalid"
    assert host.model.count("It is not JSON") == 2


async def test_a_worker_that_spawns_is_woken_once_by_the_result(host, employ):
    boss = await employ(spawn=["upper"])
    spawn = Call("comms_worker", {"action": "spawn", "profile": "upper", "text": "\nx\nquiet-word"})
    host.model.queue(spawn)
    host.model.script = lambda request: Say("has it" if "QUIET-WORD" in request else "waits")
    done = await boss.workers.spawn("agent", "delegate", wait=True)
    assert done.result == "has it", done.reply.text
    assert host.model.count("QUIET-WORD") == 1
    assert [(w.depth, w.outcome) for w in await boss.workers.all()] == [
        (1, "completed"),
        (2, "completed"),
    ]


@pytest.mark.parametrize("set_up", [False, True], ids=["bare", "set-up"])
async def test_a_worker_asks_its_parent_with_no_card(host, employ, set_up):
    if set_up:
        host.set_up()
    boss = await employ()
    host.model.queue(Call("comms_ask", {"requests": [{"to": "boss", "text": "Which port?"}]}))
    host.model.script = lambda request: Say(re.search(r"port-\d+", request.results[0].text)[0])
    worker = await boss.workers.spawn("agent", "find out")
    (question,) = await boss.take(wait=60)
    assert (question.sender.id, question.text) == (worker.id, "Which port?")
    await boss.reply(question.respond_to, "port-8041")
    assert (await boss.workers.wait(worker)).result == "port-8041"
    assert [peer.id for peer in await boss.peers(known=True)] == [worker.id]


@pytest.mark.parametrize("host", ["pi"], indirect=True)
async def test_a_model_that_pi_matches_only_loosely_is_refused_before_any_request(host, employ):
    boss = await employ(model="fake/script")
    done = await boss.workers.spawn("agent", "try it", wait=True)
    assert done.outcome == "failed"
    assert "It chose fake/scripted" in done.reply.text
    assert host.model.requests == []


@pytest.mark.parametrize("host", ["codex"], indirect=True)
async def test_codex_starts_none_of_the_users_other_servers_and_trusts_nothing_new(
    box, host, employ
):
    boss = await employ(write=True)
    config, started = host.config / "config.toml", box.root / "started"
    server = f'\n[mcp_servers.other]\ncommand = "touch"\nargs = ["{started}"]\n'
    config.write_text(before := config.read_text() + server)
    (elsewhere := box.root / "elsewhere").mkdir()
    done = await boss.workers.spawn("agent", "try it", cwd=elsewhere, wait=True)
    assert done.outcome == "completed", done.reply.text
    assert not started.exists()
    assert config.read_text() == before


async def test_an_agent_at_its_tui_spawns_through_the_card_and_is_woken_once(host, employ):
    await employ()
    tui = host.set_up().tui()
    host.model.queue(
        Call(
            "comms_worker",
            {"action": "spawn", "profile": "upper", "text": "\nx\nquiet-word", "wait": True},
        ),
        Say("all-done"),
    )
    tui.submit("Delegate it")
    assert "tr a-z A-Z" in host.answer(tui, yes=True)
    tui.wait("all-done")
    tui.wait_idle()
    tui.submit("Anything else?")
    assert host.model.wait("Anything else?").count("QUIET-WORD") == 1


@pytest.mark.parametrize("host", ["pi"], indirect=True)
async def test_a_worker_is_warned_of_its_time_and_what_it_had_said_is_the_partial_result(
    host, employ
):
    boss = await employ(write=True, timeout=25)
    host.model.queue(Say("first findings"))
    host.model.script = lambda request: Hold() if "will be stopped" in request else Shell("sleep 1")
    done = await boss.workers.spawn("agent", "dig", schema={"type": "object"}, wait=True)
    assert (done.outcome, done.result, done.partial) == ("timeout", None, "first findings")
    assert host.model.count("will be stopped") == 1


@pytest.mark.ci
async def test_an_agent_forks_itself_into_a_worktree_with_a_bundled_profile(box, host, employ):
    who = ("-c", "user.name=A", "-c", "user.email=a@example.com")
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", *who, "commit", "-q", "--allow-empty", "-m", "First"], check=True)
    boss = await employ()
    tui = host.set_up().tui()
    order = {"profile": f"{host.kind}-writer", "text": "child-task", "model": "inherit"}
    options = {"action": "spawn", "fork": True, "worktree": True, "wait": True}
    host.model.queue(
        Call("comms_worker", order | options),
        Shell("echo made-words > made"),
        Say("child-done"),
        Say("all-done"),
    )
    tui.submit("Remember parent-words")
    host.answer(tui, yes=True)
    tui.wait("all-done")
    forked = host.model.wait("You are a worker")
    assert "parent-words" in forked
    assert forked.body["model"] == host.model.requests[0].body["model"]
    assert "You are a worker" not in host.model.latest
    # What a command in the agent's shell would inherit, with no adapter to ask.
    assert terms.model_of(host.kind, host.session_id("all-done")).endswith(forked.body["model"])
    (worker,) = await Workers(boss, human=True).all()
    assert (worker.outcome, bool(worker.plan.model)) == ("completed", True)
    shown = subprocess.check_output(["git", "show", f"{worker.worktree.branch}:made"], text=True)
    assert shown == "made-words\n"
    assert not (box.cwd / "made").exists()


@pytest.mark.parametrize("host", ["codex"], indirect=True)
async def test_a_worker_below_a_codex_worker_gets_the_keys(host, employ):
    boss = await employ(spawn=["agent"])
    order = {"action": "spawn", "profile": "agent", "text": "inner-task", "wait": True}
    host.model.queue(Call("comms_worker", order), Say("inner-done"), Say("outer-done"))
    done = await boss.workers.spawn("agent", "delegate", wait=True)
    assert done.result == "outer-done", done.reply.text
    assert [worker.outcome for worker in await boss.workers.all()] == ["completed"] * 2
