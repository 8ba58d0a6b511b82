"""Faults for every Python process of a `faults.rig.Rig`, the broker included.

Each is switched on by a file in $HOME/faults, which the rig writes:

    clock           seconds to add to the wall clock
    disk            the size in bytes that none of the broker's files may pass
    before-commit   the broker is killed once, just before it commits a new message
    after-commit    the same just after, when it has told nobody yet
    statement       a bug: after this many more SQL statements, the broker's next one raises
    start           the broker is killed once, as it starts

A fault that takes effect in the broker leaves the file NAME.fired there.
"""

import os
import sys
import time

SWITCHES = os.path.join(os.environ["HOME"], "faults")
IN_BROKER = "comms.broker" in sys.orig_argv


def setting(name, default):
    try:
        with open(os.path.join(SWITCHES, name)) as file:
            return int(file.read())
    except FileNotFoundError:
        return default


def fired(name):
    if IN_BROKER:
        open(os.path.join(SWITCHES, f"{name}.fired"), "w").close()


def die_if_armed(name):
    try:
        os.unlink(os.path.join(SWITCHES, name))
    except (FileNotFoundError, PermissionError):
        return
    fired(name)
    os.kill(os.getpid(), 9)


def raise_if_due(sql):
    indexing = any(word in sql for word in ("search", "indexed", "seq, size", "INTO exchanges"))
    left = None if indexing or sql in ("BEGIN", "ROLLBACK") else setting("statement", None)
    if left == 0:
        os.unlink(os.path.join(SWITCHES, "statement"))
        fired("statement")
        raise RuntimeError(sql)
    if left:
        with open(os.path.join(SWITCHES, "statement"), "w") as file:
            file.write(str(left - 1))


def bend_clock():
    fired("clock")
    real = time.time_ns
    time.time_ns = lambda: real() + setting("clock", 0) * 10**9
    time.time = lambda: time.time_ns() / 1e9


def rig_store():
    import functools
    import resource
    import signal
    import sqlite3

    _, most = resource.getrlimit(resource.RLIMIT_FSIZE)

    sys.dont_write_bytecode = True  # a limit would cut such a file short, for every later test

    def limit_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (setting("disk", most), most))

    class Rigged(sqlite3.Connection):
        storing = False

        def execute(self, sql, *values):
            if sql == "COMMIT":
                return self.commit()
            raise_if_due(sql)
            self.storing |= "INTO messages" in sql
            return super().execute(sql, *values)

        def executemany(self, sql, rows):
            self.storing |= "INTO messages" in sql
            return super().executemany(sql, rows)

        def commit(self):
            storing, self.storing = self.storing, False
            limit_disk()
            if storing:
                die_if_armed("before-commit")
            super().commit()
            if storing:
                die_if_armed("after-commit")

    signal.signal(signal.SIGXFSZ, lambda *_: fired("disk"))
    limit_disk()
    sqlite3.connect = functools.partial(sqlite3.connect, factory=Rigged)


if setting("clock", None) is not None:
    bend_clock()
if IN_BROKER:
    die_if_armed("start")
    rig_store()
