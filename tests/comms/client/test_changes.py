import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from comms import CommsError
from comms.client import changes
from comms.protocol.task_records import Attempt
from comms.protocol.worker_records import Worktree
from support import repository
from support.clients import refused
from support.repository import commit, git


@pytest.fixture
def main(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("GIT_DIR", "/an/outer/repository")
    return repository.create(tmp_path / "main", shared="one\n", **{".gitignore": "secret\n"})


def attempt(main, name="work", **files):
    path, base = main.parent / name, git(main, "rev-parse", "HEAD")
    git(main, "worktree", "add", "-b", name, path)
    head = commit(path, **files)
    return Attempt(
        worktree=Worktree(branch=name, path=str(path), base=base, head=head, origin=str(main))
    )


def snapshot(tree):
    files = {p.name: (p.read_text(), p.stat().st_mtime_ns) for p in tree.iterdir() if p.is_file()}
    return files, git(tree, "rev-parse", "HEAD"), git(tree, "status", "--porcelain")


def test_a_diff_has_only_the_attempts_work_committed_or_not_and_outlives_its_branch(main):
    branch = attempt(main, made="by the worker\n")
    commit(main, other="by the person\n")
    git(branch.worktree.path, "merge", "main")
    Path(branch.worktree.path, "draft").write_text("not added\n")
    shown = changes.diff(branch).decode()
    assert ("+by the worker" in shown, "+not added" in shown, "person" in shown) == (1, 1, 0)
    assert git(branch.worktree.path, "status", "--porcelain") == "?? draft"
    with refused("DIRTY_TREE", "draft"):
        changes.merge(branch, "t-1", "Title")
    commit(Path(branch.worktree.path))
    assert changes.diff(branch).decode() == shown
    changes.merge(branch, "t-1", "Title")
    git(main, "worktree", "remove", branch.worktree.path), git(main, "branch", "-d", "work")
    assert "+by the worker" in changes.diff(branch).decode()


def test_merges_at_once_all_land_run_no_hook_and_are_safe_to_repeat(main):
    branches = [attempt(main, f"w{n}", **{f"f{n}": "x"}) for n in range(3)]
    (main / ".git/hooks").mkdir()
    (hook := main / ".git/hooks/post-merge").write_text("#!/bin/sh\ntouch hooked")
    hook.chmod(0o755)
    git(main, "config", "hook.lint.event", "post-merge")  # an older Git ignores these
    git(main, "config", "hook.lint.command", str(hook))
    (main / "untracked").touch()
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda b: changes.merge(b, "t-1", "Title").changed, branches))
    assert {p.name for p in main.glob("[fh]*")} == {"f0", "f1", "f2"}
    assert git(main, "log", "-1", "--format=%s") == "Merge t-1: Title"
    assert not changes.merge(branches[0], "t-1", "Title").changed


@pytest.mark.parametrize(
    ("trouble", "code", "saying"),
    [
        (lambda main: commit(main, shared="mine\n"), "MERGE_CONFLICT", "with main in shared"),
        (lambda main: (main / ".gitignore").write_text(""), "DIRTY_TREE", ".gitignore"),
        (lambda main: (main / "new").write_text("mine"), "DIRTY_TREE", "new"),
        (lambda main: (main / "secret").write_text("mine"), "DIRTY_TREE", "secret"),
        (lambda main: git(main, "checkout", "--detach"), "DIRTY_TREE", "no branch"),
        (lambda main: git(main, "checkout", "--detach", "work"), "DIRTY_TREE", "no branch"),
        (lambda main: git(main, "commit", "--amend", "-m", "x"), "MERGE_CONFLICT", "more than"),
    ],
)
def test_a_merge_that_cannot_be_made_changes_nothing(main, trouble, code, saying):
    branch = attempt(main, shared="theirs\n", new="theirs", secret="theirs")
    git(branch.worktree.path, "add", "--force", "secret"), commit(Path(branch.worktree.path))
    trouble(main)
    before = snapshot(main)
    with refused(code, saying):
        changes.merge(branch, "t-1", "Title")
    assert snapshot(main) == before


def test_a_conflict_names_no_worktree_that_was_deleted(main):
    branch = attempt(main, shared="theirs\n")
    commit(main, shared="mine\n"), shutil.rmtree(branch.worktree.path)
    with pytest.raises(CommsError) as conflict:
        changes.merge(branch, "t-1", "Title")
    assert conflict.value.next_action.endswith(f"git -C {main} merge {branch.worktree.head}")


def test_a_squashed_branch_counts_as_merged(main):
    branch = attempt(main, made="x")
    assert changes.awaits_merge(branch)
    git(main, "merge", "--squash", "work"), commit(main, more="y")
    assert not changes.awaits_merge(branch)


def test_later_work_of_the_same_worker_is_neither_shown_nor_merged(main):
    first = attempt(main, made="x")
    commit(Path(first.worktree.path), later="y")
    first.moved_on = True
    assert b"later" not in changes.diff(first)
    changes.merge(first, "t-1", "Title")
    assert ((main / "made").exists(), (main / "later").exists()) == (True, False)
