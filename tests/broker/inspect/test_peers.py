"""A list of peers that is too long for one cycle."""

import contextlib
import sqlite3

import msgpack

MORE = """
INSERT INTO sessions (id, name, kind, cwd, scope, command, agent, paused, batches, seen_at)
SELECT :id, :id, kind, cwd, scope, command, 0, 0, 0, seen_at FROM sessions WHERE id = 'a'
"""


def test_a_long_list_comes_whole_and_lets_later_calls_pass(box, wire):
    box.run("a", "status")
    box.run(None, "broker", "stop")
    ids = [f"peer-{number:04}" for number in range(1_600)]
    with contextlib.closing(sqlite3.connect(box.home / "comms.db")) as db, db:
        db.executemany(MORE, [{"id": id} for id in ids])
    client = wire()
    client.hello("a")
    frames = [{"n": 1, "op": "peers", "known": True}, {"n": 2, "op": "ping"}]
    client.sock.sendall(b"".join(map(msgpack.packb, frames)))
    assert client.read()["n"] == 2
    assert [peer["id"] for peer in client.read()["ok"]["peers"]] == ids
