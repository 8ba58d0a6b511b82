"""First contact, requests, revoke, Pause, held mail and grants."""

import asyncio

import pytest

import comms
from support.clients import Person, arrival, no, refused, texts, until


def configure(box, text):
    box.home.mkdir(exist_ok=True)
    (box.home / "config.toml").write_text(text)


async def test_one_yes_covers_both_directions_and_survives_a_kill(box, join):
    person = Person()
    a, b = await join("a", approve=person), await join("b", approve=no)
    sending = asyncio.create_task(a.send("b", "first line\nsecond"))
    card, answer = await person.cards.get()
    assert (card.peer.id, card.subject, card.preview) == ("b", "first line", "first line\nsecond")
    assert (await b.inspect(human=True)).exchanges == []
    answer.set_result(True)
    assert (await sending).state == "stored"
    box.kill_broker()
    await b.send("a", "back")
    await a.send("b", "again")
    assert (await texts(a), await texts(b)) == (["back"], ["first line\nsecond", "again"])
    assert person.cards.empty()


async def test_a_contact_gives_nothing_to_a_third(pair, join):
    c = await join("c", approve=None)
    await pair[1].pair("c")
    with refused("APPROVAL_REQUIRED"):
        await c.send("a", "via b")


async def test_bad_input_is_refused_before_any_card(join):
    person = Person()
    a, _ = await join("a", approve=person), await join("b")
    with refused("UNKNOWN_PEER"):
        await a.send("nobody", "hello")
    with refused("NOT_FOUND"):
        await a.send("b", "hello", corrects="m-0")
    assert person.cards.empty()


@pytest.mark.parametrize("answer", [False, None, "yes", 1])
async def test_only_true_is_a_yes(join, answer):
    async def approve(card):
        return answer

    a, b = await join("a", approve=approve), await join("b")
    with refused("DECLINED"):
        await a.send("b", "hello")
    assert (await b.inspect(human=True)).exchanges == []


async def test_a_failing_callback_approves_nothing_and_its_error_reaches_the_caller(join):
    async def broken(card):
        raise ZeroDivisionError

    a, _ = await join("a", approve=broken), await join("b")
    with pytest.raises(ZeroDivisionError):
        await a.send("b", "hello")
    assert not (await a.peers())[0].approved
    assert await a.requests() == []


async def test_after_a_no_an_agent_gets_no_new_card_until_its_human_speaks(join):
    person = Person()
    a, _ = await join("a", approve=person, agent=True), await join("b")
    with refused("DECLINED"):
        await asyncio.gather(a.send("b", "one"), person.answer(False))
    with refused("DECLINED"):
        await a.send("b", "two")
    assert person.cards.empty()
    await a.human_input()
    receipt, _ = await asyncio.gather(a.send("b", "three"), person.answer(True))
    assert receipt.state == "stored"


async def test_cards_come_one_at_a_time_and_each_send_waits_for_its_own(join):
    person = Person()
    a, b, c = await join("a", approve=person), await join("b"), await join("c")
    sends = [a.send("b", "b1"), a.send("c", "c1"), a.send("b", "b2")]
    sending = asyncio.gather(*sends, return_exceptions=True)
    for _ in "bc":
        card, answer = await person.cards.get()
        await a.status()
        assert person.open == 1
        answer.set_result(card.peer.id == "b")
    first, second, third = await sending
    assert (first.state, second.code, third.state) == ("stored", "DECLINED", "stored")
    assert (await texts(b), await texts(c), person.cards.empty()) == (["b1", "b2"], [], True)


@pytest.mark.parametrize("how", ["cancel", "revoke"])
async def test_a_late_yes_to_a_voided_card_does_nothing(join, how):
    person = Person()
    a, b = await join("a", approve=person), await join("b")
    sending = asyncio.create_task(a.send("b", "hello"))
    card, answer = await person.cards.get()
    sending.cancel() if how == "cancel" else await a.revoke("b")
    await asyncio.gather(sending, return_exceptions=True)
    await a.status()
    assert answer.cancelled()
    with refused("CARD_VOID"):
        await b.decide(card)
    assert (await b.take(), (await a.peers())[0].approved) == ([], False)


