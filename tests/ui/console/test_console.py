"""`comms join`, in a real terminal."""

import re
import time

import pytest


def composer(heading, draft=""):
    """The last two lines of the screen."""
    return re.compile(rf"^── {heading}.*\n›{re.escape(f' {draft}'.rstrip())}\Z", re.M)


@pytest.fixture
def join(terminal):
    def start(*args, **options):
        console = terminal("join", *args, **{"session": "a", **options})
        console.wait(composer(""))
        return console

    return start


def test_mail_appears_above_an_untouched_draft_and_does_not_redirect_it(join, b, other):
    c, console = other("c").approve("a"), join()
    b.send("a", "from b")
    console.wait(composer("a → b"))
    console.type("half a thouXht\x1b[D\x1b[D")
    console.wait(composer("a → b", "half a thouXht"))
    sent = c.send("a", "from c")
    console.wait("│ from c")
    console.wait(composer("a → b", "half a thouXht"))
    assert console.text.count("half a") == 1 and not b.take(0)
    c.until(lambda: c.state(sent) == "admitted")
    console.enter("\x7fg")
    assert b.take()["text"] == "half a thought"


def test_no_key_is_lost_in_a_flood_of_mail(join, b):
    console = join()
    b.send("a", "start")
    console.wait(composer("a → b"))
    for n in range(30):
        console.type(f"{n}x")
        b.send("a", f"flood {n}")
        console.type("\x7f")
    console.wait("│ flood 29")
    console.press("enter")
    assert b.take()["text"] == "".join(map(str, range(30)))


@pytest.mark.upstream("bare-reply")
def test_a_bare_reply_answers_the_only_pending_ask(join, b, other):
    c, console = other("c").approve("a"), join()
    answer = b.ask("a", "Safe to merge?")
    c.send("a", "later chatter")
    console.wait("│ later chatter")
    console.wait(composer(r"a → b · re: Safe to merge\?"))
    console.enter("Ship it")
    assert answer() == "Ship it"
    assert not c.take(0)


@pytest.mark.upstream("several-pending")
def test_several_pending_asks_need_a_choice(join, b, other):
    c, console = other("c").approve("a"), join()
    first, second = b.ask("a", "first?"), c.ask("a", "second?")
    console.wait(composer("a · 2 asks wait: Tab chooses"))
    console.enter("for c")
    console.wait("no recipient yet; it is kept")
    console.wait(composer("a · 2 asks wait", "for c"))
    assert [exchange["count"] for exchange in b.look()["exchanges"]] == [1, 1]
    console.press("tab", "tab")
    console.wait(composer("a → c", "for c"))
    console.press("enter")
    assert second() == "for c"
    console.wait(composer(r"a → b · re: first\?"))
    console.enter("for b")
    assert first() == "for b"


def test_text_goes_exactly_as_typed_and_never_through_a_shell(box, join, b):
    console = join()
    text = """`touch ran` $(touch ran) "it's"  --subject x \\n 漢字 """
    console.enter(f"/comms send b --subject Plan {text}")
    message = b.take()
    assert (message["subject"], message["text"]) == ("Plan", text)
    console.wait(composer("a → b"))
    for typed, sent in {
        text: text,
        "--ref is text": "--ref is text",
        "//usr/bin": "/usr/bin",
        "one\x1b\rtwo": "one\ntwo",
        "\x1b[200~  pasted\rlines\x1b[201~": "  pasted\nlines",
    }.items():
        console.enter(typed)
        assert b.take()["text"] == sent
    assert not (box.cwd / "ran").exists()


def test_a_paste_with_no_brackets_is_one_draft_and_sends_nothing(join, b):
    console = join()
    b.send("a", "start")
    console.wait(composer("a → b"))
    assert b"\a" in console.raw
    for pasted in ("one\rtwo\r\tthree\r", "one\r\ntwo\r\n\tthree\r\n", "one\ntwo\n\tthree\n"):
        console.type(pasted)
        console.wait(re.compile(r"› one\n *two\n.*three\Z"))
        assert not b.take(0)
        time.sleep(0.1)  # as a person would: an Enter hard on its heels belongs to the paste
        console.press("enter")
        assert b.take()["text"] == "one\ntwo\n\tthree\n"
        console.wait(composer("a → b"))


def test_a_failed_send_gives_the_draft_back(join, b):
    console = join()
    for line in ("/comms send nobody long words", "/ask nobody long words", "/reply h-none words"):
        console.enter(line)
        console.wait(re.compile(rf"→ .*/comms.*\n── .*\n› {line}\Z"))
        console.press("c-c")
        console.wait(composer("a"))
    console.enter("/nonsense")
    console.wait("There is no command 'nonsense'")
    console.wait(composer("a"))


def test_the_card_in_the_console_then_the_ask_goes_on_by_itself(join, other):
    b, console = other("b"), join()
    console.enter("/comms send b refused")
    console.wait("[y/N]")
    console.press("enter")
    console.wait("You said No")
    console.wait(composer("a · no recipient"))
    console.type("/comms ask b Ready?\ry")
    console.wait(re.compile(r"\[y/N\]\Z"))
    assert not b.look()["exchanges"]
    console.press("y")
    question = b.take()
    console.wait("Waiting for a reply")
    b.reply(question, "Ready.")
    console.wait("│ Ready.")
    console.wait_gone("Waiting for a reply")
    console.wait(composer("a · no recipient: Tab chooses", "y"))
    assert console.text.count("│ Ready.") == 1


