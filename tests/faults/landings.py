"""Break every step of a task's Git work at every point, and see that a repeat finishes it.

    python tests/faults/landings.py [--every N] [--only STEP] [FAULT...]

A point is a process that a step starts, or a file that it writes, moves or deletes. After each
fault the person's work must be whole and the step's message true. A repeat must then leave exactly
what an undisturbed step leaves. `full` needs a disk of its own, so run it under `unshare -rm`.
"""

import argparse
import contextlib
import itertools
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from comms.work import steps
from support.work import Project, files_of, sign_with_ssh, write

# How a process dies: at its first write, part of the way through a file, or with its work done.
DEATHS = {
    "git-at-once": 'ulimit -c 0; ulimit -f 0; exec "$@"',
    "git-midway": 'ulimit -c 0; ulimit -f 4; exec "$@"',
    "git-at-the-end": '"$@"; kill -KILL $$',
}
FAULTS = ("kill", "orphan", *DEATHS, "full")
LONG = "a line that makes the file longer than one block\n" * 200
_CHANGES = {"os.rename", "os.remove", "os.mkdir", "shutil.rmtree", "subprocess.Popen"}


def story(project):
    """Yields each step of a task that meets a conflict, and is sent what the step gave."""
    project.commit(dot_worktreeinclude=".env", mine="1", gone="1", long=LONG)
    sign_with_ssh(project.path, project.root / "key")
    project.hook("pre-commit", "true")
    write(project.path, mine="stashed")
    project.git("stash")
    write(project.path, dot_env="KEY=1", staged="2")
    work = project.plan(setup=["touch deps.out port"], checks=["touch report; echo >> shared"])
    yield work.step("prepare")
    write(work.path, shared="theirs\n", new__file=LONG, long=LONG * 2, **{"only.out": "copy"})
    (work.path / "gone").unlink()
    work.worktree.head = (yield work.step("record")).snapshot.commit
    yield work.step("check")
    project.commit(shared="mine\n")
    write(project.path, mine="edited", staged="3", untracked="4")
    project.git("add", "staged")
    yield work.step("merge")
    write(work.path, shared="both\n")
    work.worktree.head = (yield work.step("record")).snapshot.commit
    built = yield work.step("build")
    yield work.step("advance", tip=built.tip, commit=built.commit)
    yield work.step("remove")


def arm(fault, point, filler, reached):
    """In the process that performs the step."""
    count = itertools.count()

    def is_now():
        if next(count) != point:
            return False
        os.write(reached, b"!")
        return True

    def on_change(event, arguments):
        writes = event == "open" and arguments[2] & os.O_CREAT
        if (writes or event in _CHANGES) and is_now():
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            with contextlib.suppress(OSError):
                while True:
                    os.write(filler, bytes(1 << 16))

    class Doomed(subprocess.Popen):
        def __init__(self, argv, **options):
            now = (fault == "orphan" or "git" in argv) and is_now()
            if now and fault in DEATHS:
                argv = ["sh", "-c", DEATHS[fault], "sh", *argv]
            super().__init__(argv, **options)
            if now and fault == "orphan":
                os.kill(os.getpid(), signal.SIGKILL)

    if fault in ("kill", "full"):
        sys.addaudithook(on_change)
    else:
        subprocess.Popen = Doomed


def perform_with(fault, point, step, disk):
    """Whether the step had that many points, and its facts unless it was killed."""
    reading, writing = os.pipe()
    with tempfile.TemporaryFile(dir=disk) as filler:
        if (child := os.fork()) == 0:
            try:
                arm(fault, point, filler.fileno(), writing)
                os.write(writing, pickle.dumps(steps.perform(step)))
            except BaseException as error:
                os.write(writing, pickle.dumps(repr(error)))
            os._exit(0)
        os.close(writing)
        with open(reading, "rb") as pipe:
            said = pipe.read()
        os.waitpid(child, 0)
    facts = said.removeprefix(b"!")
    return said.startswith(b"!"), facts and pickle.loads(facts)


def persons_work(project):
    files = files_of(project.path)
    own = [files.get(name) for name in ("mine", "staged", "untracked", ".env")]
    return own, project.git("stash", "list"), project.git("ls-files", "--stage", "staged")


def everything(project):
    trees = [path for path in project.home.glob("worktrees/*") if path.suffix != ".notes"]
    return {
        "checkout": project.state(),
        "refs": project.git("for-each-ref"),
        "worktrees": project.git("worktree", "list"),
        "files": [files_of(folder) for folder in (*trees, project.home / "kept")],
        "indexes": [project.git("-C", tree, "status", "--porcelain") for tree in trees],
        "locks": [str(path) for path in project.path.glob(".git/**/*.lock")],
    }


def copy(source, destination):
    shutil.rmtree(destination, ignore_errors=True)
    subprocess.run(["cp", "-a", source, destination], check=True)


def check_message(project, facts, before):
    assert not isinstance(facts, str), facts
    if facts and "Nothing was changed" in facts.detail:
        assert project.state() == before, facts
    if facts and "Nothing has landed" in facts.detail:
        assert project.git("rev-parse", "main") == before[1][0], facts


def try_step(project, step, faults, chosen, failures):
    """Leaves the project as the undisturbed step does. Gives its facts and the number of trials."""
    root, disk = project.root, project.root.parent
    before, work = project.state(), persons_work(project)
    copy(root, disk / "before")
    wanted = steps.perform(step)
    assert wanted.outcome == "done", wanted
    after = everything(project)
    copy(root, disk / "after")
    trials = 0
    for fault in faults:
        for point in filter(lambda _: next(chosen), itertools.count()):
            copy(disk / "before", root)
            reached, facts = perform_with(fault, point, step, disk)
            if not reached:
                break
            trials += 1
            where = f"{fault} at point {point} of {step.kind}, which gave {facts}"
            try:
                assert persons_work(project) == work
                check_message(project, facts, before)
                if not (facts and facts.outcome == "done"):
                    facts = steps.perform(step)
                assert facts.outcome == "done", facts
                assert (facts.commit, facts.snapshot) == (wanted.commit, wanted.snapshot)
                for name, found in everything(project).items():
                    assert found == after[name], (name, found, after[name])
            except AssertionError as error:
                print(f"FAILED: {where}\n{str(error)[:1500]}")
                failures.append(where)
    copy(disk / "after", root)
    return wanted, trials


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("faults", nargs="*", default=FAULTS)
    parser.add_argument("--every", type=int, default=1, help="try only one point in so many")
    parser.add_argument("--only", help="break only the steps of this kind")
    args = parser.parse_args()
    failures = []
    with contextlib.ExitStack() as stack:
        disk = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        if "full" in args.faults:
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "disk", disk], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", disk])
        (root := disk / "root").mkdir()
        path = os.environ["PATH"]
        os.environ.clear()
        date = "2020-01-01T00:00:00Z"  # so that a repeat makes the very same commits
        os.environ.update(HOME=str(root), PATH=path, GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)
        project = Project(root)
        chosen = itertools.cycle([True] + [False] * (args.every - 1))
        telling = story(project)
        facts = None
        with contextlib.suppress(StopIteration):
            while step := telling.send(facts):
                if args.only not in (None, step.kind):
                    facts = steps.perform(step)
                    continue
                facts, trials = try_step(project, step, args.faults, chosen, failures)
                print(f"{step.kind}: {trials} faults", flush=True)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
