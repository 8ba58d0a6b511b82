import re

import pytest

from comms.agent.tools import Toolbox


@pytest.fixture
async def call(boss, team):
    team.configure("team_tools = true")
    toolbox = Toolbox(boss)
    return lambda **arguments: toolbox.call("comms_worker", arguments)


async def test_it_is_listed_only_when_the_config_says_so(boss, team):
    assert "comms_worker" not in Toolbox(boss).tools
    team.configure("team_tools = true")
    assert "comms_worker" in Toolbox(boss).tools


async def test_an_agent_spawns_steers_follows_up_and_stops(boss, team, call):
    started = await call(action="spawn", profile="reader", text="go")
    worker = re.search(r"id (\S+), generation 1\): running", started.text)[1]
    assert (await call(action="steer", id=worker, text="left")).receipt.state == "stored"
    team.meet().finish("found it")
    done = await call(action="wait", id=worker)
    assert "found it" in done.text
    await boss.admit(done.claimed)
    assert "found it" not in (await call(action="wait", id=worker)).text

    assert (
        "generation 2" in (await call(action="followup", id=worker, generation=1, text="on")).text
    )
    assert (await call(action="stop", id=worker, generation=1)).error.code == "STALE"
    stopped = await call(action="stop", id=worker)
    await boss.admit(stopped.claimed)
    listing = (await call(action="list")).text
    assert "Profile upper: " in listing
    assert f"id {worker}, generation 2): stopped" in listing
    assert (await boss.status()).session.waiting == 0


async def test_a_result_that_never_reached_the_model_comes_as_mail(boss, call):
    done = await call(action="spawn", profile="upper", text="x", wait=True)
    await boss.release(done.claimed)
    assert [message.text for message in await boss.take()] == ["X"]


async def test_an_agent_with_a_person_beside_it_does_not_get_the_persons_powers(call, join):
    theirs = await (await join("other")).workers.spawn("reader", "secret")
    assert (await call(action="stop", id=theirs.id, generation=1)).error.code == "HUMAN_REQUIRED"
    assert theirs.id not in (await call(action="list")).text


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"action": "stop"}, "`id` is missing"),
        ({"action": "list", "text": "x"}, "`text` does not go with list"),
        ({"action": "spawn", "profile": "upper", "text": "x", "result_schema": "{"}, "not JSON"),
        ({"action": "spawn", "profile": "upper", "text": "x", "approve": True}, "not a known key"),
    ],
)
async def test_missing_or_stray_fields_are_refused(call, arguments, said):
    assert said in (await call(**arguments)).text


async def test_a_batch_starts_under_one_card_and_its_results_fit_the_budget(boss, team):
    team.configure("team_tools = true")
    toolbox = Toolbox(boss, budget=1800)
    batch = [{"text": "a" * 3000}, {"text": "echo b", "profile": "sh"}, {"text": "c"}]
    arguments = {"action": "spawn", "profile": "upper", "batch": batch, "wait": True, "text": ""}
    done = await toolbox.call("comms_worker", arguments)
    assert done.text.count("generation 1): completed") == 3
    assert len(done.text.encode()) <= 1800
    await boss.admit(done.claimed)
    assert [message.text[0] for message in (*done.messages, *await boss.take())] == ["A", "b", "C"]
