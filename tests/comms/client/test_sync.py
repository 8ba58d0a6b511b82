"""`comms.connect_sync()`."""

import concurrent.futures
import contextlib
import signal
import sys
import threading

import pytest

import comms
from support.clients import arrival, refused, yes


def test_two_scripts_talk_and_the_card_is_shown_in_the_callers_thread(box):
    threads = []

    def approve(card):
        threads.append(threading.current_thread())
        return True

    def review(me):
        message = next(me.messages())
        me.reply(message.respond_to, message.text.upper())

    with (
        comms.connect_sync("reviewer") as reviewer,
        comms.connect_sync("planner", approve=approve) as me,
        concurrent.futures.ThreadPoolExecutor() as pool,
    ):
        pool.submit(review, reviewer)
        assert me.ask("reviewer", "safe?").reply.text == "SAFE?"
        assert [result.outcome for result in me.send_many(["reviewer"], "more")] == ["stored"]
        assert [message.text for message in reviewer.messages(timeout=1)] == ["more"]
        assert (me.name, me.tasks.add("Write it").title) == ("planner", "Write it")
        with refused("UNKNOWN_PEER"):
            me.send("nobody", "hi")
    assert threads == [threading.current_thread()]
    with refused("INTERRUPTED", "closed"):
        me.peers()
    me.close()


async def test_it_works_under_a_running_event_loop_and_an_error_keeps_the_mail(join):
    a = await join("a")
    with contextlib.suppress(ZeroDivisionError), comms.connect_sync(session_id="b") as b:
        await a.send("b", "precious")
        next(b.messages())
        raise ZeroDivisionError
    message = (await (await join("b")).take(wait=None))[0]
    assert (message.text, message.redelivered) == ("precious", True)


def test_a_failure_leaves_no_thread_and_no_card(box):
    before = set(threading.enumerate())
    with refused("BAD_INPUT", "plain function"):
        comms.connect_sync(approve=yes)
    with comms.connect_sync(session_id="b"):
        with refused("SESSION_IN_USE"):
            comms.connect_sync(session_id="b")
        with comms.connect_sync(approve=lambda card: 1 / 0) as me:
            with pytest.raises(ZeroDivisionError):
                me.send("b", "hi")
            assert any(not status.requests for status in me.watch(everything=True))
    assert set(threading.enumerate()) <= before


def test_ctrl_c_as_a_call_is_handed_over_leaves_nothing_that_takes_mail(box):
    with (
        comms.connect_sync(session_id="a", approve=lambda card: True) as a,
        comms.connect_sync(session_id="b") as b,
    ):
        loop = b._thread._loop

        def interrupted(*args, **options):
            del loop.call_soon_threadsafe
            loop.call_soon_threadsafe(*args, **options)
            raise KeyboardInterrupt

        loop.call_soon_threadsafe = interrupted
        with pytest.raises(KeyboardInterrupt):
            b.take(wait=None)
        b.status()
        a.send("b", "hi")
        assert [message.text for message in b.take(wait=5)] == ["hi"]


async def test_ctrl_c_ends_only_the_call_and_a_script_exits_without_closing(box, join):
    program = """
import comms
me = comms.connect_sync("script", approve=lambda card: True)
try:
    me.ask("b", "waiting")
except KeyboardInterrupt:
    print(me.status().session.name)
"""
    b = await join("b")
    script = box.spawn(sys.executable, "-c", program)
    assert (await arrival(b)).text == "waiting"
    script.send_signal(signal.SIGINT)
    assert (*script.communicate(), script.returncode) == ("script\n", "", 0)


def test_with_no_timeout_to_speak_of_the_mail_that_waits_is_still_given(box):
    with comms.connect_sync("a", approve=lambda card: True) as a, comms.connect_sync("b") as b:
        for text in ("one", "two", "three"):
            a.send("b", text)
        assert [message.text for message in b.messages(timeout=0)] == ["one", "two", "three"]
        assert list(b.messages(timeout=0)) == []


@pytest.mark.parametrize(("fields", "named"), [({"txt": "x"}, "`txt`"), ({"to": "b"}, "`text`")])
def test_a_draft_names_the_field_that_is_wrong(fields, named):
    with pytest.raises(comms.CommsError, match=named):
        comms.Draft(**fields)
