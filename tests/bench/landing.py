"""comms' own share of a task, from its start until it has landed and its worktree is gone."""

import asyncio
import statistics
import time

from support.repository import git

from .measures import home
from .timing import process_time

_ROUNDS = 5
_EDIT = "echo more >> 0/0"
# What a task takes in Git, as a person would type it: a worktree for the work, and a fresh one in
# which the change is checked on the target's tip.
_BY_HAND = f"""
git worktree add --quiet --detach ../work main
(cd ../work; {_EDIT}; git add --all; git commit --quiet -m Work; git branch work; true)
git worktree add --quiet --detach ../landing main
(cd ../landing; git merge --quiet --squash work; true; git commit --quiet -m Work)
git merge --quiet --ff-only "$(git -C ../landing rev-parse HEAD)"
git worktree remove ../landing
git worktree remove ../work
git branch --quiet -D work
"""


def _fill(folder, files):
    for number in range(files):
        path = folder / str(number % 500) / str(number)
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"{number}\n" * 50)
    git(folder, "init", "--initial-branch=main")
    for setting in ("user.name Bench", "user.email bench@localhost", "gc.auto 0"):
        git(folder, "config", *setting.split())
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "-m", "First")
    git(folder, "gc", "--quiet")


async def _with_comms(me):
    task = await me.tasks.add("Work")
    start = time.perf_counter()
    await me.tasks.run(task, "edit", worktree=True, check="true", wait=True)
    await me.tasks.show(task.id)
    _, merged = await me.tasks.merge(task.id)
    assert merged.changed and merged.removal.removed
    return time.perf_counter() - start


async def landing():
    for files in (1_000, 50_000):
        async with home() as (box, me):
            profile = f'[profiles.edit]\ncommand = ["sh", "-c", "{_EDIT}"]\nwrite = true\n'
            (box.home / "config.toml").write_text(profile)
            await asyncio.to_thread(_fill, box.cwd, files)
            ours, theirs = [], []
            for _ in range(_ROUNDS):
                ours.append(await _with_comms(me))
                theirs.append(await asyncio.to_thread(process_time, box, "sh", "-ec", _BY_HAND))
            yield (
                f"A task from start to landed, {files:,} files",
                f"{statistics.median(ours):.2f} s",
                f"The same Git commands in a shell script: {statistics.median(theirs):.2f} s",
            )


ALL = [landing]
