import json
import os
import stat
from pathlib import Path

import pytest

from comms import CommsError
from comms.plans import schemas
from comms.workers import transcript

NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
BACKTRACKS = {"pattern": r"^(\w+\s?)*$"}
SENTENCE = "An ordinary sentence that a worker might well write for its result!"


async def test_the_assignment_is_a_message_and_the_result_its_reply(boss):
    worker = await boss.workers.spawn("upper", "héllo\r\n$(world)")
    (reply,) = await boss.take(wait=60)
    assert (reply.sender.id, reply.text) == (worker.id, "HéLLO\r\n$(WORLD)")
    assert reply.subject == f"completed ({worker.id}, generation 1): héllo"
    (assignment,) = (await boss.inspect(reply.reply_to)).messages
    assert (assignment.recipient.id, assignment.state) == (worker.id, "admitted")
    ended = await boss.workers.get(worker.id)
    assert (ended.state, ended.outcome, ended.exit_status) == ("parked", "completed", 0)
    assert ended.usage is None


async def test_a_result_that_was_waited_for_does_not_come_as_mail_too(boss):
    taking = boss.link.begin("take", {"wait": None})
    worker = await boss.workers.spawn("upper", "once", wait=True)
    assert worker.result == "ONCE"
    assert (await boss.status()).session.waiting == 0
    assert not taking.done


@pytest.mark.parametrize(
    ("script", "options", "outcome", "said"),
    [
        ("echo half; echo broken >&2; exit 7", {}, "failed", "status 7.\nbroken"),
        ("echo half; kill -9 $$", {}, "failed", "signal 9"),
        ("echo half; sleep 600", {"timeout": 0.3}, "timeout", "ran out of its 0.3 s"),
        ("echo half", {"schema": NUMBER}, "invalid", "not JSON"),
        ("""echo '{"n": "7"}'""", {"schema": NUMBER}, "invalid", "$.n: '7' is not of type"),
        ("echo NaN", {"schema": {"type": "number"}}, "invalid", "NaN is not"),
        ("echo 1e400", {"schema": {"multipleOf": 0.1}}, "invalid", "could not be checked"),
        (f"echo '\"{SENTENCE}\"'", {"schema": BACKTRACKS}, "invalid", "took over 2 s"),
        (r"printf '\377'", {}, "invalid", "not UTF-8"),
        ("exec cat /dev/zero", {}, "failed", "limit of 64 MiB"),
    ],
)
async def test_what_is_not_a_result_says_why(boss, script, options, outcome, said):
    worker = await boss.workers.spawn("sh", script, wait=True, **options)
    assert (worker.state, worker.outcome, worker.result) == ("parked", outcome, None)
    assert worker.reply.text.startswith("No result: ")
    assert said in worker.reply.text


async def test_a_result_that_fits_its_schema_completes(boss):
    worker = await boss.workers.spawn("sh", """echo '{"n": 7}'""", schema=NUMBER, wait=True)
    assert (worker.outcome, worker.result) == ("completed", '{"n": 7}\n')


async def test_a_bad_schema_is_refused_before_anything_starts(boss):
    refused = [
        ({"type": "nothing"}, "not a JSON Schema"),
        ({"pattern": "("}, "not a JSON Schema"),
        ({"$ref": "other.json"}, "not part of it"),
        ({"items": {"$ref": "#/$defs/missing"}}, "not part of it"),
        ({"$ref": "#/parts/a", "parts": {"a": {"$ref": "#/parts/b"}}}, "not part of it"),
    ]
    for schema, said in refused:
        with pytest.raises(CommsError, match=said):
            await boss.workers.spawn("upper", "x", schema=schema)
    assert await boss.workers.all() == []


@pytest.mark.parametrize(
    "schema",
    [
        {"items": {"$ref": "#"}},
        {"$ref": "#/definitions/n", "definitions": {"n": NUMBER}},
        {"$ref": "https://json-schema.org/draft/2020-12/schema"},
        {"properties": {"$ref": True}, "const": {"$ref": "only data"}},
        True,
    ],
)
def test_a_reference_within_the_schema_is_accepted(schema):
    assert json.loads(schemas.pack(schema)) == schema


