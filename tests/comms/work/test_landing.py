"""The commit that lands, and the move of the target to it."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from comms.work import target
from support.repository import git
from support.work import Project, files_of, script, sign_with_ssh, write


def conflicting(project, *command):
    """Leaves the checkout in the middle of that Git command."""
    project.git("switch", "-c", "side")
    project.commit(clash="side")
    project.git("switch", "main")
    project.commit(clash="main")
    project.commit(clash="again")
    subprocess.run(["git", *command], cwd=project.path, capture_output=True)


def test_one_signed_commit_lands_through_the_hooks_beside_the_persons_own_edits(project):
    project.commit(mine="1", staged="1")
    sign_with_ssh(project.path, project.root / "key")
    project.git("config", "merge.verifySignatures", "true")
    project.hook("pre-commit", "! git diff --cached | grep SECRET")
    project.hook("commit-msg", 'echo "\nHooked: yes" >> "$1"')
    work = project.attempt(made="SECRET")
    assert "+SECRET" in work.do("build").commands[-1].tail
    write(work.path, made="clean")
    work.record()
    write(project.path, mine="2", staged="2", untracked="3")
    project.git("add", "staged")
    assert work.land(message="# Not a comment").tree == str(project.path)
    made = project.git("log", f"{work.worktree.base}..", "--format=%G? %an %B")
    assert made == "G The Person # Not a comment\n\nHooked: yes"
    assert project.git("status", "--porcelain") == "M mine\nM  staged\n?? untracked"
    assert [path.name for path in work.path.parent.glob("*landing*")] == []


def test_a_commit_is_signed_where_only_its_branch_asks_for_that(project):
    sign_with_ssh(project.path, project.root / "key")
    project.git("config", "--unset", "commit.gpgSign")
    write(project.root, main="[commit]\ngpgSign = true\n")
    project.git("config", "includeIf.onbranch:main.path", project.root / "main")
    project.attempt(made="").land()
    assert project.git("log", "-1", "--format=%G?") == "G"


def test_the_name_and_key_are_those_that_the_persons_branch_sets(project):
    sign_with_ssh(project.path, project.root / "key")
    project.git("config", "--unset", "user.signingKey")
    write(project.root, main=f"[user]\nemail = at@work.test\nsigningKey = {project.root}/key\n")
    project.git("config", "includeIf.onbranch:main.path", project.root / "main")
    project.attempt(made="").land()
    assert project.git("log", "-1", "--format=%G? %ae %ce") == "G at@work.test at@work.test"


def test_the_check_runs_again_on_the_tip_without_what_the_worker_left_lying_about(project):
    terms = {"checks": ["test ! -e caller -o -e shared", "test ! -e needy -o -e local.out"]}
    caller = project.attempt(terms, caller="")
    needy = project.attempt(terms, needy="", **{"local.out": ""})
    project.git("rm", "shared")
    project.commit()
    for work in (caller, needy):
        work.done("check")
        refusal = work.do("build")
        assert (refusal.outcome, refusal.commit) == ("failed", None)
    project.hook("pre-commit", "false")
    caller.land(anyway=True)
    assert (project.path / "caller").exists()


@pytest.mark.parametrize("merged_by", ["comms", "its worker"])
def test_a_commit_that_the_person_dropped_does_not_return_through_a_merge(project, merged_by):
    work = project.attempt(made="x")
    project.commit(secret="committed by mistake")
    if merged_by == "comms":
        work.done("merge")
    else:
        work.sh("git merge -q --no-edit main")
        work.record()
    project.git("reset", "--hard", "HEAD^")
    assert work.record().files == 1
    work.land(message="Land it")  # within one second, the same subject would make the same commit
    assert project.git("diff", "--name-only", work.worktree.base, "main") == "made"
    assert work.holdings().merged


def test_work_that_conflicts_with_the_dropping_of_a_commit_can_be_mended(project):
    project.commit(shared="dropped\n")
    work = project.attempt(shared="dropped and more\n")
    project.git("reset", "--hard", "HEAD^")
    assert work.do("build").outcome == "conflict"
    assert work.done("merge").files == ["shared"]
    write(work.path, shared="one and more\n")
    work.record()
    work.land()
    assert (project.path / "shared").read_text() == "one and more\n"


def test_a_file_that_was_saved_during_a_check_outlasts_the_worktree(project):
    write(project.path, dot_env="KEY=1", dot_worktreeinclude=".env")
    work = project.attempt({"checks": ["mkdir mine; echo idea > mine/note; touch a.out"]}, made="")
    work.done("check")
    work.land()
    assert work.remove().kept is None
    assert files_of(work.folder / "logs/left-by-checks") == {"mine/note": "idea\n"}


def test_a_package_that_a_worker_installed_hides_none_of_its_other_ignored_files(project):
    project.commit(dot_gitignore="*.out\n.venv/\n__pycache__/\n")
    package = {f"dot_venv__lib__{number}.py": "" for number in range(60)}
    work = project.attempt(made="", **package, **{"results__only.out": "42"})
    work.sh("mkdir __pycache__; touch __pycache__/app.pyc")
    assert work.record().ignored == [".venv/", "results/only.out"]
    work.land()
    removed = work.remove()
    assert removed.files == [".venv/", "results/only.out"]
    assert work.holdings().kept_files == [".venv/", "results/"]
    assert len(files_of(removed.kept)) == 61


def test_what_a_check_does_to_the_files_does_not_land(project):
    work = project.attempt({"checks": ["echo no > made; git commit -qam No; touch no"]}, made="x")
    work.land()
    assert project.git("rev-parse", "main^{tree}") == git(work.path, "rev-parse", "HEAD^{tree}")


def test_a_relative_and_ignored_hooks_folder_is_found_and_a_hook_that_cannot_run_refuses(project):
    project.commit(dot_gitignore=".husky/")
    project.git("config", "core.hooksPath", ".husky/_")
    script(hook := project.path / ".husky/_/pre-commit", "echo refused; false")
    work = project.attempt(made="x")
    assert work.do("build").commands[-1].tail == "refused\n"
    hook.write_text("#!/no/such/interpreter\n")
    assert work.do("build").outcome == "failed"
    hook.chmod(0o644)
    assert "cannot run" in work.do("build").detail


def test_a_hook_may_use_a_stash_that_is_not_the_persons_and_has_their_config(project):
    write(project.path, shared="stashed")
    project.git("stash")
    project.git("pack-refs", "--all")
    project.commit(settings="[user]\nname = Included")
    project.git("config", "include.path", "../settings")
    backup = "git stash store -m Backup $(git stash create) && git stash list | grep Backup"
    project.hook("pre-commit", f"{backup} && git stash drop && git stash clear && git log -1 main")
    project.git("config", "hook.count.event", "pre-commit")  # an older Git ignores this
    project.git("config", "hook.count.command", f"echo >> {project.root}/count")
    (project.root / "count").touch()
    stash = project.git("stash", "list")
    project.attempt(made="x").land()
    assert project.git("stash", "list") == stash
    assert project.git("log", "-1", "--format=%an") == "Included"
    assert (project.root / "count").read_text() in ("", "\n")


def test_a_hook_sees_the_target_as_its_branch_which_is_neither_moved_nor_taken(project):
    work = project.start(into="ticket/AB-12")
    work.sh(
        "touch one; git add one; git commit -qm One; touch two; git add two; git commit -qm Two"
    )
    work.record()
    project.hook("pre-commit", 'test "$(git symbolic-ref --short HEAD)" != main')
    project.hook("prepare-commit-msg", 'sed -i "1s|^|$(git branch --show-current): |" "$1"')
    theirs = 'env -u GIT_DIR git -C "$COMMS_ORIGIN"'
    project.hook("commit-msg", f"! {theirs} worktree list | grep ticket/")
    built = work.done("build", keep_commits=True)
    assert project.git("rev-parse", "ticket/AB-12") == work.worktree.base
    work.advance(built)
    subjects = project.git("log", "--format=%s", "main..ticket/AB-12")
    assert subjects == "ticket/AB-12: Two\nticket/AB-12: One"
    assert project.attempt(made="x").do("build").code == "CHECK_FAILED"


def test_a_hook_that_alters_the_change_makes_a_new_attempt(project):
    work = project.attempt(made="untidy")
    project.commit(other="y")
    project.hook("pre-commit", "printf tidy > made; git add made")
    facts = work.do("build")
    assert (facts.outcome, facts.snapshot.files) == ("altered", 1)
    assert (work.path / "made").read_text() == "tidy"
    work.land()
    assert project.git("show", "main:made") == "tidy"


def test_if_signing_fails_nothing_lands_even_anyway(project):
    sign_with_ssh(project.path, key := project.root / "key")
    project.hook("pre-commit", "true")
    work = project.attempt(made="x")
    key.unlink()
    facts = work.do("build", anyway=True)
    assert (facts.outcome, facts.commit) == ("stuck", None)
    assert "could not make or sign" in facts.detail


def test_kept_commits_are_each_remade_and_each_passes_the_hooks(project):
    work = project.start()
    work.sh("for n in 1 2; do echo $n > made; git add .; git commit -qm Step$n; done; touch rest")
    work.record()
    project.commit(other="y")
    sign_with_ssh(project.path, project.root / "key")
    project.hook("pre-commit", "! grep 1 made")
    assert work.do("build", keep_commits=True).outcome == "failed"
    project.hook("pre-commit", "true")
    work.land(keep_commits=True)
    assert project.git("log", "-3", "--format=%G? %s") == "G Do the work\nG Step2\nG Step1"


def test_commits_that_hold_what_was_left_out_cannot_be_kept(project):
    work = project.start()
    work.sh("ln -s /etc out; touch made; git add .; git commit -qm Link")
    work.record()
    assert "without --keep-commits" in work.do("build", keep_commits=True).next_action


def test_it_lands_on_its_target_wherever_that_is_checked_out_and_after_an_amend(project):
    project.commit(dropped="by the amend")
    first = project.attempt(first="1")
    second = project.attempt(second="2")
    project.git("rm", "dropped")
    project.git("commit", "--amend", "--allow-empty", "-m", "Amended")
    project.git("switch", "-c", "mine")
    assert first.land().tree is None
    project.git("worktree", "add", elsewhere := project.root / "elsewhere", "main")
    assert second.land().tree == str(elsewhere)
    assert files_of(elsewhere).keys() - files_of(project.path).keys() == {"first", "second"}
    assert not (elsewhere / "dropped").exists()


def test_a_worker_whose_work_has_landed_goes_on_from_the_target(project):
    work = project.attempt(made="first")
    work.land(message="Landed")
    work.remove()
    work.done("prepare")
    write(work.path, made="second")
    assert work.record().start == project.git("rev-parse", "main")
    work.land()
    assert (project.path / "made").read_text() == "second"


def test_the_target_moves_only_from_the_tip_that_was_checked(project):
    works = [project.attempt(**{f"f{number}": "x"}) for number in range(3)]
    built = [work.done("build") for work in works]
    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(lambda work, each: work.advance(each).outcome, works, built))
    assert sorted(outcomes) == ["done", "moved", "moved"]
    winner = outcomes.index("done")
    project.commit(later="y")
    assert works[winner].advance(built[winner]).outcome == "done"
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("trouble", "saying"),
    [
        (lambda project: write(project.path, shared="mine\n"), "shared, which you have edited"),
        (lambda project: project.git("rm", "shared"), "shared, which you have edited"),
        (lambda project: write(project.path, new__file="mine"), "overwrite new/file"),
        (lambda project: write(project.path, new="mine"), "overwrite new in"),
        (lambda project: write(project.path, dot_env="mine"), "overwrite .env"),
        (lambda project: write(project.path, dot_env__a="mine"), "overwrite .env/a"),
        (lambda project: conflicting(project, "merge", "side"), "middle of a merge"),
        (lambda project: conflicting(project, "rebase", "side"), "middle of a rebase"),
        (lambda project: conflicting(project, "revert", "HEAD^"), "middle of a revert"),
        (lambda project: write(project.path, **{"dot_git__index.lock": ""}), "Another Git"),
    ],
)
def test_what_is_in_the_way_refuses_it_and_is_left_as_it_was(project, trouble, saying):
    work = project.start()
    work.sh("mkdir new; echo theirs | tee shared new/file .env; git add --force .env")
    work.record()
    trouble(project)
    before = project.state(), project.git("rev-parse", "main")
    facts = work.advance(work.done("build"))
    assert (facts.outcome, facts.code) == ("stuck", "DIRTY_TREE")
    assert saying in facts.detail
    assert (project.state(), project.git("rev-parse", "main")) == before


def test_a_lock_that_the_persons_editor_holds_for_a_moment_is_waited_for(project, monkeypatch):
    work = project.attempt(made="x")
    (lock := project.path / ".git/index.lock").touch()
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda seconds: lock.unlink())
    monkeypatch.setattr(target, "time", clock)
    work.land()
    assert project.git("status", "--porcelain") == ""


def test_with_a_reftable_a_revert_is_seen_and_work_lands(box):
    if (
        "ref-format"
        not in subprocess.run(["git", "init", "-h"], capture_output=True, text=True).stdout
    ):
        pytest.skip("this Git has no reftable")
    project = Project(box.root, "--ref-format=reftable")
    work = project.attempt(made="x")
    conflicting(project, "revert", "HEAD^")
    project.hook("pre-commit", 'test "$(git branch --show-current)" = main')
    built = work.done("build")
    assert "middle of a revert" in work.advance(built).detail
    project.git("revert", "--abort")
    assert work.advance(built).outcome == "done"
    work.remove()
    assert project.git("branch") == "* main\n  side"


@pytest.mark.parametrize("failing", ["false", "kill -KILL $PPID"])
def test_a_checkout_that_breaks_half_way_says_so_and_a_repeat_finishes_it(project, failing):
    project.commit(dot_gitattributes="*.s filter=x\n", **{"m.s": "old\n"}, gone="1", z="old\n")
    work = project.start()
    work.sh("rm gone; echo new | tee a m.s z")
    work.record()
    built = work.done("build")
    for setting in (("clean", "cat"), ("smudge", failing), ("required", "true")):
        project.git("config", f"filter.x.{setting[0]}", setting[1])
    write(project.path, shared="my edit\n")
    facts = work.advance(built)
    assert (facts.outcome, project.git("rev-parse", "main")) == ("stuck", built.tip)
    assert "may hold some of the change's files" in facts.detail

    project.git("config", "filter.x.smudge", "cat")
    write(project.path, z="edited since\n")
    assert "z, which you have edited" in work.advance(built).detail
    assert project.git("status", "--porcelain") == "M shared\n M z"
    project.git("checkout", "z")
    assert work.advance(built).outcome == "done"
    assert project.git("status", "--porcelain") == "M shared"
