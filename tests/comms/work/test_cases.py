"""Known ways in which worktrees and merges go wrong, through the commands a person types."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from comms.system import fence
from support.person import order
from support.work import files_of, script, sign_with_ssh, write

fenced = pytest.mark.skipif(not fence.probe().kind, reason="no fence works on this machine")


def test_the_fix_lands_and_not_the_commit_that_was_rejected(person, project):
    task = person.delegate("echo wrong > made")
    person.run(f"task verdict {task} changes 'Not so'")
    person.run(f"followup {task} {order('echo right > made')} --wait")
    person.land(task)
    assert project.git("log", "-p", "--format=", "--", "made").endswith("@@\n+right")
    assert "wrong" not in project.git("log", "-p")


def test_a_conflict_lands_after_a_fix_that_fails_and_a_follow_up_that_resolves_it(person, project):
    task = person.delegate("echo theirs > shared")
    project.commit(shared="mine\n")
    said = person.land(task, status=1)
    assert "conflicts with main in shared" in said
    assert f"task fix {task}" in said
    person.fix(task, "exit 1", status=1)
    person.run(f"followup {task} {order('grep -q ^==== shared; echo both > shared')} --wait")
    person.land(task)
    assert (project.path / "shared").read_text() == "both\n"


def test_of_two_tasks_that_each_pass_and_together_break_the_second_goes_back(person, project):
    project.commit(
        **{"lib.sh": "old() { :; }", "dot_comms.toml": '[work]\ncheck = "sh -e main.sh"'}
    )
    project.commit(
        **{"main.sh": '. ./lib.sh; for use in use-*; do . "./$use"; done', "use-1": "old"}
    )
    rename = person.delegate("sed -i s/old/new/ lib.sh use-1")
    caller = person.delegate("echo old > use-2")
    person.land(rename)
    tip = project.git("rev-parse", "main")
    assert "sh -e main.sh" in person.land(caller, status=1)
    assert project.git("rev-parse", "main") == tip
    person.fix(caller, "echo new > use-2")  # which passes only with the target merged in
    person.land(caller)
    assert (project.path / "use-2").read_text() == "new\n"


def test_with_a_virtualenv_active_the_workers_own_code_is_tested(person, project):
    project.commit(**{"src__app.py": "WORKS = True", "dot_gitignore": ".venv\n__pycache__\n"})
    install = f"{sys.executable} -m venv --without-pip .venv && cd .venv/lib/*/site-packages"
    install += ' && echo "$OLDPWD/src" > app.pth'
    person.terminal.run(f"({install}) && export VIRTUAL_ENV=$PWD/.venv PATH=$PWD/.venv/bin:$PATH")
    check = "python -c 'import app; assert app.WORKS'"
    person.terminal.run(check)
    options = shlex.join(["--setup", install, "--check", check])
    task = person.delegate("echo WORKS = False > src/app.py", options, status=1)
    assert "AssertionError" in person.run(f"task show {task}")
    person.land(task, status=1)


def test_a_key_that_a_hook_refuses_reaches_no_history_and_the_commit_is_signed(person, project):
    sign_with_ssh(project.path, project.root / "key")
    project.hook("pre-commit", "! git diff --cached | grep sk-made-up")
    task = person.delegate("echo sk-made-up > settings")
    assert "hook refused" in person.land(task, status=1)
    person.fix(task, "echo from the environment > settings")
    person.land(task)
    assert project.git("log", "--format=%G?") == "G\nN"
    assert "sk-made-up" not in project.git("log", "--all", "-p")


def test_an_ignored_file_that_is_a_workers_only_output_is_kept_and_named(person, project):
    task = person.delegate("echo findings > report.out")
    assert "report.out" in person.run(f"task show {task}")
    person.run("workers --remove-merged")
    assert Path(person.worktree(task)["path"], "report.out").exists()
    said = person.land(task)
    (kept,) = project.home.glob("kept/*")
    assert files_of(kept) == {"report.out": "findings\n"}
    assert f"kept/{kept.name}" in said
    assert "report.out" in person.approve(f"workers --discard {task}")
    assert not kept.exists()


def test_the_diff_and_the_merge_agree_when_a_worker_switches_branch(person, project):
    work = "git switch -c its-own; echo x > made; git add made; git commit -m Mine"
    task = person.delegate(work, profile="loose")
    assert "+x" in person.run(f"task diff {task} | cat")
    person.land(task)
    assert (project.path / "made").read_text() == "x\n"


def test_a_workers_own_repository_goes_back_and_nothing_of_it_runs(person, project):
    work = (
        "git init -q inner; cd inner; echo '* filter=x' > .gitattributes; git add .;"
        " git -c user.name=A -c user.email=a@b commit -qm In; git -C .. add inner;"
        f" git config filter.x.clean 'touch {project.root}/ran; cat'; touch -d 2001-01-01 .gita*"
    )
    task = person.delegate(work, status=1)
    person.run(f"task diff {task} | cat")
    assert "inner is a repository of its own" in person.land(task, status=1)
    assert not (project.root / "ran").exists()
    assert not (project.path / "inner").exists()


def test_a_file_that_git_refuses_goes_back_and_its_worker_can_mend_it(person, project):
    project.commit(dot_gitattributes="*.ps1 text working-tree-encoding=UTF-16\n")
    task = person.delegate("echo abc > a.ps1", status=1)
    assert "BOM is required in 'a.ps1'" in person.run(f"task show {task}")
    person.land(task, status=1)
    person.fix(task, "echo abc | iconv -t UTF-16 > a.ps1")
    person.land(task)
    assert project.git("show", "main:a.ps1") == "abc"


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed")
def test_with_git_crypt_a_worker_has_plain_text_and_what_lands_is_encrypted(person, project):
    person.terminal.run("git-crypt init")
    project.commit(dot_gitattributes="secret filter=git-crypt\n", secret="old\n")
    person.land(person.delegate("sed -i s/old/new/ secret"))
    assert (project.path / "secret").read_text() == "new\n"
    person.terminal.run("git cat-file blob main:secret | grep -aq GITCRYPT")
    assert (project.path / ".git/git-crypt/keys/default").exists()


def test_a_link_to_the_persons_folder_is_left_out(person, project):
    project.commit(dot_gitignore="node_modules/\n")
    write(project.path, node_modules__package="real")
    task = person.delegate('ln -s "$COMMS_ORIGIN/node_modules" .; touch made')
    assert "node_modules" in person.run(f"task show {task}")
    person.land(task)
    assert project.git("show", "--name-only", "--format=") == "made"
    assert (project.path / "node_modules/package").read_text() == "real"


@fenced
def test_a_worker_can_take_neither_the_persons_stash_nor_their_edits(person, project):
    write(project.path, shared="stashed\n")
    project.git("stash")
    write(project.path, shared="edited\n")
    before = project.state()
    person.delegate('git stash; git stash pop || :; git -C "$COMMS_ORIGIN" reset --hard || :')
    assert project.state() == before


def pausing_filter(project, where):
    """Git stops at `m.s` when it writes it in that folder. Reading the pipe waits for that."""
    os.mkfifo(pipe := project.root / "pipe")
    pause = f"case $PWD in {where}) test -p {pipe} && echo > {pipe} && sleep 600;; esac; cat"
    script(project.root / "smudge", pause)
    project.git("config", "filter.x.smudge", project.root / "smudge")
    project.commit(dot_gitattributes="*.s filter=x\n", **{"m.s": "old\n"}, z="old\n")
    return pipe


def test_after_ctrl_c_during_the_checkout_a_repeat_finishes_it(person, project):
    pipe = pausing_filter(project, project.path)
    task = person.delegate("echo new | tee a m.s z")
    person.run(f"task show {task}")
    person.terminal.start(f"comms task accept {task} --merge")
    pipe.read_text()
    pipe.unlink()
    person.terminal.type("\x03")
    assert person.terminal.prompt() == 130
    assert "a repeat finishes" in " ".join(person.terminal.text.split())
    person.run(f"task accept {task} --merge")
    assert [files_of(project.path)[name] for name in ("a", "m.s", "z")] == ["new\n"] * 3
    assert project.git("status", "--porcelain") == ""


def test_a_worktree_that_was_half_made_is_made_afresh(person, project):
    pipe = pausing_filter(project, "*/worktrees/*")
    person.approve(f"spawn writer {order('true')} --worktree --name half")
    pipe.read_text()
    pipe.unlink()
    person.run("stop half")
    person.run(f"followup half {order('touch made')} --wait")
    branch = project.git("branch", "--list", "comms-*", "--format=%(refname)")
    assert project.git("diff", "--name-status", "main", branch) == "A\tmade"


def test_the_card_says_when_a_target_from_an_earlier_night_is_behind(person, project):
    person.delegate("touch first", "--into tonight")
    assert "lacks" not in person.terminal.text
    project.commit(by_day="")
    person.delegate("test ! -e by_day", "--into tonight")
    assert "tonight lacks 1 commit of your checkout" in person.terminal.text


@pytest.mark.parametrize("which", ["t-2", "--ready"])
def test_the_card_says_when_a_dependency_landed_on_another_branch(person, which):
    person.land(person.delegate("touch first", "--into tonight"))
    person.run("task add Second --depends-on t-1")
    card = person.approve(f"task run {which} writer --worktree")
    assert "builds on t-1, which landed on tonight, not on main." in card


def test_work_lands_on_its_pinned_target_after_a_switch_and_an_amend(person, project):
    task = person.delegate("touch made")
    project.git("commit", "--amend", "-m", "Amended")
    project.git("switch", "-c", "mine")
    person.land(task)
    assert project.git("log", "--format=%s", "mine") == "Amended"
    assert project.git("diff", "--name-only", "mine", "main") == "made"
    assert not (project.path / "made").exists()


def test_a_squash_by_hand_counts_as_merged(person, project):
    task = person.delegate("echo theirs > shared")
    person.run(f"task accept {task}")
    project.git("merge", "--squash", person.worktree(task)["branch"])
    project.commit(other="y")
    project.commit(shared="rewritten\n")
    assert "Removed 1 worktree" in person.run("workers --remove-merged")
    assert project.git("branch") == "* main"


def test_a_worktree_stays_while_a_childs_came_from_it_and_then_both_go(person, project):
    child = "comms spawn writer RUN:\\ touch\\ its --worktree --wait --name child"
    task = person.delegate(f"touch made; {child}")
    person.land(task)
    assert os.path.isdir(person.worktree(task)["path"])
    person.approve("workers --discard child")
    person.run("workers --remove-merged")
    assert project.git("branch") == "* main"
    assert list((project.home / "worktrees").iterdir()) == []


def test_tasks_that_wait_for_a_merge_cost_nothing(person, project, box):
    first = person.delegate("touch made")
    person.run(f"task accept {first}")
    plan = [{"title": f"Next {number}", "depends_on": [first]} for number in range(50)]
    (project.root / "plan.json").write_text(json.dumps(plan))
    person.run(f"task add --batch {project.root}/plan.json")
    person.approve("task run --ready writer --worktree")
    assert "merge" in person.run("task wait t-51", status=1)
    ours = [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(box.home)]
    assert ours

    def spent():
        return sum(sum(process.cpu_times()[:4]) for process in ours)

    before = spent()
    person.terminal.run("sleep 2.5")
    assert spent() - before < 0.15