async def test_a_worker_that_empties_its_folder_keeps_its_result(boss):
    script = 'echo answer; touch "$COMMS_WORKER_DIR/x"; rm -rf "$COMMS_WORKER_DIR"/*'
    worker = await boss.workers.spawn("sh", script, wait=True)
    assert (worker.outcome, worker.result) == ("completed", "answer\n")
    assert "answer" in Path(worker.transcript).read_text()

    (Path(worker.transcript).parent / "scratch/notes").write_text("kept")
    again = await boss.workers.followup(
        worker, 'cd "$COMMS_WORKER_DIR"; cat 1.result.txt notes', wait=True
    )
    assert again.result == "answer\nkept"
    assert Path((await boss.workers.get(worker)).result_file).read_text() == "answer\n"


async def test_a_supervisor_ignores_python_path_and_its_command_gets_it(boss, box, monkeypatch):
    (box.cwd / "msgpack.py").write_text("raise SystemExit('the wrong msgpack')")
    monkeypatch.setenv("PYTHONPATH", str(box.cwd))
    script = """echo "\\"$PYTHONPATH\\"" """
    worker = await boss.workers.spawn("sh", script, schema={"type": "string"}, wait=True)
    assert json.loads(worker.result) == str(box.cwd)


async def test_a_host_that_never_ends_its_line_fails_in_bounded_memory(boss, box, team):
    (program := box.root / "host").write_text("#!/bin/sh\nexec cat /dev/zero")
    program.chmod(0o700)
    team.configure(endless={"host": "claude", "program": str(program)})
    worker = await boss.workers.spawn("endless", "x", wait=True)
    assert (worker.outcome, worker.detail) == ("failed", "Claude Code wrote a line of over 32 MiB.")


def test_a_long_transcript_is_read_in_pieces_with_its_lines_whole(tmp_path):
    text = "".join(f"line {number}\n" for number in range(100_000))
    transcript.append(path := tmp_path / "transcript", "stdout", text)
    pieces = [note.text for batch in transcript.Reader(path).whole_lines() for note in batch]
    assert "".join(pieces) == text
    assert all(piece.endswith("\n") and len(piece) < 300_000 for piece in pieces)


async def test_no_output_is_an_empty_result(boss):
    worker = await boss.workers.spawn("sh", "true", wait=True)
    assert (worker.outcome, worker.result) == ("completed", "")


async def test_a_large_result_is_a_private_file_with_a_short_reply(boss):
    worker = await boss.workers.spawn("sh", "seq 500000", wait=True)
    assert worker.cut
    assert len(worker.reply.text) < 2500
    assert worker.reply.refs == [worker.result_file]
    with open(worker.result_file) as file:
        assert file.read().split() == [str(n) for n in range(1, 500001)]
    for path in (worker.result_file, worker.transcript):
        assert stat.S_IMODE(os.stat(path).st_mode) == 0o600


async def test_a_worker_has_its_spawners_environment_and_its_own_identity(boss, box, monkeypatch):
    monkeypatch.setenv("API_KEY", "set after the broker started")
    monkeypatch.setenv("COMMS_SESSION", "boss")
    script = 'echo "$API_KEY|$COMMS_SESSION|$COMMS_AGENT|$COMMS_WORKER|$(pwd)"'
    worker = await boss.workers.spawn("sh", script, wait=True)
    expected = ["set after the broker started", "", worker.id, worker.id, str(box.cwd)]
    assert worker.result.strip().split("|") == expected


@pytest.mark.parametrize("hold", ["pause", "revoke"])
async def test_pause_and_revoke_withhold_a_result_like_any_mail(boss, team, hold):
    worker = await boss.workers.spawn("reader", "go")
    puppet = team.meet()
    await getattr(boss, hold)()
    puppet.finish("secret")
    ended = await boss.workers.wait(worker)
    assert (ended.outcome, ended.withheld) == ("completed", f"{hold}d")
    assert "secret" not in repr(ended)
    assert ended.transcript is ended.result_file is None
    await (boss.resume() if hold == "pause" else boss.pair(worker.id))
    assert [message.text for message in await boss.take()] == ["secret"]


async def test_another_session_sees_a_workers_state_but_none_of_its_text(boss, join):
    worker = await boss.workers.spawn("upper", "secret", wait=True)
    other = await join("other")
    seen = [await other.workers.wait(worker.id), *await other.workers.all()]
    assert [(each.outcome, each.withheld) for each in seen] == [("completed", "private")] * 2
    assert "secret" not in repr(seen).lower()