async def test_with_no_human_a_request_is_left_and_a_late_yes_sends_nothing(box, join):
    a, b = await join("a", approve=None), await join("b")
    for _ in range(2):
        with refused("APPROVAL_REQUIRED"):
            await a.send("b", "hello")
    box.kill_broker()
    anyone = await join("anyone")
    (card,) = await anyone.requests(human=True)
    assert await anyone.decide(card)
    assert await b.take() == []
    await a.send("b", "again")
    assert await texts(b) == ["again"]


async def test_a_caller_that_waits_for_approval_goes_on_even_across_a_kill(box, join):
    a, b = await join("a", approve=None), await join("b")
    sending = asyncio.create_task(a.send("b", "hello", wait_approval=True))
    await until(b, lambda status: status.requests)
    box.kill_broker()
    await b.decide((await b.requests(human=True))[0])
    await sending
    assert await texts(b) == ["hello"]


async def test_under_the_agent_mark_a_callback_is_ignored(join, monkeypatch):
    await join("b")
    monkeypatch.setenv("COMMS_AGENT", "a")
    marked = await join("a")
    with refused("APPROVAL_REQUIRED"):
        await marked.send("b", "hello")
    for attempt in (marked.pair("b"), marked.resume(), marked.human_input()):
        with refused("HUMAN_REQUIRED"):
            await attempt


@pytest.mark.upstream("self-trust")
async def test_no_field_of_a_hello_or_a_message_approves(join, wire):
    b, bare = await join("b"), wire()
    bare.hello("a", marked=True, trusted=True, approved=True)
    send = {"id": "m-1", "to": "b", "text": "hi"}
    assert bare.call("send", **send, approved=True)["error"]["code"] == "BAD_INPUT"
    error = bare.call("send", **send, approval="card", human=True)["error"]
    assert error["code"] == "APPROVAL_REQUIRED"
    decided = bare.call("decide", request=error["request"], answer="yes", human=True)
    assert decided["error"]["code"] == "HUMAN_REQUIRED"
    assert await b.take() == []


async def test_a_process_under_a_host_is_marked_even_with_the_variable_unset(box, wire):
    host = box.spawn("sh", "-c", "sleep 600 & echo $!; wait")
    wire().hello("agent", receiver=True, kind="pi", agent=True, host=host.pid)
    assert wire().hello("other", pid=int(host.stdout.readline()))["ok"]["marked"]
    assert not wire().hello("other")["ok"]["marked"]


async def test_a_revoke_holds_mail_until_that_same_side_approves_again(box, pair):
    a, b = pair
    await a.send("b", "before")
    await b.revoke("a")
    assert (await a.send("b", "after")).state == "held"
    assert (await a.ask("b", "asking")).outcome == "held"
    await a.pair("b")
    box.kill_broker()
    assert await b.take() == []
    held = await b.inspect(held=True, human=True)
    assert [entry.message.text for entry in held.messages] == ["before", "after", "asking"]
    await b.pair("a")
    assert await texts(b) == ["before", "after", "asking"]
    await b.revoke("a"), await b.pair("a")
    assert await b.take() == []


@pytest.mark.parametrize("side", [0, 1])
async def test_a_revoke_by_either_side_ends_a_wait(pair, side):
    a, b = pair
    asking = asyncio.create_task(a.ask("b", "?"))
    await arrival(b)
    await pair[side].revoke()
    assert (await asking).outcome == "interrupted"


async def test_a_claim_that_ends_after_a_revoke_is_held(pair):
    a, b = pair
    await a.send("b", "claimed")
    (message,) = await b.take()
    await b.revoke("a")
    await b.release([message.id])
    assert (await b.take(), (await b.status()).session.held) == ([], 1)


async def test_inbound_ask_holds_a_first_contact_for_the_receivers_person(box, join):
    configure(box, 'inbound = "ask"')
    a, b, c = await join("a"), await join("b"), await join("c", approve=no)
    assert [(await a.send(to, "hello")).state for to in "bc"] == ["held", "held"]
    for_b, for_c = await a.requests(human=True)
    await b.decide(for_b), await c.decide(for_c)
    assert await texts(b) == ["hello"]
    assert (await a.send("c", "again")).state == "held"
    assert (await c.take(), await c.requests()) == ([], [])


