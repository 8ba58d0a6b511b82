"""send, ask, reply and cancel, as a script runs them."""

import json
import os
import signal

MESSAGE = {"id", "exchange", "sender", "subject", "text", "refs", "reply_to"}
MESSAGE |= {"respond_to", "corrects", "context_lost", "redelivered"}


def test_send_inbox_and_reply_print_the_promised_json(box, b):
    sent = box.json("a", "send", "b", "First\nmore", "--ref", "x.py", "--ref", "y.py")
    assert sent["state"] == "stored"
    (got,) = box.json("b", "inbox")["messages"]
    assert set(got) >= MESSAGE
    assert (got["id"], got["exchange"]) == (sent["id"], sent["exchange"])
    assert got["sender"] == {"id": "a", "name": "a"}
    assert (got["subject"], got["text"], got["refs"]) == ("First", "First\nmore", ["x.py", "y.py"])
    assert got["context_lost"] is got["redelivered"] is False

    for _ in range(2):
        replied = box.json("b", "reply", got["respond_to"], "Yes")
        assert (replied["exchange"], replied["state"]) == (sent["exchange"], "stored")
    replies = box.json("a", "inbox")["messages"]
    assert [(each["reply_to"], each["subject"]) for each in replies] == [(sent["id"], "First")] * 2
    box.run("a", "send", "b", "Second", "--corrects", sent["id"], "--subject", "Oops")
    assert f"· Oops  just now\n├ corrects {sent['id']}" in box.run("b", "inbox").stdout


def test_a_piped_ask_prints_just_the_reply(box, b):
    asking = box.start("a", "ask", "b", "Safe?")
    b.reply(b.take(), "  Ship\tit \x1b[1m漢")
    assert asking.communicate() == ("  Ship\tit \x1b[1m漢\n", "")
    assert asking.returncode == 0


def test_reply_wait_is_an_ask(box, b):
    b.send("a", "Review this")
    handle = box.json("a", "inbox")["messages"][0]["respond_to"]
    asking = box.start("a", "reply", handle, "Which branch?", "--wait")
    b.reply(b.take(), "main")
    assert asking.communicate()[0] == "main\n"


def test_several_requests_keep_their_order_and_exit_as_the_first_with_no_reply(box, b, other):
    other("stranger")
    also = "--also", "nobody", "--also", "stranger"
    asking = box.start("a", "ask", "b", "Ready?", *also, "--json")
    request = b.take()
    b.reply(request, "Yes")
    results = json.loads(asking.communicate()[0])["results"]
    assert asking.returncode == 5
    assert [(each["to"], each["outcome"]) for each in results] == [
        ("b", "replied"),
        ("nobody", "unavailable"),
        ("stranger", "approval_required"),
    ]
    assert results[0]["request_id"] == request["id"] and set(results[0]["reply"]) >= MESSAGE
    assert results[1]["reply"] is None
    box.run("a", "ask", "stranger", "Ready?", "--also", "nobody", status=3)
    assert "30" in box.run("a", "ask", "b", "x", *["--also", "b"] * 30, status=2).stderr


def test_a_timeout_names_the_request_its_state_and_waiting_mail(box, b):
    mail = b.send("a", "unread")
    done = box.run("b", "ask", "a", "Anyone?", "--timeout", "0.1", status=4)
    assert done.stdout == ""
    assert "a is not listening. In its terminal, run: comms inbox" in done.stderr
    done = box.run("a", "ask", "b", "Anyone?", "--timeout", "0.1", status=4)
    assert f"The request {b.take()['id']} is stored." in done.stderr
    assert "2 messages waiting: comms inbox" in done.stderr
    assert b.state(mail) == "stored"


def test_an_interrupted_ask_still_prints_its_results(box, b):
    asking = box.start("b", "ask", "a", "Slow?", "--json")
    assert "not listening" in asking.stderr.readline()
    asking.send_signal(signal.SIGINT)
    (result,) = json.loads(asking.communicate()[0])["results"]
    assert (asking.returncode, result["outcome"], result["state"]) == (130, "interrupted", "stored")


def test_text_from_an_argument_stdin_or_a_file_arrives_exactly(box, b):
    text = "`touch ran` $(touch ran) 漢字\r\n\ttwo \n\n"
    (box.cwd / "plain").write_bytes(text.encode())
    (box.cwd / "with bom").write_bytes(text.encode("utf-8-sig"))
    for args in ([text], ["-"], ["--file", "plain"], ["--file", "with bom"]):
        box.run("a", "send", "b", *args, input=text, env={"LANG": "C"})
        assert b.take()["text"] == text
    for dashes in ("--json", "--", "-h"):
        assert box.run("a", "send", "b", "--", dashes).stdout.startswith("✓ Stored for b")
        assert b.take()["text"] == dashes
    assert not (box.cwd / "ran").exists()


