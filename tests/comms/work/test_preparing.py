"""What a card pins of a checkout, and the worktree that is made from it."""

import asyncio
import os
import subprocess
from pathlib import Path

import psutil
import pytest

from comms.client import launch
from comms.system import fence
from comms.system.home import Home
from comms.work import card, shell, steps, survey
from comms.work.surroundings import Surroundings
from support import repository
from support.clients import refused
from support.repository import git
from support.work import Project, files_of, script, sign_with_ssh, write

fenced = pytest.mark.skipif(not fence.probe().kind, reason="no fence works on this machine")


def test_the_card_shows_what_the_persons_checkout_says_and_a_workers_edit_changes_nothing(project):
    table = '\ufeff[work]\r\nsetup = "true"\r\ncheck = ["exit 3", "true"]\r\ntimeout = "5m"\r\n'
    project.commit(**{"dot_comms.toml": table, "dot_worktreeinclude": ".env\n"})
    write(project.path, dot_env="KEY=1")
    project.hook("commit-msg", "true")
    work = project.attempt(**{"dot_comms.toml": '[work]\ncheck = "true"'})
    *named, (_, rights) = card.facts(work.checkout, True)
    commands = [("Set-up", "true"), ("Check", "exit 3"), ("Check", "true")]
    assert named == [*commands, ("Copies", ".env"), ("Hooks", "commit-msg")]
    assert "the worker's code, for up to 5 min each" in rights
    assert card.warning(work.checkout, False).startswith("No fence.")
    assert [(each.line, each.status) for each in work.do("check").commands] == [("exit 3", 3)]
    assert project.plan(checks=[""], setup=["make"]).checkout.checks == []


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ('[work]\nchecks = "x"', "`checks` is not a known key"),
        ("[work]\ncheck = 1", "`check` should be a valid list"),
        ('[work]\ntimeout = "soon"', "not a length of time"),
        ('work = "make"', "under .work."),
    ],
)
def test_a_wrong_work_table_names_its_fault(project, text, saying):
    (project.path / ".comms.toml").write_text(text)
    with pytest.raises(Exception, match=saying):
        project.plan()


def test_a_folders_own_work_table_runs_in_that_folder(project):
    project.commit(**{"api__dot_comms.toml": '[work]\ncheck = "test -f here"', "api__here": ""})
    work = project.attempt(made="x")
    work.checkout = survey.survey(str(project.path / "api"))
    assert work.done("check").commands[0].status == 0


def test_a_missing_target_is_made_only_with_the_first_worktree(project):
    with refused("BAD_INPUT", "name of a branch"):
        project.plan(into="two words")
    work = project.plan(into="tonight")
    assert project.git("branch", "--list", "tonight") == ""
    work.done("prepare")
    assert project.git("rev-parse", "tonight") == work.worktree.base
    project.git("checkout", "--detach")
    assert project.plan().checkout.target is None


def test_only_ignored_files_that_are_named_are_copied_and_no_copy_is_committed(project):
    patterns = ".env\r\ncerts/\rshared\r\nplain\r\n.venv/\r\nconfig/\r\n"
    project.commit(dot_worktreeinclude=patterns, dot_gitignore=".env\ncerts/\n.venv/\n*.out\n")
    write(project.path, dot_env="1", api__dot_env="2", certs__a="3", certs__b="4", plain="5")
    write(project.path, **{"dot_venv__pyvenv.cfg": "", "other.out": "", "config__a.out": "6"})
    work = project.start()
    assert work.checkout.included == [".env", "api/.env", "certs/", "config/a.out"]
    copies = files_of(work.path).keys() - project.git("ls-files").split()
    assert copies == {".env", "api/.env", "certs/a", "certs/b", "config/a.out"}
    work.sh("git add --force .env; git commit -qm Oops; rm .gitignore")
    work.record()
    assert project.git("diff", "--name-only", "main", work.worktree.branch) == ".gitignore"


def test_set_up_runs_once_knows_its_origin_and_number_and_its_files_are_not_the_workers(project):
    line = 'echo "$COMMS_ORIGIN $COMMS_WORKTREE_NUMBER" >> port; echo local >> shared'
    work = project.plan(setup=[line])
    work.done("prepare", number=7)
    work.done("prepare", number=7)
    assert (work.path / "port").read_text() == f"{project.path} 7\n"
    assert work.record().files == 0
    assert work.remove().kept is None


def test_a_local_setting_that_set_up_hides_from_git_is_not_the_workers(project):
    setup = ["git update-index --assume-unchanged shared; echo a local key > shared"]
    assert project.attempt({"setup": setup}, made="x").record().files == 1


def test_a_failed_set_up_leaves_only_its_log(project):
    work = project.plan(setup=["echo no such package; exit 4", "touch never"])
    facts = work.do("prepare")
    (command,) = facts.commands
    assert (facts.outcome, command.status, command.tail) == ("failed", 4, "no such package\n")
    assert Path(command.log).read_text() == command.tail
    assert not work.holdings().remains
    assert len(project.git("worktree", "list").splitlines()) == 1


