"""Each of comms' processes is killed while a project's command runs. `make test-git` runs these."""

import contextlib
import os
import subprocess

import psutil
import pytest

from support.person import order
from support.work import sign_with_ssh, write


class Pause:
    """A shell line that stops, once it is armed, until it is killed."""

    def __init__(self, project):
        self._pipe = project.root / "gate/pipe"
        self._pipe.parent.mkdir()
        self.line = f"if test -p {self._pipe}; then echo $$ > {self._pipe}; exec sleep 600; fi"

    def arm(self):
        os.mkfifo(self._pipe)

    def reached(self):
        process = psutil.Process(int(self._pipe.read_text()))
        self._pipe.unlink()
        return process


def performer_of(process):
    return next(each for each in process.parents() if "python" in each.exe())


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def pause(project):
    write(project.path, untracked="mine")
    return Pause(project)


def has_landed_once(project):
    assert project.git("log", "--format=%s", "main").count("\n") == 1
    assert project.git("show", "--name-only", "--format=", "main") == "made"
    assert project.git("status", "--porcelain") == "?? untracked"
    assert list((project.home / "worktrees").iterdir()) == []


def start(person, options):
    person.run(f"task add Work --description {order('touch made')}")
    person.approve(f"task run t-1 writer --worktree {options}")


def test_the_supervisor_during_set_up(person, project, pause):
    pause.arm()
    start(person, f"--setup 'touch junk; {pause.line}'")
    command = pause.reached()
    performer_of(command).kill()
    assert "task fix t-1" in person.run("task wait t-1", status=1)
    assert is_gone(command)
    person.fix("t-1", "touch made")
    person.land("t-1")
    has_landed_once(project)


def test_the_runner_during_a_check(person, project, pause):
    pause.arm()
    start(person, f"--check 'touch junk; {pause.line}'")
    command = pause.reached()
    performer_of(command).kill()
    assert "task resume" in person.run("task wait t-1", status=1)
    person.approve("task resume t-1")
    person.run("task wait t-1")
    assert is_gone(command)
    person.land("t-1")
    has_landed_once(project)


@pytest.mark.parametrize("during", ["setup", "check", "hook"])
def test_the_command_that_lands(person, project, pause, during):
    options = f"--{during} '{pause.line}'"
    if during == "hook":
        project.hook("pre-commit", pause.line)
        options = ""
    task = person.delegate("touch made", options)
    person.run(f"task show {task}")
    pause.arm()
    person.terminal.start(f"comms task accept {task} --merge")
    command = pause.reached()
    performer_of(command).kill()
    person.terminal.prompt()
    assert project.git("rev-list", "--count", "main") == "1"
    person.run(f"task accept {task} --merge")
    assert is_gone(command)
    has_landed_once(project)


def test_the_broker_in_every_command_of_an_unattended_landing(person, project, box):
    os.mkfifo(there := project.root / "there")
    os.mkfifo(back := project.root / "back")
    line = f"echo > {there}; cat {back}"
    project.hook("pre-commit", line)
    write(project.path, untracked="mine")
    start(person, f"--land --setup '{line}' --check '{line}'")
    for _ in ("set-up", "check", "set-up on the tip", "check on the tip", "hook"):
        there.read_text()
        box.kill_broker()
        back.write_text("")
    person.run("task wait t-1")
    person.run("workers --remove-merged")
    has_landed_once(project)


def test_the_broker_under_a_fenced_worker_that_then_calls_it(person, project, box):
    os.mkfifo(there := project.root / "there")
    os.mkfifo(back := project.root / "back")
    work = order(f"echo > {there}; cat {back}; comms status")
    person.approve(f"spawn writer {work} --worktree --name fenced")
    there.read_text()
    box.kill_broker()
    back.write_text("")
    assert "completed" in person.run("workers fenced --wait")


def test_a_person_who_lands_is_asked_for_their_passphrase(person, project):
    sign_with_ssh(project.path, key := project.root / "key")
    subprocess.run(["ssh-keygen", "-q", "-p", "-N", "open sesame", "-f", key], check=True)
    task = person.delegate("touch made")
    person.run(f"task show {task}")
    person.terminal.start(f"comms task accept {task} --merge")
    person.terminal.wait("passphrase")
    person.terminal.enter("open sesame")
    assert person.terminal.prompt() == 0
    assert project.git("log", "-1", "--format=%G?") == "G"