async def test_an_invalid_config_refuses_first_contacts_and_keeps_mail_flowing(box, pair, join):
    a, _ = pair
    await join("c")
    configure(box, 'inbound = "aks"')
    with refused("CONFIG_INVALID", "`inbound`"):
        await a.send("c", "hello")
    assert (await a.send("b", "hello")).state == "stored"
    configure(box, 'inbound = "ask"')
    assert (await a.send("c", "hello")).state == "held"


async def test_pause_holds_intake_across_a_kill_and_loses_nothing(box, pair):
    a, b = pair
    await b.pause()
    assert (await a.send("b", "waits")).hold == "paused"
    box.kill_broker()
    assert await b.take() == []
    waiting = asyncio.create_task(arrival(b))
    await b.resume()
    assert (await waiting).text == "waits"


async def test_the_loop_guard_stops_a_ring_and_tells_the_person(box, join):
    configure(box, "loop_limit = 4")
    ring = [await join(name, agent=True) for name in "abc"]
    await ring[0].send("b", "thanks")
    for lap in range(1, 13):
        await arrival(ring[lap % 3])
        await ring[lap % 3].send(ring[(lap + 1) % 3].id, "thanks")
    b = ring[1]
    assert await b.take() == []
    status = await b.status()
    assert (status.session.hold, len(status.guarded)) == ("loop_guard", 3)
    await b.human_input()
    assert await texts(b) == ["thanks"]


async def test_the_loop_guard_counts_ask_results_and_spares_programs(box, join):
    configure(box, "loop_limit = 1")
    agent, program = await join("a", agent=True), await join("b")
    outcomes = []
    for _ in range(2):
        asking = asyncio.create_task(agent.ask("b", "?"))
        await program.reply((await arrival(program)).respond_to, "!")
        outcomes.append((await asking).outcome)
    assert outcomes == ["replied", "interrupted"]
    configure(box, "loop_limit = 5")
    assert await texts(agent) == ["!"]


async def test_a_grant_covers_only_sessions_that_are_both_inside(box, join, monkeypatch):
    person = await join("person")
    await person.grant(3600, folder=str(box.cwd))
    a = await join("a", approve=None)
    for name, folder in (("inside", box.cwd / "sub"), ("outside", box.root / "project-2")):
        folder.mkdir()
        monkeypatch.chdir(folder)
        await join(name)
    assert (await a.send("inside", "hello")).state == "stored"
    with refused("APPROVAL_REQUIRED"):
        await a.send("outside", "hello")


async def test_a_grants_contacts_end_with_it_and_a_persons_own_stay(box, join, monkeypatch):
    monkeypatch.setenv("COMMS_SCOPE", "team")
    a, b, c = await join("a"), await join("b", approve=None), await join("c")
    await a.pair("b")
    grant = await a.grant(3600, scope="team")
    await b.send("c", "granted")
    box.kill_broker()
    assert (await a.status()).grants == [grant]
    await a.end_grant(grant.id)
    with refused("APPROVAL_REQUIRED"):
        await b.send("c", "too late")
    await b.send("a", "approved")
    assert (await texts(c), await texts(a)) == (["granted"], ["approved"])


async def test_a_grant_expires_by_itself(box, join):
    a, _ = await join("a"), await join("b")
    await a.grant(0.2, folder=str(box.cwd))
    await until(a, lambda status: not status.grants)
    assert not (await a.peers())[0].approved


async def test_a_revoke_beats_a_grant_and_a_no_makes_none(box, join):
    a, b = await join("a", approve=None), await join("b")
    assert await (await join("c", approve=no)).grant(60, folder=".") is None
    await b.revoke("a")
    await b.grant(60, folder=".")
    with refused("APPROVAL_REQUIRED"):
        await a.send("b", "hello")


async def test_a_grant_lets_a_waiting_send_go_on(join):
    a, b = await join("a", approve=None), await join("b")
    sending = asyncio.create_task(a.send("b", "hello", wait_approval=True))
    await until(b, lambda status: status.requests)
    await b.grant(60, folder=".")
    assert ((await sending).state, await b.requests()) == ("stored", [])


async def test_an_agents_commands_cannot_move_it_into_a_grant(box, join, monkeypatch):
    (inside := box.root / "granted").mkdir()
    agent = await join("agent", agent=True, approve=None)
    monkeypatch.chdir(inside)
    await (await join("b")).grant(60, folder=".")
    async with comms.connect(session_id="agent", receiver=False):
        with refused("APPROVAL_REQUIRED"):
            await agent.send("b", "hello")