async def test_a_cancelled_set_up_leaves_no_process_and_is_made_afresh(project):
    os.mkfifo(pipe := project.root / "pipe")
    work = project.plan(setup=[f"rm shared; echo $$ > {pipe}; exec sleep 600"])
    preparing = asyncio.create_task(steps.perform_async(work.step("prepare")))
    pid = int(await asyncio.to_thread(pipe.read_text))
    preparing.cancel()
    await asyncio.gather(preparing, return_exceptions=True)
    assert not psutil.pid_exists(pid)
    work.checkout.setup = []
    work.done("prepare")
    assert work.record().files == 0


def test_a_check_is_bounded_in_time_and_output_and_leaves_no_process(project, monkeypatch):
    monkeypatch.setattr(shell, "LOG_BYTES", 1000)
    noisy = "setsid sleep 600 & echo $! > pid.out; echo first; seq 100000; echo last"
    work = project.attempt({"checks": [noisy, "sleep 600"]}, made="x")
    work.checkout.seconds = 2
    facts = work.do("check")
    assert [command.status for command in facts.commands] == [0, None]
    assert "ran out of time" in facts.detail
    log = Path(facts.commands[0].log).read_text()
    assert (log[:6], log[-5:], "left out" in log, len(log) < 2100) == ("first\n", "last\n", 1, 1)
    stray = int((work.path / "pid.out").read_text())
    assert not psutil.pid_exists(stray) or psutil.Process(stray).status() == psutil.STATUS_ZOMBIE


def test_nothing_in_the_environment_leads_into_the_persons_tree_but_to_comms(project):
    script(project.path / ".venv/bin/comms", "echo comms")
    script(project.path / ".venv/bin/pytest", "echo theirs")
    work = project.start()
    around = Surroundings(str(work.path), work.checkout, str(project.home), 0, False)
    theirs = {
        "PATH": f"{project.path}/.venv/bin:{os.defpath}",
        "VIRTUAL_ENV": f"{project.path}/.venv",
        "PYTHONPATH": f"{project.path}/src:lib:{project.path}-other",
        "GIT_DIR": f"{project.path}/.git",
        "APP_ROOT": str(project.path),
        "UV_PROJECT_ENVIRONMENT": f"{project.path}/env",
        "CODEX_HOME": f"{project.path}/.codex",
    }
    env = around.environment(theirs)
    assert (env["APP_ROOT"], env["UV_PROJECT_ENVIRONMENT"]) == (str(work.path), f"{work.path}/env")
    assert env["CODEX_HOME"] == theirs["CODEX_HOME"]
    assert env["PYTHONPATH"] == f"{work.path}/src:lib:{project.path}-other"
    assert not env.keys() & {"VIRTUAL_ENV", "GIT_DIR"}
    script(work.path / ".venv/bin/pytest", "echo its own")
    said = subprocess.check_output(["/bin/sh", "-c", "comms; pytest"], env=env, text=True)
    assert said == "comms\nits own\n"


@pytest.mark.parametrize(
    ("prefix", "variable", "value"),
    [
        ("envs", "VIRTUAL_ENV", "envs"),
        ("usr/local", "PATH", "usr/local/bin/"),
        (".pyenv/versions/3.11.9", "PATH", ".pyenv/shims"),
        (".local", "HOME", ""),
    ],
)
def test_an_editable_install_elsewhere_imports_the_worktrees_files(
    project, prefix, variable, value
):
    packages = project.root / prefix / "lib/python3.11/site-packages"
    write(packages, **{"app.pth": f"{project.path}/src\n", "other.pth": f"{project.root}/other\n"})
    work = project.start()
    around = Surroundings(str(work.path), work.checkout, str(project.home), 0, False)
    env = around.environment({variable: f"{project.root}/{value}"})
    assert env["PYTHONPATH"] == f"{work.path}/src"


@fenced
def test_set_up_cannot_point_the_persons_environment_at_its_worktree(project, monkeypatch):
    link = "lib/python3.11/site-packages/app.pth"
    write(theirs := project.root / "envs", **{link: f"{project.path}/src\n", "bin/app": ""})
    monkeypatch.setenv("VIRTUAL_ENV", str(theirs))
    before = files_of(theirs)
    facts = project.plan(setup=[f"rm {theirs}/bin/app; echo $PWD/src > {theirs}/{link}"]).do(
        "prepare"
    )
    assert (facts.outcome, files_of(theirs)) == ("failed", before)


