import asyncio
import json
import re

import pytest

from comms.agent import wording
from comms.agent.tools import ASK, Toolbox
from support.clients import arrival, read, texts


def compact(definitions):
    return json.dumps(definitions, separators=(",", ":"), ensure_ascii=False)


async def test_the_five_tools_are_small_and_flat(join):
    definitions = Toolbox(await join("a"), inbox=True).definitions()
    names = ["comms_peers", "comms_message", "comms_ask", "comms_inspect", "comms_inbox"]
    assert [definition["name"] for definition in definitions] == names
    assert len(compact(definitions).encode()) <= 3_200
    assert not re.search(r'"(anyOf|oneOf|\$defs|\$ref|title)"', compact(definitions))
    for schema in (definition["inputSchema"] for definition in definitions):
        optional = set(schema["properties"]) - set(schema.get("required", ()))
        assert all(schema["properties"][name]["description"] for name in optional)


async def test_a_message_adds_at_most_100_characters(pair):
    await pair[0].send("b", "The text.", subject="The subject")
    message = await arrival(pair[1])
    message.respond_to = "h-" + "x" * 9  # as long as it gets in a billion messages
    shown = wording.incoming(message)
    assert len(shown) - len("aThe subjectThe text.") <= 100
    assert f"respond_to={message.respond_to}" in shown


@pytest.mark.parametrize(
    ("tool", "arguments", "saying"),
    [
        ("comms_message", {"to": "b", "text": "hi", "approve": True}, "not a known key"),
        ("comms_message", {"to": "b", "respond_to": "h-abcd", "text": "hi"}, "inherits"),
        ("comms_message", {"to": "b"}, "`text` is required"),
        ("comms_message", {"to": "*", "text": "hi", "also": ["b"]}, "takes no `also`"),
        ("comms_message", {"respond_to": "h-abcd", "text": "hi", "also": ["b"]}, "one peer"),
        ("comms_ask", {"requests": [{"to": "b", "text": "?"}], "text": "!"}, "not a known key"),
        ("comms_ask", {"requests": [{"to": "b", "text": "?"}], "timeout": "soon"}, "`timeout`"),
        ("comms_ask", {"timeout": 5}, "requests: missing"),
        ("comms_inspect", {"id": "m-1", "peer": "b"}, "separate views"),
        ("comms_worker", {}, "no tool"),
    ],
)
async def test_unknown_and_conflicting_fields_are_refused(pair, tool, arguments, saying):
    result = await Toolbox(pair[0]).call(tool, arguments)
    assert (bool(result.error), saying in result.text) == (True, True), result.text
    assert await pair[1].take() == []


async def test_a_send_says_stored_and_not_read(pair):
    result = await Toolbox(pair[0]).call("comms_message", {"to": "b", "text": "hi", "refs": None})
    assert re.fullmatch(r"Stored for b \(m-\w+\), not yet read\.", result.text)
    assert await texts(pair[1]) == ["hi"]


async def test_an_ask_gives_each_outcome_and_leaves_admission_to_the_host(pair):
    a, b = pair
    requests = [{"to": "b", "text": "?"}, {"to": "nobody", "text": "?"}]
    asking = asyncio.create_task(Toolbox(a).call("comms_ask", {"requests": requests}))
    reply = await b.reply((await arrival(b)).respond_to, "Ship it")
    result = await asking
    assert re.search(r"b replies.*Ship it.*nobody: unavailable", result.text, re.DOTALL)
    assert result.claimed == [reply.id]
    assert (await a.inspect(reply.id)).messages[0].state == "offered"


async def test_a_long_message_is_cut_with_a_notice_and_pages_to_its_end(pair):
    a, b = pair
    text = "".join(f"{n}漢 " for n in range(3_000))
    await a.send("b", text, subject="Long")
    box, parts = Toolbox(b, inbox=True, budget=4_000), []
    result = await box.call("comms_inbox", {})
    while True:
        assert len(result.text.encode()) <= 4_000
        parts.append(re.search(r"says \(re: Long\):\n(.*)", result.text)[1])
        if not (more := re.search(r"comms_inspect id=(\S+) offset=(\d+)", result.text)):
            break
        result = await box.call("comms_inspect", {"id": more[1], "offset": int(more[2])})
    assert "".join(parts) == text


