"""`python -m comms.broker.restoring BACKUP PRESENT WHOLE`: make the store that a restore installs.

BACKUP and PRESENT are copies of the two stores, and PRESENT may be missing or damaged. WHOLE is
`no` if a broker has refused it. It prints a `StoreMerge` or `{"error": ...}`, in msgpack.

A restore must reverse no later decision, and repeat no work unmarked. So if the backup was made
from the present store, that store stays, and only gets back what was pruned from it. Otherwise the
backup takes its place, and whatever it would let happen again is marked or withdrawn.
"""

import contextlib
import os
import sqlite3
import sys

from comms.net.sequence import CEILING
from comms.protocol import wire
from comms.protocol.errors import CommsError
from comms.upkeep.merged import StoreMerge

from .inspect.indexer import EXCHANGES, INDEXED
from .store.database import Store

# For every restored store: nothing starts without a new card.
UNSCHEDULE = """
    UPDATE charters SET halt = 'restore', halted_at = strftime('%s') WHERE halt IS NULL;
    UPDATE charters SET runner = NULL, attached = 0;
    DELETE FROM errands;
    DELETE FROM permits;
"""
# For a backup that takes a store's place, since nothing tells what happened after it was made.
_DISTRUST = f"""
    UPDATE origin SET id = hex(randomblob(8));
    UPDATE messages SET offers = max(offers, 1) WHERE ended_at IS NULL;
    UPDATE grants SET expires_at = 0;
    UPDATE machines SET repeats_through = x'{CEILING.hex()}';
"""
# What the replaced store may still be able to tell. It may be the older of the two, so each of
# these only ever takes a right away, or ends a message.
_CARRIED = (
    """UPDATE messages AS m SET state = o.state, ended_at = o.ended_at FROM other.messages AS o
        WHERE o.id = m.id AND m.ended_at IS NULL AND o.ended_at IS NOT NULL""",
    """UPDATE messages AS m SET state = o.state, ended_at = m.stored_at FROM other.pruned AS o
        WHERE o.id = m.id AND m.ended_at IS NULL""",
    "UPDATE sessions SET paused = 1 WHERE id IN (SELECT id FROM other.sessions WHERE paused)",
    """REPLACE INTO contacts (session, peer, stance)
        SELECT session, peer, stance FROM other.contacts WHERE stance = 'revoked'
        AND session IN (SELECT id FROM main.sessions)
        AND peer IN (SELECT id FROM main.sessions)""",
    "UPDATE machines SET trusted = 0 WHERE id IN (SELECT id FROM other.machines WHERE NOT trusted)",
    """UPDATE machines SET removed = 1, present = '', env = ''
        WHERE id IN (SELECT id FROM other.machines WHERE removed)""",
)
_CONSEQUENCES = """
    UPDATE contacts SET stance = 'asking', grant_id = NULL
        WHERE grant_id IN (SELECT id FROM machines WHERE NOT trusted);
    UPDATE contacts SET stance = 'revoked' WHERE peer IN (
        SELECT id FROM sessions WHERE machine IN (SELECT id FROM machines WHERE removed)
    );
    UPDATE messages SET state = 'held', held_at = stored_at
        WHERE ended_at IS NULL AND state IN ('stored', 'offered')
        AND recipient IN (SELECT id FROM sessions WHERE machine = '')
        AND (recipient, sender) IN (SELECT session, peer FROM contacts WHERE stance = 'revoked');
"""
_OPEN_CONTACTS = """
    SELECT a.name, b.name FROM contacts AS side
    JOIN contacts AS back ON (back.session, back.peer) = (side.peer, side.session)
    JOIN sessions AS a ON a.id = side.session JOIN sessions AS b ON b.id = side.peer
    WHERE a.id < b.id AND side.stance = 'open' AND back.stance = 'open'
    AND coalesce(side.grant_id, '') NOT IN (SELECT id FROM grants)
    AND 'worker' NOT IN (a.kind, b.kind) ORDER BY max(a.seen_at, b.seen_at) DESC
"""


def merge(backup: str, present: str, whole: bool) -> StoreMerge:
    """Changes one of the two copies, and says which."""
    Store(backup).close()  # which migrates it
    if _migrates_whole(present) and whole and _descends(present, backup):
        with _opened(present, backup) as db:
            return _bring_back(db)
    with _opened(backup, present) as db:
        return _take_over(db)