@fenced
def test_a_check_can_change_nothing_of_the_persons_and_can_commit_in_its_own_worktree(project):
    other = project.start()
    project.git("worktree", "add", "-b", "side", side := project.root / "side")
    write(project.path, shared="stashed\n")
    project.git("stash")
    write(project.root, dot_gitconfig="", **{"dot_comms__config.toml": ""})
    project.hook("post-merge", "true")
    places = [project.path / "shared", other.path / "shared", side / "shared"]
    places += [project.path / ".git" / name for name in ("index", "config", "hooks/post-merge")]
    places += [project.root / ".gitconfig", project.home / "config.toml"]
    write(project.root, dotfiles__identity="[user]\nname = The Person", hooks__pre="")
    project.git("config", "include.path", project.root / "dotfiles/identity")
    project.git("config", "core.hooksPath", project.root / "hooks")
    places += [project.root / "dotfiles/identity", project.root / "hooks/pre"]
    harms = [f"echo >> {place}" for place in places]
    harms += ["git branch new", "git update-ref -d refs/heads/main", "git stash drop"]
    checks = [f"! ({harm})" for harm in harms] + ["git commit --allow-empty -m Mine"]
    work = project.attempt({"checks": ["\n".join(f"{each} || exit" for each in checks)]}, made="x")
    before = project.state()
    work.done("check")
    assert project.state() == before
    work.record()
    work.checkout.checks = [harms[0]]
    work.done("check", confine=False)


@fenced
def test_a_check_cannot_give_a_person_their_first_global_git_config(project):
    checks = ["git status", "! git config --global user.name Worker"]
    project.attempt({"checks": checks}, made="x").done("check")
    assert not (project.root / ".gitconfig").exists()


@fenced
def test_the_fence_rises_though_other_worktrees_go_just_before_it(project):
    other = project.start()
    work = project.start()
    project.git("worktree", "add", side := project.root / "side")
    around = Surroundings(str(work.path), work.checkout, str(project.home), 0, True)
    argv = around.wrap(["touch", "made"])
    other.remove()
    project.git("worktree", "remove", side)
    subprocess.run(argv, cwd=work.path, check=True)
    assert (work.path / "made").exists()


def test_a_fenced_process_never_starts_the_broker(project, box, monkeypatch):
    work = project.start()
    around = Surroundings(str(work.path), work.checkout.but(unfenced=""), str(box.home), 0, True)
    monkeypatch.setattr(os, "environ", around.environment(os.environ))
    monkeypatch.setattr(launch, "START_SECONDS", 0.1)
    with refused("BROKER_UNREACHABLE", "inside a fence"):
        launch.reach(Home(box.home))
    assert box.brokers() == []


def test_a_sparse_and_shallow_checkout_gives_a_worktree_like_it_and_work_lands(box):
    (box.root / "far").mkdir()
    far = Project(box.root / "far", inside__a="a", outside__b="b")
    far.commit(shared="two\n")
    project = Project(box.root)
    project.git("fetch", "--depth=1", f"file://{far.path}", "main")
    project.git("reset", "--hard", "FETCH_HEAD")
    project.git("sparse-checkout", "set", "inside")
    work = project.attempt(inside__a="changed", outside__new="new")
    assert not (work.path / "outside/b").exists()
    project.commit(shared="three\n")
    work.land()
    assert project.git("show", "--name-only", "--format=") == "inside/a\noutside/new"
    assert project.git("status", "--porcelain") == ""
    assert not (project.path / "outside").exists()


def test_content_filters_run_as_in_the_persons_checkout(project):
    project.git("config", "filter.secret.clean", "tr a-z A-Z")
    project.git("config", "filter.secret.smudge", "tr A-Z a-z")
    project.commit(dot_gitattributes="*.s filter=secret\n", **{"old.s": "old"})
    work = project.attempt(**{"new.s": "new"})
    assert (work.path / "old.s").read_text() == "old"
    work.land()
    assert (project.git("show", "main:new.s"), files_of(project.path)["new.s"]) == ("NEW", "new")


def test_submodules_are_checked_out_and_what_exists_only_in_one_goes_back(project):
    library = repository.create(project.root / "library", code="1")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    project.commit()
    config = (project.path / ".git/config").read_text()
    work = project.attempt({"checks": ["test -f lib/code"]}, made="x")
    work.sh("echo 2 > lib/code")
    assert "lib/code is in a submodule" in work.record().faults[0]
    git(work.path / "lib", "commit", "-am", "Only here")
    assert "exists only in this worktree" in work.record().faults[0]

    newer = repository.commit(library, code="3")
    work.sh(f"cd lib; git fetch -q; git checkout -q {newer}")
    assert work.record().faults == []
    work.land()
    assert project.git("rev-parse", "main:lib") == newer
    assert (project.path / ".git/config").read_text() == config
    work.remove()
    assert files_of(project.path / "lib") == {"code": "1"}


def test_a_signature_is_tried_with_nobody_there(project):
    sign_with_ssh(project.path, key := project.root / "key")
    survey.try_signature(project.plan().checkout)
    subprocess.run(["ssh-keygen", "-q", "-p", "-N", "a passphrase", "-f", key], check=True)
    with refused("GIT_FAILED", "cannot sign"):
        survey.try_signature(project.plan().checkout)
