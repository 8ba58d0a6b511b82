"""What a worktree holds becomes one commit, and goes away only with nothing lost."""

import shutil
import subprocess
from pathlib import Path

import pytest

from comms.work import diffs, faults
from support import repository
from support.repository import git
from support.work import Project, files_of, write


def changed(project, snapshot):
    return project.git("diff", "--name-only", snapshot.start, snapshot.commit).split("\n")


def test_all_that_is_left_is_committed_once_with_no_hook_or_signature(project):
    for name in ("pre-commit", "post-checkout", "post-index-change", "reference-transaction"):
        project.hook(name, f"touch {project.root}/hooked")
        project.git("config", "--add", "hook.lint.event", name)  # an older Git ignores these
    project.git("config", "hook.lint.command", f"touch {project.root}/hooked")
    project.git("config", "commit.gpgSign", "true")
    project.git("config", "core.ignoreStat", "true")
    work = project.start()
    write(work.path, **{"shared": "two\n", ":(top)*": "odd\n", "a b\udcff": "bytes\n"})
    first = work.record()
    assert (first.files, first.insertions, first.deletions) == (3, 3, 1)
    assert work.record() == first
    assert project.git("rev-parse", work.worktree.branch) == first.commit
    work.sh("rm shared; mkdir shared; touch shared/inner")
    assert "shared/inner" in changed(project, work.record())
    assert not (project.root / "hooked").exists()


def test_an_edit_that_git_was_told_to_overlook_is_recorded(project):
    work = project.start()
    work.sh("git update-index --assume-unchanged shared; echo longer > shared")
    assert changed(project, work.record()) == ["shared"]


def test_a_repository_that_a_worker_made_goes_back_and_nothing_of_it_runs(project):
    work = project.start()
    inner = repository.create(work.path / "inner", code="1", **{".gitattributes": "* filter=x"})
    for staged in (False, True):
        if staged:
            git(work.path, "update-index", "--add", "inner")
        git(inner, "config", "filter.x.clean", f"touch {project.root}/ran; cat")
        (inner / "code").write_text("2")
        assert "inner is a repository of its own" in work.record().faults[0]
        diffs.live(work.worktree, work.checkout)
        holdings = work.holdings()
        assert holdings.uncommitted or not holdings.merged
    assert not (project.root / "ran").exists()
    shutil.rmtree(inner / ".git")  # as the fault asks
    mended = work.record()
    assert (mended.faults, changed(project, mended)) == ([], ["inner/.gitattributes", "inner/code"])


def test_a_large_new_file_goes_back_whether_or_not_the_worker_committed_it(project, monkeypatch):
    monkeypatch.setattr(faults, "LARGEST", 100)
    work = project.start()
    write(work.path, dump="x" * 101, shared="y" * 101)
    snapshot = work.record()
    assert (changed(project, snapshot), len(snapshot.faults)) == (["shared"], 1)
    work.sh("git add dump; git commit -qm Dump")
    assert "dump is a new file of over" in work.record().faults[0]


def test_a_link_out_of_the_worktree_is_left_out_and_named(project):
    work = project.start()
    work.sh(f"ln -s {project.path} modules; ln -s shared inner; git add .; git commit -qm Links")
    work.sh("mkdir a; ln -s ../../x a/up; ln -s ../shared a/down")
    snapshot = work.record()
    assert snapshot.left_out == ["a/up", "modules"]
    assert changed(project, snapshot) == ["a/down", "inner"]
    work.land()
    work.remove()
    assert (project.path / "shared").exists()


@pytest.mark.parametrize("damage", ["rm .git", "rm .git; git init -q", "echo /tmp > $D/commondir"])
def test_git_is_not_run_in_a_worktree_that_no_longer_points_home(project, damage):
    work = project.start()
    work.sh(f"echo x > made; D=$(git rev-parse --git-dir); {damage}")
    for kind in ("record", "inspect", "remove"):
        assert "is no longer a worktree" in work.do(kind).detail
    assert (work.path / "made").exists()


def test_a_persons_commit_on_the_branch_or_in_the_worktree_is_a_new_attempt(project):
    work = project.attempt(made="x")
    project.git("switch", work.worktree.branch)
    theirs = project.commit(first="1")
    assert work.record().commit == theirs
    assert (work.path / "first").exists()

    project.commit(second="2")
    write(work.path, third="3")
    assert changed(project, work.record()) == ["first", "made", "second", "third"]
    assert project.git("status", "--porcelain") == ""  # the branch did not move under them
    assert work.holdings().in_use
    project.git("switch", "main")
    assert work.record().commit == project.git("rev-parse", work.worktree.branch)


def test_a_check_runs_only_on_its_commit_and_what_it_leaves_is_no_new_attempt(project):
    work = project.attempt({"checks": ["echo formatted > made; touch report cache.out"]}, made="x")
    commit = work.worktree.head
    work.done("check")
    assert (work.record().commit, work.holdings().ignored) == (commit, [])
    assert "+formatted" in (work.folder / "logs/undone-after-checks.patch").read_text()
    write(work.path, made="by hand")
    assert work.do("check").outcome == "moved"


