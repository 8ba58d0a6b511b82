"""`comms hub`, in a real terminal."""

import re

import pytest

from comms.client.pulse import pulse
from comms.protocol.errors import CommsError
from comms.system.home import Home


def selected(text):
    return re.compile(rf"^▌ .*{text}", re.M)


def request(sender, to, text):
    with pytest.raises(CommsError, match="has to approve"):
        sender.send(to, text)


def test_peers_activity_and_exchanges_appear_as_they_happen(terminal, other):
    hub = terminal("hub")
    hub.wait("Nobody else is here yet")
    a, b = other("a"), other("b")
    other("far", scope="elsewhere")
    hub.wait(re.compile(r"● far +online .*\[elsewhere\]"))
    pulse(Home(), "b", True, "pytest")
    hub.wait(re.compile("● b .*busy: pytest"))
    sent = a.approve("b").send("b", "Safe to merge?")
    hub.wait(re.compile(r"1 waiting.*a → b  stored.*Safe to merge\?", re.S))
    assert a.state(sent) == "stored"
    b.reply(b.take(), "Ship it")
    hub.wait("Safe to merge? — Ship it")
    hub.press("/", "ship", "enter")
    hub.wait(selected("Ship it"))
    assert [peer["id"] for peer in a.call("peers", known=True)["peers"]] == ["b"]
    hub.press("q")
    assert hub.exit_status() == 0


def test_the_selection_stays_on_its_id_and_never_slides_to_a_neighbour(terminal, other):
    m, n, z = other("m"), other("n"), other("z")
    hub = terminal("hub")
    hub.wait(selected("● m"))
    hub.press("down")
    hub.wait(selected("● n"))
    other("a")
    hub.wait("● a")
    hub.press("p")
    hub.wait(selected("● n .*paused"))
    assert n.call("status")["session"]["paused"]
    hub.press("p")
    hub.wait("Resumed n.")

    gone = other("gone", shell=None)
    hub.wait("● gone")
    hub.press("up", "up")
    hub.wait(selected("● gone"))
    gone.client.close()
    hub.wait_gone("gone")
    assert "▌" not in hub.text
    hub.press("p", "down")
    hub.wait(selected("● m"))  # where the row was, and not the top
    assert not any(each.call("status")["session"]["paused"] for each in (m, n, z))


def test_requests_are_decided_on_their_cards(terminal, other):
    a, b, c, d = map(other, "abcd")
    for sender in (a, c, d):
        request(sender, "b", f"from {sender.id}")
    hub = terminal("hub")
    hub.wait(selected("Let a contact b"))
    assert "3 need you" in hub.text.splitlines()[0]
    hub.press("enter", "y")  # that y came before the card
    hub.wait("[y/N]")
    hub.press("c-c")
    hub.wait("The card was cancelled.")
    assert len(b.requests()) == 3

    hub.press("enter")
    hub.wait("[y/N]")
    hub.press("y")
    hub.wait("Approved.")
    hub.wait(selected("Let c contact b"))
    hub.wait("q quit")
    hub.press("a")
    for who, key in (("c", "enter"), ("d", "y")):
        hub.wait(re.compile(rf"╭ Let {who} contact b.*\[y/N\]", re.S))
        hub.press(key)
    hub.wait("Approved 1, refused 1.")
    assert [b.listed(who)["approved"] for who in "acd"] == [True, False, True]
    assert not b.look()["exchanges"]


def test_held_mail_shows_behind_any_amount_of_waiting_mail(terminal, other):
    a, b, c, d = map(other, "abcd")
    a.approve("b", "c", "d")
    for n in range(25):
        b.send("a", f"ordinary {n}")
    a.call("revoke", peer="c")
    a.call("revoke", peer="d")
    for n in range(3):
        c.send("a", f"held {n}")
    last = d.send("a", "the last held")
    hub = terminal("hub")
    hub.wait(selected("3 messages from c held for a"))
    assert "1 message from d held for a" in hub.text
    hub.press("enter", "down", "down", "down")
    hub.wait(selected("the last held"))
    hub.press("a")
    hub.wait(re.compile(r"Let a and d talk again.*\[y/N\]", re.S))
    hub.press("y")
    hub.wait("the held mail is released")
    assert d.state(last) == "stored" and len(a.look(held=True)["messages"]) == 3