async def test_mail_that_does_not_fit_one_result_waits_unmarked_for_the_next(pair):
    a, b = pair
    for n in range(3):
        await a.send("b", str(n) * 1_500, subject="Big")
    result = await Toolbox(b, inbox=True, budget=4_000).call("comms_inbox", {})
    assert (len(result.claimed), "1 more wait" in result.text) == (2, True)
    assert [(m.text[0], m.redelivered) for m in await read(b)] == [("2", False)]


async def test_blank_optional_fields_count_as_absent(pair):
    a, b = pair
    blanks = {"to": "", "respond_to": " ", "subject": "", "refs": [""], "corrects": None}
    flags = {"also": [], "quiet": False}
    mine, theirs = Toolbox(a, inbox=True), Toolbox(b)
    assert (await mine.call("comms_message", {**blanks, **flags, "to": "b", "text": "hi"})).receipt
    handle = (await arrival(b)).respond_to
    reply = {**blanks, "respond_to": handle, "text": "and you?"}
    asking = asyncio.create_task(theirs.call("comms_ask", {"requests": [reply], "timeout": 0}))
    question = await arrival(a)
    assert (question.text, question.subject, question.refs) == ("and you?", "hi", [])
    await mine.call("comms_message", {**blanks, "respond_to": question.respond_to, "text": 42})
    assert (await asking).asks[0].reply.text == "42"
    views = {"id": "", "peer": "", "requests": [], "search": "", "page": 0, "offset": 0}
    assert "waiting" in (await mine.call("comms_inspect", views)).text
    assert "You are a" in (await mine.call("comms_peers", {"idle": "", "timeout": 0})).text
    assert (await mine.call("comms_inbox", {"": ""})).text == "No messages."


@pytest.mark.parametrize(
    "given",
    [
        {"requests": '[{"to": "b", "text": "[1]", "refs": "[\\"x\\"]"}]', "timeout": "300"},
        {"requests": {"to": "b", "text": "[1]", "refs": "x"}, "timeout": "5m"},
        {"requests": [{"to": "b", "text": "[1]", "refs": ["x", ""]}, {"text": ""}], "timeout": 300},
        {"requests": [], "to": "b", "text": "[1]", "refs": ["x"], "subject": "", "timeout": 300},
    ],
)
def test_arguments_in_another_shape_are_taken_where_the_meaning_is_plain(given):
    assert ASK.model.model_validate(given).model_dump(exclude_defaults=True) == {
        "requests": [{"to": "b", "text": "[1]", "refs": ["x"]}],
        "timeout": 300,
    }


async def test_only_the_tools_that_change_nothing_say_so(join):
    tools = Toolbox(await join("a"), inbox=True).tools.values()
    assert [tool.name for tool in tools if tool.read_only] == ["comms_peers", "comms_inspect"]


async def test_a_send_to_several_gives_each_outcome_and_warns_of_a_missing_ref(box, pair):
    (box.cwd / "there.py").touch()
    sent = {"to": "b", "also": ["nobody", "b"], "text": "hi", "refs": ["there.py:3", "gone.py"]}
    lines = (await Toolbox(pair[0]).call("comms_message", sent)).text.split("\n")
    assert lines[0].startswith("Stored for b") and lines[1].startswith("nobody: unavailable")
    assert lines[2:] == ["Sent, but these refs name no file: gone.py"]
    assert await texts(pair[1]) == ["hi"]


async def test_an_agent_sets_its_own_topic_and_name_which_only_contacts_see(join):
    a, b, stranger = await join("s-1", agent=True), await join("b"), await join("stranger")
    await a.pair("b")
    tools = Toolbox(a)
    about = {"my_name": "auth", "my_topic": "Fixing login", "text": "", "to": "", "quiet": False}
    assert (await tools.call("comms_message", about)).text == "You are auth. Topic: Fixing login"
    assert "topic: Fixing login" in (await Toolbox(b).call("comms_peers", {})).text
    assert "Fixing" not in (await Toolbox(stranger).call("comms_peers", {})).text
    taken = await tools.call("comms_message", {"my_name": "b", "to": "b", "text": "hi"})
    assert taken.error and await b.take() == []