def test_bad_input_gets_a_code_a_cause_and_a_next_action_and_sends_nothing(box, b, other):
    other("t1", "twin"), other("t2", "twin"), other("r", "reviewer")
    b.send("a", "hello")
    handle = box.json("a", "inbox")["messages"][0]["respond_to"]
    files = {"latin": b"caf\xe9", "big": b"x" * (2**20 + 1), "wide": "hello".encode("utf-16")}
    for name, data in files.items():
        (box.cwd / name).write_bytes(data)
    cases = [
        (["send", "reviwer", "x"], 5, "UNKNOWN_PEER", "Did you mean 'reviewer'"),
        (["send", "twin", "x"], 5, "AMBIGUOUS_PEER", "t1 (online), t2 (online)"),
        (["send", "b", " \n"], 2, "BAD_INPUT", "empty"),
        (["send", "b"], 2, "USAGE", "TEXT is missing"),
        (["send", "b", "two", "words"], 2, "USAGE", "quotes"),
        (["send", "b", "x", "--file", "latin"], 2, "USAGE", "once"),
        (["send", "b", os.fsdecode(b"caf\xe9")], 2, "BAD_INPUT", "not UTF-8"),
        (["send", "b", "--file", "latin"], 2, "BAD_INPUT", "latin is not UTF-8"),
        (["send", "b", "--file", "wide"], 2, "BAD_INPUT", "not UTF-8"),
        (["send", "b", "--file", "big"], 2, "TOO_LARGE", "1 MiB"),
        (["send", "b", "--file", "missing"], 2, "BAD_INPUT", "No such file"),
        (["send", "b", "--file", "."], 2, "BAD_INPUT", "directory"),
        (["send", "b", "x", "--subject", "s" * 201], 2, "TOO_LARGE", "200"),
        (["ask", "b", "x", "--timeout", "nan"], 2, "BAD_INPUT", "--timeout"),
        (["ask", "b", "x", "--timeout", "25h"], 2, "BAD_INPUT", "to 24 hours"),
        (["ask", "b", "x", "--timeout", "soon"], 2, "USAGE", "--timeout"),
        (["reply", "h-zzzz", "x"], 2, "UNKNOWN_HANDLE", "h-zzzz"),
        (["reply", handle, "x", "--subject", "s"], 2, "BAD_INPUT", "inherits"),
        (["reply", handle, "x", "--to", "b"], 2, "BAD_INPUT", "inherits"),
    ]
    for args, status, code, cause in cases:
        error = box.json("a", *args, status=status)["error"]
        assert (error["code"], cause in error["message"]) == (code, True), error
        assert error["next_action"]
    done = box.run("a", "send", "nobody", "x", status=5)
    assert done.stdout == "" and "(UNKNOWN_PEER)\n→ Run comms peers" in done.stderr
    assert not b.take(0)


def test_cancel_withdraws_unread_mail_and_is_otherwise_too_late(box, b):
    first, second = (box.json("a", "send", "b", text)["id"] for text in ("first", "second"))
    assert box.json("a", "cancel", first)["state"] == "cancelled"
    assert b.take()["id"] == second
    assert box.json("a", "cancel", second, status=1)["error"]["code"] == "TOO_LATE"


def test_a_send_to_several_has_an_outcome_for_each(box, b, other):
    other("stranger")
    c = other("c").approve("a")
    also = "--also", "stranger", "--also", "c", "--also", "nobody", "--also", "b"
    results = box.json("a", "send", "b", "one", *also, status=3)["results"]
    assert [(each["to"], each["outcome"], each["state"]) for each in results] == [
        ("b", "stored", "stored"),
        ("stranger", "approval_required", None),
        ("c", "stored", "stored"),
        ("nobody", "unavailable", None),
    ]
    assert (b.take()["id"], c.take()["id"]) == (results[0]["id"], results[2]["id"])
    shown = box.run("a", "send", "nobody", "two", "--also", "b", status=5).stdout
    assert "✗ nobody unavailable" in shown and "✓ Stored for b" in shown
    for args in (
        ["--all", "b", "x"],
        ["--all", "x", "--also", "b"],
        ["b", "x", "--quiet", "--wake"],
    ):
        assert box.json("a", "send", *args, status=2)["error"]["code"] == "USAGE"
    assert "No approved contact" in box.run("stranger", "send", "--all", "x", status=5).stderr
    assert [b.take()["text"], b.take(0)] == ["two", None]


def test_a_ref_to_a_missing_file_warns_and_is_sent(box, b):
    done = box.run("a", "send", "b", "Look", "--ref", "gone.py", "--ref", "https://x.test/a.py")
    assert done.stderr == "! The ref gone.py names no file here.\n"
    assert b.take()["refs"] == ["gone.py", "https://x.test/a.py"]


def test_output_that_fails_says_that_the_message_was_sent(box, b):
    with open("/dev/full", "w") as full:
        done = box.run("a", "send", "b", "once", stdout=full, status=1)
        assert f"was sent ({b.take()['id']}): do not send it again" in done.stderr
        asking = box.start("a", "ask", "b", "Safe?", "--timeout", "2h", stdout=full)
        b.reply(b.take(), "kept")
        assert "do not ask again" in asking.communicate()[1]
    assert "kept" in box.run("a", "inbox").stdout