def test_a_grant_and_a_contact_can_be_ended(box, terminal, b):
    b.call("grant", seconds=7200.0, folder=str(box.cwd), human=True)
    b.send("a", "hello")
    hub = terminal("hub")
    hub.wait("Grant for ~/project · 2h left")
    hub.press("down", "down", "x")
    hub.wait("Ended the grant")
    assert not b.call("status")["grants"]
    hub.wait(selected("hello"))
    hub.press("x")
    hub.wait("Revoke? [y/N]")
    hub.press("y")
    hub.wait("Revoked.")
    assert b.send("a", "again")["state"] == "held"


def test_the_person_hears_of_the_loop_guard_and_of_a_bad_config(box, terminal, other):
    b = other("b")
    (box.home / "config.toml").write_text("loop_limit = 1\n")
    agent = other("agent", kind="pi", agent=True).approve("b")
    b.send("agent", "thanks")
    agent.take()
    hub = terminal("hub")
    hub.wait(selected("The loop guard stopped agent"))
    hub.press("p")
    hub.wait_gone("loop guard")
    assert agent.call("status")["session"]["hold"] is None
    (box.home / "config.toml").write_text("loop_limit = 0\n")
    b.send("agent", "more")
    hub.wait("`loop_limit`")


def test_a_small_screen_without_colour_shows_all_of_a_hostile_card(terminal, other, hostile):
    other("b", "漢字" * 30)
    request(other("a", hostile[:40]), "b", hostile)
    hub = terminal("hub", columns=40, rows=14, env={"NO_COLOR": "1"})
    hub.wait("q quit")
    assert not hub.colours and "1 needs you" in hub.text
    hub.press("?")
    hub.wait("search")
    hub.press("enter")
    hub.wait(re.compile("╭ Let.*more of the card", re.S))
    hub.press("y")  # which only reads on, since some of the card has not been shown
    hub.wait_gone("╭ Let")
    assert "[y/N]" in hub.text
    hub.press(*["down"] * 40)
    hub.wait("│ ID    b\n╰ Approve? [y/N]")
    assert not hub.screen.title and b"\x1b]0" not in hub.raw


def test_it_goes_on_after_a_broker_restart(box, terminal, b):
    hub = terminal("hub")
    hub.wait("● b")
    box.kill_broker()
    b.send("a", "after the restart")
    hub.wait("after the restart")


def test_a_wide_screen_shows_the_selected_row_beside_the_list(terminal, other):
    a, b, c = map(other, "abc")
    request(a, "b", "from a")
    request(c, "b", "from c")
    hub = terminal("hub", columns=80)
    hub.wait(selected("Let a contact b"))
    hub.resize(160, 40)
    hub.wait(re.compile(r" │ │ About from a\n"))
    hub.press("down")
    hub.wait(re.compile(r" │ │ About from c\n"))
    assert len(b.requests()) == 2


def test_news_rings_on_any_tab_and_is_seen_only_once_a_key_is_pressed(terminal, other):
    a, b = other("a"), other("b")
    hub = terminal("hub")
    hub.wait("Nothing just now")
    hub.press("3")
    hub.wait("[Tasks]")
    request(a, "b", "hello")
    hub.wait("1 needs you")
    hub.press("1")
    hub.wait("Let a contact b")
    assert hub.raw.count(b"\a") == 1 and not b.call("todo")["items"][0]["seen"]
    hub.press("down")
    b.until(lambda: b.call("todo")["items"][0]["seen"])


@pytest.mark.parametrize("size", [(1, 1), (8, 3), (20, 5)])
def test_a_tiny_screen_takes_no_yes_to_a_card_that_it_has_not_shown(terminal, other, size):
    a, b = other("a"), other("b")
    request(a, "b", "hello")
    hub = terminal("hub", columns=size[0], rows=size[1])
    hub.wait_raw()
    hub.press("enter")
    hub.resize(80, 6)
    hub.wait("more of the card")
    hub.press("y", "c-c")
    hub.wait("cancelled")
    assert len(b.requests()) == 1
