"""What stops a run, or makes it wait. The host is a script that speaks Claude Code's protocol."""

import asyncio
import sys

import psutil

import comms
from comms.client.tasks import Tasks
from comms.client.workers import Workers
from comms.protocol.operations.todo import ListTodo
from support.clients import Person, refused, yes
from support.python import python_with


async def kinds(session):
    return [item.kind for item in (await session.link.request(ListTodo(human=True))).items]


async def test_a_worker_that_never_succeeds_stops_at_its_tokens(plays, join):
    a = await join("a")
    await a.tasks.add(plays.write("never", "touch bad"))
    await a.tasks.run("t-1", "host", check="test ! -e bad", rounds=9, max_tokens=2000, wait=True)
    task = await a.tasks.get("t-1")
    assert (task.need.reason, task.charter.halt, task.round) == ("unscheduled", "tokens", 1)
    assert (task.usage.tokens, task.charter.tokens, await kinds(a)) == (2000, 2000, ["limit"])
    assert (task.stage, task.charter.unpriced_tokens, task.unpriced_tokens) == ("paused", 0, 0)
    with refused("NOT_ALLOWED", "used its tokens"):
        await a.workers.followup("t-1", "Go on regardless")
    await a.tasks.resume()
    await a.tasks.wait("t-1")
    task = await a.tasks.get("t-1")
    assert (task.charter.tokens, task.charter.max_tokens) == (4000, 4000)


async def test_a_run_counts_the_tokens_of_a_reviewer_that_has_no_price(box, plays):
    program = plays.folder / "unpriced"
    program.write_text((plays.folder / "host").read_text().replace('"costUSD": 0.5', ""))
    program.chmod(0o755)
    with open(box.home / "config.toml", "a") as config:
        config.write(f'[profiles.unpriced]\nhost = "claude"\nprogram = "{program}"\n')
    async with comms.connect(session_id="a", approve=yes) as a:
        await a.tasks.add(plays.write("read", "test -e a || touch a; echo approve"))
        terms = {"check": "true", "reviewer": "unpriced", "land": True}
        await a.tasks.run("t-1", "host", **terms, max_tokens=2000, wait=True)
        task = await a.tasks.get("t-1")
        assert (task.stage, task.unpriced_tokens) == ("paused", 1000)

    person = Person()
    async with comms.connect(session_id="a", approve=person) as a:
        resuming = asyncio.create_task(a.tasks.resume())
        facts = dict((await person.answer(True)).facts)
        await resuming
    assert facts["Spent"] == "2,000 tokens, $0.50 plus 1,000 tokens with no known price"
    assert "in its folder" in facts["May"]


async def test_a_limit_on_cost_parks_every_worker_of_its_card(plays, join):
    wait, waited_at = plays.gate("gate")
    go, gone_to = plays.gate("go")
    a = await join("a")
    await a.tasks.add(plays.write("slow", wait, "touch a"))
    await a.tasks.add(plays.write("dear", f"{go}; touch b"))
    await a.tasks.run_ready("host", max_cost=0.4)
    with await asyncio.to_thread(waited_at):
        (await asyncio.to_thread(gone_to)).close()
        assert (await a.workers.wait("t-1")).outcome == "stopped"
    assert (await a.tasks.get("t-1")).stage == "paused"
    await a.workers.wait("t-2")
    assert "limit" in await kinds(a)


async def test_a_usage_limit_costs_time_and_the_same_conversation_goes_on(plays, join):
    a = await join("a")
    await a.tasks.add(plays.write("limited", "echo Usage limit reached; exit 29", "touch a"))
    await a.tasks.run("t-1", "host", check="true", rounds=0, land=True, wait=True)
    task = await a.tasks.get("t-1")
    assert [each.outcome for each in task.attempts] == ["failed", "completed"]
    assert task.attempts[0].trouble.detail == "Claude Code has reached a usage limit."
    assert (task.state, task.round, await kinds(a)) == ("accepted", 0, [])
    assert (plays.folder / "resumed").read_text().split() == ["False", "True"]
    assert task.attempts[1].queued_at - task.attempts[0].queued_at > 1


async def test_a_usage_limit_of_over_twelve_hours_needs_a_person(plays, join):
    a = await join("a")
    await a.tasks.add(plays.write("limited", f"echo {13 * 3600} >&2; exit 29", "touch a"))
    await a.tasks.run("t-1", "host", check="true", land=True)
    (need,) = await a.tasks.wait("t-1")
    assert "Claude Code's usage limit has lasted longer" in need.detail
    assert await kinds(a) == ["limit"]
    await a.tasks.resume()
    assert (await a.tasks.wait("t-1"))[0].reason == "accepted"


async def test_a_reviewer_stops_at_the_limit_of_its_own_profile(box, plays, join):
    program = plays.folder / "talkative"
    # It answers the request for its cost, and then nothing more.
    hanging = """for asked in map(json.loads, sys.stdin):
        say(type="control_response", response={"request_id": asked["request_id"]})
    if done.returncode"""
    program.write_text((plays.folder / "host").read_text().replace("if done.returncode", hanging))
    program.chmod(0o755)
    with open(box.home / "config.toml", "a") as config:
        config.write(
            f'[profiles.frugal]\nhost = "claude"\nprogram = "{program}"\nmax_tokens = 500\n'
        )
    a = await join("a")
    await a.tasks.add(plays.write("read", "test -e a || touch a"))
    await a.tasks.run("t-1", "host", check="true", reviewer="frugal", land=True, wait=True)
    task = await a.tasks.get("t-1")
    reviewer = await a.workers.get(task.attempts[-1].worker.id)
    assert (reviewer.outcome, task.problem, task.charter.halt) == ("stopped", "unclear", None)
    assert reviewer.detail == "It has used the tokens that its profile allows."


