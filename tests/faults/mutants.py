"""Break each promise in a temporary copy of the source, and show that tests catch it.

Run it as `make mutants`. The exit status is 1 if a test misses its mutant, if one fails with no
mutant, or if the source has changed so that a mutant can no longer be made.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from support.released import ROOT, copy_of_today

STORM = "test_a_storm_of_kills"
RULES = "test_the_broker_follows_the_model"
COMMIT = "test_a_send_cut_off_at_its_commit"
ALONE = "test_a_request_that_fails_at_any_statement"
CUT = "test_a_power_cut_keeps"
LANDS = "test_what_lands_"


class Mutant(NamedTuple):
    name: str
    edits: list[tuple[str, str, str]]  # a broker's file, a text it holds once, the stand-in
    catchers: list[str]  # every one of these tests has to fail


MUTANTS = [
    Mutant(
        "acknowledge before the commit",
        [("server/cycle.py", "self._store.commit()", "self._flush(); self._store.commit()")],
        [COMMIT],  # the short storm catches it only when a kill lands in between
    ),
    Mutant(
        "acknowledge before the sync",
        [("store/database.py", "PRAGMA synchronous = FULL", "PRAGMA synchronous = NORMAL")],
        [CUT],
    ),
    Mutant(
        "make a contact that nobody approved",
        [
            (
                "consent/contacts.py",
                "if stance is None and (grant := self._grant_for(session, peer)):",
                "if stance is None and (grant := Grant(id=None)):",
            )
        ],
        [STORM, RULES],
    ),
    Mutant(
        "deliver mail from a revoked peer",
        [
            (
                "mail/post.py",
                "stance = self._contacts.stance(recipient.id, sender.id)",
                'stance = "open"',
            )
        ],
        [STORM, RULES],
    ),
    Mutant(
        "store a repeated ID again",
        [
            ("mail/post.py", 'rows.find_stub(self._store, "id", message_id)', "None"),
            (
                "store/migrations/1.sql",
                "UNIQUE,\n        exchange INTEGER NOT NULL,  --",
                ",\n        exchange INTEGER NOT NULL,  --",
            ),
        ],
        [STORM, RULES, COMMIT],
    ),
    Mutant(
        "keep what a failed request changed in memory",
        [("server/cycle.py", "undo.roll_back(changes)", "pass")],
        [ALONE],
    ),
    Mutant(
        "skip the check on the target",
        [
            (
                "tasks/landing.py",
                "            commit=work.commit,\n",
                "            commit=work.commit, checkout=_checkout(work).but(checks=[]),\n",
            )
        ],
        [LANDS],
    ),
    Mutant(
        "land an older attempt",
        [
            (
                "tasks/landing.py",
                "            commit=work.commit,\n",
                "            commit=(self._attempts.before(work) or work).commit,\n",
            )
        ],
        [LANDS],
    ),
]


def copy_source(folder, edits):
    copy_of_today(folder)
    for name, old, new in edits:
        text = (path := folder / "comms/broker" / name).read_text()
        if (count := text.count(old)) != 1:
            sys.exit(f"STALE: broker/{name} holds {old!r} {count} times. Update mutants.py.")
        path.write_text(text.replace(old, new))
        if path.suffix == ".py":
            compile(path.read_text(), path, "exec")


def failures(folder, tests):
    """Why each of these tests fails against the copy; None for one that passes."""
    report = folder / "report.xml"
    options = "-k", " or ".join(tests), "-p", "no:cacheprovider", f"--junitxml={report}"
    subprocess.run(
        [sys.executable, "-m", "pytest", "tests/faults", "-n", "3", *options],
        cwd=ROOT,
        env={**os.environ, "FAULTS_SOURCE": str(folder)},
        capture_output=True,
    )
    cases = list(ElementTree.parse(report).iter("testcase"))
    found = {}
    for test in tests:
        own = [case for case in cases if case.get("name").startswith(test)]
        if not own or any(case.findall("error") + case.findall("skipped") for case in own):
            sys.exit(f"BROKEN: {test} did not run, which proves nothing.")
        reasons = [failure.get("message") for case in own for failure in case.iter("failure")]
        found[test] = reasons[0].splitlines()[0][:110] if reasons else None
    return found


def main():
    with tempfile.TemporaryDirectory() as scratch:
        control, *folders = (Path(scratch, str(n)) for n in range(len(MUTANTS) + 1))
        for folder, mutant in zip(folders, MUTANTS, strict=True):
            copy_source(folder, mutant.edits)
        copy_source(control, [])
        if any((found := failures(control, [STORM, RULES, COMMIT, ALONE, CUT, LANDS])).values()):
            sys.exit(f"BROKEN: tests fail with no mutant: {found}")
        print("With no mutant, the tests pass.", flush=True)
        missed = 0
        for folder, mutant in zip(folders, MUTANTS, strict=True):
            print(f"\nMutant: {mutant.name}", flush=True)
            for test, reason in failures(folder, mutant.catchers).items():
                print(f"  caught by {test}\n    {reason}" if reason else f"  MISSED by {test}")
                missed += not reason
    print(f"\n{missed} missed" if missed else f"\nAll {len(MUTANTS)} mutants were caught.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
