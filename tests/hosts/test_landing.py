"""A real writer in a project as people have them, and a remote that takes only signed commits."""

import re
import shlex
import sys

import pytest

from support.hosts import Say, Shell
from support.repository import git
from support.terminal import Terminal
from support.work import Project, script, sign_with_ssh, write

# As `pip install --editable .` leaves it, which needs a network.
INSTALL = (
    f"{sys.executable} -m venv --without-pip .venv"
    ' && (cd .venv/lib/*/site-packages && echo "$OLDPWD/src" > app.pth)'
)
CHECK = ". ./.env && python -c \"import app; assert app.greet() == '$GREETING'\""
ONLY_SIGNED = """while read old new ref; do
    for commit in $(git rev-list "$new" --not --all); do git verify-commit "$commit" || exit; done
done"""


def writer(request):
    """Its first try breaks the project, which only a test of its own code can show."""
    mending = "AssertionError" in request
    if any(turn.role == "tool" for turn in request.new):
        return Say("It is written.\n\nSubject: feat: greet by a function of its own")
    greeting = "hello" if mending else "wrong"
    return Shell(f"echo 'def greet(): return \"{greeting}\"' > src/app.py; test -s .env")


@pytest.mark.parametrize("host", ["pi", "claude", "codex"], indirect=True)
def test_work_is_prepared_checked_hooked_and_signed_so_that_the_push_is_taken(box, host):
    project = Project(box.root)
    project.commit(
        dot_gitignore=".venv/\n.env\n__pycache__/\n",
        dot_worktreeinclude=".env\n",
        **{
            "src__app.py": "greet = lambda: 'hello'\n",
            "dot_comms.toml": f"[work]\nsetup = '''{INSTALL}'''\ncheck = '''{CHECK} '''\n",
        },
    )
    write(project.path, dot_env="GREETING=hello\n")
    git(box.root, "clone", "--bare", project.path, remote := box.root / "remote.git")
    sign_with_ssh(project.path, box.root / "key")
    git(remote, "config", "gpg.ssh.allowedSignersFile", box.root / "key.signers")
    script(remote / "hooks/pre-receive", ONLY_SIGNED)
    project.hook("pre-commit", "python -m py_compile src/app.py")
    project.hook("commit-msg", 'grep -qE "^(feat|fix): " "$1" && echo "\nRule: kept" >> "$1"')
    host.model.script = writer

    shell = Terminal(box, env=host.env, rows=80)
    shell.run(f"{INSTALL} && export VIRTUAL_ENV=$PWD/.venv PATH=$PWD/.venv/bin:$PATH")
    shell.run("comms task add 'Greet by a function'")
    shell.start(f"comms task run t-1 {host.kind}-writer --worktree --wait")
    shell.wait("[y/N]")
    assert all(word in shell.text for word in (".env", "pre-commit", "commit-msg", "venv"))
    shell.press("y")
    assert shell.prompt() == 0, shell.text
    attempts = box.json("looker", "task", "show", "t-1")["attempts"]
    assert [attempt["check"] for attempt in attempts] == ["failed", "passed"]
    shell.run("comms task show t-1 && comms task accept t-1 --merge")

    shell.run(shlex.join(["git", "push", str(remote), "main"]))
    landed = git(remote, "log", "-1", "--format=%G? %an: %B", "main")
    assert re.fullmatch(r"G The Person: feat: greet by a function of its own\n.*kept", landed, re.S)
    assert git(remote, "diff", "--name-only", "main^", "main") == "src/app.py"
    project.git("commit", "--allow-empty", "--no-gpg-sign", "--no-verify", "-m", "Unsigned")
    shell.run(shlex.join(["git", "push", str(remote), "main"]), status=1)