async def test_a_long_silence_needs_a_person_until_the_worker_goes_on(box, plays, monkeypatch):
    hasty = "import comms.broker.workers.silences as silences; silences.SILENT_SECONDS = 0.5"
    monkeypatch.setattr(sys, "executable", str(python_with(box.root / "hasty", hasty)))
    wait, waited_at = plays.gate("gate")
    plays.write("quiet", wait)
    async with comms.connect(session_id="a", approve=yes) as a:
        worker = await a.workers.spawn("host", "Play quiet")
        with await asyncio.to_thread(waited_at):
            (item,) = (await a.link.request(ListTodo(human=True, wait=True))).items
        assert (item.kind, item.worker) == ("silent", worker.id)
        await a.workers.wait(worker)
        assert await kinds(a) == []


async def test_a_killed_supervisor_leaves_no_file_that_describes_servers(box, plays, join):
    wait, waited_at = plays.gate("gate")
    plays.write("held", f"echo $PPID > {box.root}/pid; {wait}")
    a = await join("a")
    worker = await a.workers.spawn("host", "Play held")
    with await asyncio.to_thread(waited_at):
        assert list(box.home.glob("workers/**/servers.json"))
        above = psutil.Process(int((box.root / "pid").read_text())).parents()
        next(each for each in above if "comms.workers.supervisor" in each.cmdline()).kill()
        assert (await a.workers.wait(worker)).outcome == "lost"
    assert not list(box.home.glob("workers/**/servers.json"))


async def test_a_question_outlasts_the_time_of_the_worker_that_asked_it(box, plays, join):
    config = box.home / "config.toml"
    config.write_text(config.read_text().replace("writer]", 'writer]\ntimeout = "4s"'))
    a = await join("a")
    await a.tasks.add(plays.write("asks", "comms ask a 'Red or blue?'", "touch blue"))
    await a.tasks.add("Use the colour", depends_on=["t-1"])
    await a.tasks.run("t-1", "writer")

    (item,) = (await a.link.request(ListTodo(human=True, wait=True))).items
    assert item.summary.endswith("with a question unanswered. t-2 waits for it.")
    assert (item.text, item.hint.gaps[0].line()) == ("Red or blue?", "comms task fix t-1 TEXT")
    assert "Red or" not in repr(await (await join("stranger")).link.request(ListTodo()))
    await a.tasks.fix("t-1", "Blue, please")
    assert (await a.tasks.wait("t-1"))[0].reason == "review"
    assert "Blue, please" in plays.told


async def test_a_lapsed_login_or_three_failures_stop_the_rest_of_the_board(box, plays, join):
    config = box.home / "config.toml"
    config.write_text(f"max_workers = 1\n{config.read_text()}")
    a = await join("a")
    await a.tasks.add(plays.write("out", "echo Invalid API key; exit 1", "touch a"))
    await a.tasks.add_many([{"title": plays.write("broken", "exit 4")}] * 4)
    await a.tasks.run_ready("host")
    (need,) = await a.tasks.wait("t-5")
    assert ("Claude Code's login" in need.detail, await kinds(a)) == (True, ["login"])
    assert len(await a.workers.all()) == 1
    await a.tasks.resume()
    (need,) = await a.tasks.wait("t-5")
    assert "3 workers in a row" in need.detail
    assert await kinds(a) == ["review", "failed", "failed", "failed", "failures"]


async def test_what_a_person_leaves_in_a_workers_place_is_the_next_attempt(plays, join):
    a = await join("a")
    person = Workers(a, human=True)
    await a.tasks.add(plays.write("stuck", "touch bad"))
    await a.tasks.run("t-1", "host", check="test ! -e bad", rounds=0, land=True, wait=True)
    with refused("HUMAN_REQUIRED"):
        await a.workers.attach("t-1").__aenter__()
    async with person.attach("t-1") as (argv, folder):
        assert argv[1:] == ["--resume", "talk-1"]
        assert (await a.tasks.get("t-1")).stage == "attached"
        with refused("WORKER_STATE", "taken"):
            await a.workers.followup("t-1", "Meanwhile")
        (plays.repo / folder / "bad").rename(plays.repo / folder / "good")
    assert (await a.tasks.wait("t-1"))[0].reason == "accepted"
    task = await Tasks(a, human=True).get("t-1")
    assert (task.work.made_by, (plays.repo / "good").exists()) == ("person", True)

    worker = await a.workers.spawn("writer", "Play stuck", wait=True)
    with refused("WORKER_STATE", "is a command"):
        await person.attach(worker).__aenter__()


async def test_a_result_names_no_branch_after_a_failed_set_up(plays, join):
    a = await join("a")
    worker = await a.workers.spawn("writer", "Never begun", setup="false", wait=True)
    assert (worker.outcome, worker.reply.refs) == ("failed", [])
    assert "Set-up" in worker.reply.text
