import os
import shutil
import subprocess

import pytest

from comms import CommsError
from comms.system import folders, project


def git(folder, *args):
    who = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    subprocess.run(["git", *who, *args], cwd=folder, check=True, capture_output=True)


def test_a_repository_and_its_worktrees_are_one_project(box):
    git(box.cwd, "init", "-b", "main")
    git(box.cwd, "commit", "--allow-empty", "-m", "first")
    git(box.cwd, "worktree", "add", "-b", "fix/login", str(box.root / "linked"))
    (deep := box.root / "linked/src/deep").mkdir(parents=True)
    main, linked = project.of("."), project.of(str(deep))
    assert (main.root, main.name, main.branch) == (str(box.cwd), "project", "main")
    assert (linked.root, linked.branch) == (main.root, "fix/login")
    assert linked.checkout == str(box.root / "linked")
    assert project.in_main_checkout(str(deep)) == str(box.cwd / "src/deep")

    shutil.copytree(box.root / "linked", copy := box.root / "copy")
    assert project.of(str(copy)).root == str(copy)
    git(deep, "checkout", "--detach")
    assert project.of(str(deep)).branch is None


def test_a_folder_outside_a_repository_is_its_own_project(box):
    git(box.root, "init")  # dotfiles, in the home directory
    os.mkfifo(box.cwd / ".git")
    found = project.of(str(box.cwd))
    assert (found.root, found.checkout, found.branch) == (str(box.cwd), None, None)


def test_names_that_differ_in_case_are_one_folder_only_where_the_disk_says_so(box, monkeypatch):
    (box.cwd / "Shop/Src").mkdir(parents=True)
    (box.root / "link").symlink_to(box.cwd / "Shop")
    assert folders.inside(str(box.root / "link/Src/new.py"), "Shop")
    assert not folders.inside("Shopping", "Shop")
    assert not folders.same("shop", "Shop")

    lstat = os.lstat
    stored = {str(path).lower(): path for path in box.cwd.rglob("*")}
    monkeypatch.setattr(os, "lstat", lambda path: lstat(stored.get(str(path).lower(), path)))
    assert folders.real("SHOP/src/New.py") == str(box.cwd / "Shop/Src/New.py")
    assert folders.same("shop", "Shop")


def test_a_deleted_working_folder_is_named_as_the_cause(box):
    box.cwd.rmdir()
    with pytest.raises(CommsError, match="current folder has been deleted"):
        folders.real(".")