def test_a_conflict_is_started_for_the_worker_and_markers_that_remain_go_back(project):
    work = project.attempt(shared="theirs\n", made="x")
    project.commit(shared="mine\n", other="y")
    assert work.do("build").files == ["shared"]
    assert work.done("merge").files == ["shared"]
    work.done("prepare")
    assert "UU shared" in git(work.path, "status", "--porcelain")
    assert work.record().faults == ["Conflict markers remain in shared."]
    assert work.done("merge").files == ["shared"]
    write(work.path, shared="both\n")
    resolved = work.record()
    assert (resolved.faults, changed(project, resolved)) == ([], ["made", "shared"])
    work.land()
    assert files_of(project.path).items() >= {("shared", "both\n"), ("other", "y"), ("made", "x")}


def test_a_patch_applies_whatever_the_config_and_looking_changes_no_index(project):
    project.commit(shared="1\n2\n3\n4\n5\n")
    for setting in ("diff.context 0", "diff.noprefix true", "color.ui always", "diff.external no"):
        project.git("config", *setting.split())
    work = project.start()
    write(work.path, shared="1\n2\nthree\n4\n5\n", draft="new\n")
    patch = diffs.live(work.worktree, work.checkout)
    assert "?? draft" in git(work.path, "status", "--porcelain")
    snapshot = work.record()
    assert diffs.between(str(project.path), snapshot.start, snapshot.commit) == patch
    subprocess.run(["git", "apply"], input=patch, cwd=project.path, check=True)

    index = (project.path / ".git/index").stat()
    shown = diffs.uncommitted(str(project.path)).decode()
    assert "\n 2\n-3\n+three\n" in shown
    assert shown.endswith("does not track yet:\ndraft\n")
    assert (project.path / ".git/index").stat().st_ino == index.st_ino


@pytest.mark.parametrize("how", ["merge", "merge --squash", "cherry-pick"])
def test_work_counts_as_merged_however_it_got_there_and_stays_so(project, how):
    work = project.attempt(shared="theirs\n")
    project.commit(other="y")
    project.git("checkout", "--detach", work.worktree.branch)
    assert not work.holdings().merged
    project.git("switch", "main")
    project.git(*how.split(), work.worktree.branch)
    project.commit()
    project.commit(shared="rewritten since\n")
    assert work.holdings().merged
    assert work.do("build").outcome == "merged"


def test_a_removal_keeps_the_ignored_files_that_the_worker_made_and_no_others(project):
    project.commit(dot_worktreeinclude=".env")
    write(project.path, dot_env="KEY=1")
    terms = {"setup": ["mkdir deps; touch deps/a.out; chmod 500 deps"], "checks": ["touch b.out"]}
    work = project.attempt(terms, **{"data__found.out": "the only copy"})
    work.done("check")
    assert work.record().ignored == ["data/found.out"]
    removed = work.remove()
    assert removed.files == ["data/found.out"]
    assert files_of(removed.kept) == {"data/found.out": "the only copy"}
    assert list(work.path.parent.iterdir()) == []
    assert project.git("branch") == "* main"

    work.done("prepare")
    write(work.path, **{"data__found.out": "another"})
    assert work.remove().kept != removed.kept
    assert Path(removed.kept, "data/found.out").read_text() == "the only copy"
    assert work.holdings().kept_files == ["data/found.out"] * 2
    work.remove(discard=True)
    assert list((project.home / "kept").iterdir()) == []


def test_a_worktree_that_is_in_use_or_has_changed_stays(project, box):
    work = project.attempt(made="x")
    seen = work.holdings().commit
    shell = box.spawn("sleep", "600", cwd=work.path)
    assert work.do("remove", commit=seen, discard=True).outcome == "moved"
    shell.kill()
    shell.wait()
    write(work.path, late="y")
    assert work.do("remove", commit=seen).outcome == "moved"
    work.remove(discard=True)
    assert not work.holdings().remains


def test_a_prune_that_cannot_see_the_worktree_leaves_it_and_a_deleted_one_is_made_again(project):
    work = project.attempt(made="x")
    hidden = work.path.rename(project.root / "hidden")
    project.git("worktree", "prune")
    hidden.rename(work.path)
    assert work.record().files == 1
    shutil.rmtree(work.path)
    assert work.record().files == 1
    work.done("prepare")
    assert (work.path / "made").read_text() == "x"


@pytest.mark.parametrize("names", ["sha1", "sha256"])
def test_a_file_from_before_its_rule_for_line_ends_is_no_part_of_the_change(box, names):
    project = Project(box.root, f"--object-format={names}", left="a\r\n", edited="a\r\n")
    write(project.path, dot_gitattributes="* text eol=lf\n")
    project.git("add", ".gitattributes")
    project.git("commit", "-m", "A rule")
    work = project.start(checks=["touch left"])
    work.sh("touch -d 2001-01-01 left; printf 'b\\r\\n' > edited; ! git diff --quiet left")
    assert changed(project, work.record()) == ["edited"]
    work.done("check")
    assert not work.holdings().uncommitted
    work.sh("git add --renormalize left")
    assert changed(project, work.record()) == ["edited", "left"]


def test_edits_beside_a_file_that_git_refuses_outlast_a_merge_and_a_removal(project):
    project.git("config", "core.autocrlf", "input")
    project.git("config", "core.safecrlf", "true")
    work = project.attempt(dos="a\r\n", shared="edited\n")
    assert "CRLF would be replaced by LF in dos" in work.record().faults[0]
    project.commit(later="")
    work.done("prepare")
    work.done("merge")
    assert work.holdings().uncommitted == ["dos", "shared"]
    write(work.path, dos="a\n")
    assert not work.record().faults
    work.land()
    assert (project.path / "shared").read_text() == "edited\n"