def _opened(path: str, other: str) -> contextlib.closing[sqlite3.Connection]:
    db = sqlite3.connect(path, isolation_level=None)
    db.execute("PRAGMA synchronous = OFF")  # the restore syncs the finished file
    with contextlib.suppress(sqlite3.Error):
        db.execute("ATTACH ? AS other", (other,))
    return contextlib.closing(db)


def _migrates_whole(path: str) -> bool:
    try:
        with contextlib.closing(Store(path)) as store:
            return bool(store.one("PRAGMA quick_check(1)") == ("ok",))
    except (CommsError, sqlite3.Error):
        return False


def _descends(present: str, backup: str) -> bool:
    """A home that was copied by hand has its twin's origin, but not its twin's later mail."""
    mail = "SELECT seq, id FROM {0}.messages UNION ALL SELECT seq, id FROM {0}.pruned"
    unknown = f"SELECT * FROM ({mail.format('other')}) EXCEPT SELECT * FROM ({mail.format('main')})"
    with _opened(present, backup) as db:
        same = db.execute("SELECT 1 FROM main.origin JOIN other.origin USING (id)").fetchone()
        return bool(same) and not db.execute(unknown).fetchone()


def _bring_back(db: sqlite3.Connection) -> StoreMerge:
    names = db.execute("SELECT name FROM pragma_table_info('workers') WHERE NOT pk")
    worker = ", ".join(f'"{name}"' for (name,) in names)
    db.executescript(f"""
        BEGIN;
        CREATE TEMP TABLE back AS SELECT seq FROM main.pruned JOIN other.messages USING (seq);
        INSERT INTO messages SELECT * FROM other.messages WHERE seq IN back;
        UPDATE messages AS m SET state = p.state, ended_at = coalesce(m.ended_at, m.stored_at)
            FROM pruned AS p WHERE p.seq = m.seq;
        DELETE FROM pruned WHERE seq IN back;
        INSERT OR IGNORE INTO observed SELECT * FROM other.observed WHERE message IN back;
        {INDEXED} seq IN back;
        DELETE FROM exchanges;
        {EXCHANGES} GROUP BY exchange;

        -- SQLite's own check does not notice a text that is damaged.
        UPDATE messages AS m SET subject = o.subject, refs = o.refs, text = o.text
            FROM other.messages AS o
            WHERE o.seq = m.seq AND (o.subject, o.refs, o.text) != (m.subject, m.refs, m.text);

        INSERT OR IGNORE INTO sessions SELECT * FROM other.sessions;
        INSERT OR IGNORE INTO charters SELECT * FROM other.charters;
        INSERT INTO workers ({worker}) SELECT {worker} FROM other.workers
            WHERE id NOT IN (SELECT id FROM main.workers)
            AND id NOT IN (SELECT id FROM other.workers WHERE state != 'parked') ORDER BY seq;
        {UNSCHEDULE}
        COMMIT;
    """)
    return StoreMerge(store_stays=True, returned=_count(db, "back"))


def _take_over(db: sqlite3.Connection) -> StoreMerge:
    db.executescript(_DISTRUST + UNSCHEDULE)
    for statement in _CARRIED:
        with contextlib.suppress(sqlite3.Error):  # it is damaged there
            db.execute(statement)
    db.executescript(_CONSEQUENCES)
    merged = StoreMerge(store_stays=False, waiting=_count(db, "messages WHERE ended_at IS NULL"))
    merged.contacts = db.execute(_OPEN_CONTACTS).fetchall()
    paired = db.execute("SELECT label FROM machines WHERE NOT removed")
    merged.machines = [label for (label,) in paired]
    with contextlib.suppress(sqlite3.Error):
        merged.left = _count(db, "other.messages WHERE id NOT IN (SELECT id FROM main.messages)")
    return merged


def _count(db: sqlite3.Connection, rows: str) -> int:
    return int(db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0])


def main() -> None:
    os.umask(0o077)
    backup, present, whole = sys.argv[1:]
    verdict: dict[str, object]
    try:
        verdict = merge(backup, present, whole == "yes").dump()
    except CommsError as error:
        verdict = {"error": error}
    except (sqlite3.Error, OSError) as error:
        verdict = {"error": CommsError("STORE_FAILED", f"{error}.")}
    sys.stdout.buffer.write(wire.pack(verdict))


if __name__ == "__main__":
    main()
