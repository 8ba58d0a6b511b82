"""Whatever people and workers do in whatever order, the tree that lands is one that was checked."""

import asyncio
import itertools
import os

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import comms
from comms import CommsError
from comms.client.tasks import Tasks
from support import repository
from support.clients import yes
from support.hosts import processes
from support.repository import commit, git

from .seeded import seeded

# It passes unless both of two files are there, and it notes each tree that passed.
CHECK = "test ! -e left -o ! -e right && git rev-parse 'HEAD^{{tree}}' >> {passed}"
tasks = st.integers(0, 1)


@pytest.fixture
def person(box):
    box.home.mkdir(exist_ok=True)
    profile = '[profiles.writer]\ncommand = ["sh", "-c", "head -n 1 | sh"]\nwrite = true\n'
    (box.home / "config.toml").write_text(profile)
    with asyncio.Runner() as loop:
        connection = comms.connect(session_id="person", approve=yes)
        yield loop.run, loop.run(connection.__aenter__())
        loop.run(connection.__aexit__(None, None, None))
    processes.kill_working_in(box.root)


class Landings(RuleBasedStateMachine):
    """Two tasks in a repository of their own. Each version of a task's work is a numbered file."""

    def __init__(self, box, person):
        super().__init__()
        self.run, self.session = person
        self.board = Tasks(self.session, human=True)
        self.repo = repository.create(box.cwd / os.urandom(4).hex(), notes="start\n")
        self.passed = self.repo.with_suffix(".passed")
        self.passed.touch()
        self.versions = itertools.count(1)
        self.ids = []
        self.worktrees = []
        self.latest = [0, 0]
        self.rejected = [False, False]
        self.landed = [False, False]
        self.own_commits = {git(self.repo, "rev-parse", "HEAD")}

    def write(self, task):
        self.latest[task] = next(self.versions)
        self.rejected[task] = False
        return f"echo {self.latest[task]} > work{task}"

    @initialize(clash=st.booleans())
    def start(self, clash):
        self.clash = clash
        check = CHECK.format(passed=self.passed)
        for task, side in enumerate(["left", "right" if clash else "other"]):
            added = self.run(self.board.add(f"touch {side}; {self.write(task)}"))
            terms = {"cwd": self.repo, "worktree": True, "check": check, "rounds": 0}
            worker = self.run(self.board.run(added.id, "writer", wait=True, **terms))
            self.ids.append(added.id)
            self.worktrees.append(self.repo / worker.worktree.path)

    def is_open(self, task):
        return not self.landed[task]

    @rule(task=tasks)
    def follow_up(self, task):
        if self.is_open(task):
            self.run(self.session.workers.followup(self.ids[task], self.write(task), wait=True))
            self.run(self.board.wait(self.ids[task]))

    @rule(task=tasks)
    def edit_by_hand(self, task):
        if self.is_open(task):
            self.write(task)
            commit(self.worktrees[task], **{f"work{task}": f"{self.latest[task]}\n"})

    @rule(task=tasks)
    def reject(self, task):
        if self.run(self.board.show(self.ids[task])).state == "review":
            self.run(self.board.verdict(self.ids[task], "changes"))
            self.rejected[task] = True

    @rule()
    def commit_something_else(self):
        self.own_commits.add(commit(self.repo, notes=f"{next(self.versions)}\n"))

    @rule()
    def switch_branch(self):
        on_main = git(self.repo, "branch", "--show-current") == "main"
        git(self.repo, "switch", *(["--force-create", "mine"] if on_main else ["main"]))

    @precondition(lambda self: not all(self.landed))
    @rule(task=tasks)
    def land(self, task):
        if self.landed[task]:
            task = 1 - task
        should = not self.rejected[task] and not (self.clash and self.landed[1 - task])
        try:
            self.run(self.board.merge(self.ids[task]))
        except CommsError as error:
            assert not should, error
            return
        assert should
        self.landed[task] = True
        assert git(self.repo, "show", f"main:work{task}") == str(self.latest[task])

    @invariant()
    def every_tree_that_landed_was_checked(self):
        history = git(self.repo, "log", "--format=%H %T", "main").split("\n")
        landed = [line.split()[1] for line in history if line.split()[0] not in self.own_commits]
        assert len(landed) == sum(self.landed)
        assert set(landed) <= set(self.passed.read_text().split())
        assert git(self.repo, "status", "--porcelain") == ""


def test_what_lands_is_the_latest_attempt_and_was_checked(box, person):
    settings = seeded(6, stateful_step_count=12)
    run_state_machine_as_test(lambda: Landings(box, person), settings=settings)


def test_what_lands_after_a_rejection_is_the_fix_checked_on_the_target(box, person):
    """One fixed path, so that no change of the seed can lose it."""
    machine = Landings(box, person)
    machine.start(clash=True)
    machine.reject(0)
    machine.land(0)
    machine.follow_up(0)
    machine.commit_something_else()
    machine.land(0)
    machine.land(1)
    machine.every_tree_that_landed_was_checked()
    assert machine.landed == [True, False]
