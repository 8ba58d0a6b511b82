"""Cards and lists are pure, so they are tried here at every width with any text."""

import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wcwidth import wcswidth

from comms.protocol import durations
from comms.protocol.errors import CODES, CommsError
from comms.protocol.records import AskResult, Card, Message, Peer, Transition, Who
from comms.ui.render import cards, lists, text

PIECES = [*"ab \n\t\r漢🙂é╭╰\x1b\x07\x00\x9b\u202e\u2028", "e\u0301", "\x1b[2J", "long" * 9]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=30).map("".join)


def message(**fields):
    usual = {"id": "m-1", "exchange": "x-1", "subject": "Plan", "text": "Plan", "refs": []}
    usual |= {"sender": Who(id="a", name="a"), "recipient": Who(id="b", name="b")}
    usual |= dict.fromkeys(
        ("reply_to", "corrects", "context_lost", "redelivered", "automatic", "ask")
    )
    return Message(**usual | {"respond_to": "h-1234", "sent_at": time.time()} | fields)


def plain(lines):
    return text.paint(lines, colour=False)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(TEXTS, TEXTS, st.integers(30, 120))
def test_any_text_fits_the_width_behind_one_heading_and_is_inert(label, body, width):
    peer = Peer(id="p", name=label, presence="away", approved=False, kind="pi", cwd=body)
    mail = message(sender=Who(id="a", name=label), subject=label, text=body, refs=[label])
    card = Card(id="r", title=label, yes="Y", no="N", requester=peer, peer=peer, preview=body)
    card.subject, card.command = label, [body]
    boxes = cards.message(mail, width, "reply {}", expanded=True), cards.approval(card, width)
    failure = cards.error(CommsError("USAGE", body), width)
    for lines in (*boxes, failure, lists.peer_lines([peer], width)):
        for line in plain(lines).split("\n"):
            assert not re.search("[\x00-\x1f\x7f-\x9f\u202e\u2028]", line)
            assert wcswidth(line) <= width
    for lines in boxes:
        assert re.fullmatch("╭[│├]*╰?", "".join(line[0] for line in plain(lines).split("\n")))


def test_a_correction_lost_context_and_redelivery_are_labelled():
    drawn = plain(cards.message(message(corrects="m-0", context_lost=True, redelivered=True), 80))
    assert re.search("├ corrects m-0\n├ context lost.*\n├ redelivered", drawn)


def test_expanding_adds_ids_times_and_states():
    states = [Transition(state="stored", at=time.time(), by="broker")]
    assert "m-1" not in plain(cards.message(message(), 80))
    drawn = plain(cards.message(message(), 80, expanded=True, states=states))
    assert re.search(r"m-1 · x-1\n├ stored .*\d\d:\d\d:\d\d by broker", drawn)


def test_a_collapsed_ask_card_shows_every_outcome_beside_the_longest_name():
    results = [
        AskResult(to="a", request_id="m-1", outcome="replied", reply=message(text="yes\n" * 99)),
        AskResult(to="c" * 200, request_id="m-2", outcome="approval_required"),
        AskResult(to="d", request_id="m-3", outcome="timeout", error=CommsError("TIMEOUT", "No.")),
    ]
    lines = plain(cards.ask(results, 40, collapsed=True)).split("\n")
    assert [line.split()[2] for line in lines] == ["replied", "approval_required", "timeout"]


def test_times_are_relative():
    said = [text.ago(time.time() - seconds) for seconds in (5, 300, 7200, 3 * 86400)]
    assert said == ["just now", "5m ago", "2h ago", "3d ago"]


def test_a_length_of_time_needs_its_unit():
    assert [durations.seconds(typed) for typed in ("90s", "1h 30m", "1.5D")] == [90, 5400, 129600]
    for typed in ("8", "", "-1h", "soon"):
        with pytest.raises(CommsError, match="not a length of time"):
            durations.seconds(typed)


def test_a_heading_adds_only_what_the_text_does_not_say():
    def heading(**fields):
        return plain(cards.message(message(**fields), 80)).split("  ")[0]

    assert heading(text="Plan\nand more") == "╭ a → b"
    assert heading(text="The steps") == "╭ a → b · Plan"
    assert heading(text="Plan B", reply_to="m-0") == "╭ a → b · re: Plan"
    card = Card(id="r", title="T", yes="Y", no="N", subject="Plan", preview="Plan\nand more")
    drawn = plain(cards.approval(card, 80))
    assert drawn.count("Plan") == 1 and "> and more" in drawn


def test_each_state_is_credited_to_the_side_that_brought_it_about():
    seen = {"held": "broker", "offered": "pi", "admitted": "pi", "cancelled": "sender"}
    states = [Transition(state=state, at=0, by=by) for state, by in seen.items()]
    sides = re.findall(r":\d\d (.*)", plain(cards.message(message(), 80, states=states)))
    assert sides == ["until b approves", "to b (pi)", "by b (pi)", "by a"]


def test_no_error_tells_a_person_what_only_a_model_must_not_do():
    for code in CODES:
        advice = CommsError(code, "").worded(person=True).next_action
        assert not re.search(r"Do not (resend|retry)|(the|their) person\b", advice), code


def test_peers_shows_the_branch_and_below_it_the_topic():
    peer = Peer(id="p", name="pi-shop", presence="online", approved=True, kind="pi", cwd="/shop")
    peer.branch, peer.topic, peer.continued_at = "retry", "Fixing the queue", time.time() - 300
    peer.wakes = False
    assert plain(lists.peers(None, [peer], 80)).split("\n") == [
        "● pi-shop  online  p  pi  retry  /shop",
        "  Fixing the queue · reads at its next turn · started afresh 5m ago",
    ]


def test_a_workers_result_offers_a_follow_up_and_a_programs_answer_does_not():
    worker = Who(id="w-1", name="scout")
    result = message(sender=worker, automatic=True, subject="completed (w-1, generation 1)")
    result.reply_to = "m-1"
    assert " · completed (w-1, generation 1)" in plain(cards.message(result, 80))
    assert plain(cards.message(result, 80)).endswith('╰ comms followup w-1 "…"')
    assert plain(cards.message(result, 80, "/reply {}")).endswith("╰ follow up: /reply h-1234")
    assert plain(cards.message(message(automatic=True), 80)).rstrip().endswith("automatic reply")


def test_a_card_whose_yes_approves_the_text_shows_all_of_it():
    card = Card(id="r", title="T", yes="Y", no="N", preview="line\n" * 20 + "last")
    assert "last" not in plain(cards.approval(card, 80))
    card.whole = True
    assert "last" in plain(cards.approval(card, 80))


@pytest.mark.parametrize("width", range(30, 90))
def test_a_suggested_command_stays_on_one_line(width):
    said = "To see why it failed: comms task show t-2. To go on: comms task fix t-2 TEXT"
    lines = ["".join(words for _, words in line) for line in cards.note(said, width)]
    assert " ".join(lines) == said
    for command in ("comms task show t-2", "comms task fix t-2 TEXT"):
        assert any(command in line for line in lines), lines