def test_ctrl_c_clears_then_stops_waiting_then_leaves(join, b):
    console = join()
    console.enter("/ask b slow")
    question = b.take()
    console.type("draft")
    console.wait(composer("a", "draft"))
    console.press("c-c", "c-c")
    console.wait("Stopped waiting")
    b.reply(question, "late")
    console.wait("│ late")
    console.press("c-c")
    assert console.exit_status() == 0
    assert "comms join --resume a" in console.text


def test_a_line_entered_just_before_leaving_is_sent(join, b):
    console = join()
    console.press("/send b last words", "enter", "c-d")
    assert console.exit_status() == 0
    assert b.take(0)["text"] == "last words"
    assert "╰ stored" in console.text


def test_mail_and_replies_wait_while_the_inspector_is_open(join, b):
    console = join()
    console.enter("/ask b question")
    question = b.take()
    console.enter("/comms inspect")
    console.wait("q quit")
    mail = b.send("a", "meanwhile")
    reply = b.reply(question, "the answer")
    console.wait("2 messages waiting")
    assert (b.state(mail), b.state(reply)) == ("stored", "offered")
    assert "╭" not in console.text
    console.press("q")
    console.wait(lambda screen: "│ meanwhile" in screen and "│ the answer" in screen)
    console.wait(composer("a → b"))
    b.until(lambda: b.state(mail) == b.state(reply) == "admitted")
    assert "Joined as a" in console.text


def test_it_says_when_a_request_waits_for_its_person(box, join, other):
    b = other("b")
    (box.home / "config.toml").write_text('inbound = "ask"\n')
    console = join()
    assert b.approve("a").send("a", "may I?")["state"] == "held"
    console.wait("! Accept mail from b to a? To answer: /comms approve")
    assert "may I?" not in console.text
    console.enter("/comms approve")
    console.wait("[y/N]")
    console.press("y")
    console.wait("│ may I?")
    console.wait_gone("To answer")


def test_pause_revoke_and_the_other_commands(join, b):
    console = join()
    console.enter("/comms pause")
    console.wait("! Intake is paused")
    sent = b.send("a", "while paused")
    console.wait("(1 message waiting)")
    assert b.state(sent) == "stored"
    for line, shown in {
        "/comms resume": "│ while paused",
        "/comms name two words": "── two words",
        "/comms peers": "● b  online",
        "/comms status": "Intake   open",
        "/comms requests": "No requests wait.",
        "/comms inspect nonsense": "MALFORMED_ID",
        "/comms inspect x-99": "NOT_FOUND",
        "/comms help": "Alt-Enter",
        "/comms revoke b": "Revoked b.",
    }.items():
        console.enter(line)
        console.wait(shown)
    b.send("a", "after the revoke")
    console.wait("1 message held: /comms inspect --held")
    console.enter("/inspect --search after the")
    console.wait("after the revoke")


def test_commands_names_and_handles_complete(join, b):
    console = join()
    b.call("name", name="reviewer")
    b.send("a", "hello")
    handle = console.wait(re.compile(r"reply (h-\w+)"))[1]
    for typed, line in {
        "/comms ins": "/comms inspect",
        "/comms ask rev": "/comms ask reviewer",
        "/reply h": f"/reply {handle}",
    }.items():
        console.type(typed)
        console.wait(re.compile(rf"› {typed}\n +{line.split()[-1]}"))
        console.press("tab")
        console.wait(f"› {line}")
        console.press("c-c")


def test_join_keeps_the_terminals_session_and_another_terminal_can_resume_it(terminal, join, other):
    b, shell = other("b"), terminal()
    session = re.search(r"\((s-\w+)\)", shell.run("comms name early"))[1]
    shell.start("comms join reviewer")
    shell.wait(f"Joined as reviewer ({session})")
    second = terminal("join", "--resume", session)
    assert second.exit_status() == 1 and "SESSION_IN_USE" in second.text
    shell.wait(composer(""))
    shell.press("c-d")
    assert shell.prompt() == 0
    b.approve(session).send(session, "while away")
    join("--resume", session, session=None).wait("│ while away")
    assert "no session typo" in shell.run("comms join --resume typo", status=5)
    assert "can move its cursor (see TERM)" in shell.run("TERM=dumb comms join", status=2)


def test_it_goes_on_after_a_broker_restart(box, join, b):
    console = join()
    console.type("a draft")
    box.kill_broker()
    b.send("a", "after the restart")
    console.wait("│ after the restart")
    console.wait(composer("a", "a draft"))


def test_hostile_text_and_long_names_at_forty_columns_without_colour(join, b, hostile):
    console = join(
        "a very long name for this console's own session", columns=40, env={"NO_COLOR": "1"}
    )
    b.call("name", name="レビュー")
    b.send("a", hostile)
    console.wait(composer("a very.* → レビュー"))
    assert sum(line.startswith("╭") for line in console.text.splitlines()) == 1
    console.type("/")
    console.wait("peers")
    assert not console.screen.title and not console.colours
