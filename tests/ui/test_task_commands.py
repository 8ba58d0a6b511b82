"""Every action of `task`, on a real repository, from a terminal and from behind a slash."""

import asyncio
import json

import pytest

from comms.ui.commands import table
from comms.ui.render.text import cells, paint
from comms.ui.slash.commands import Slash
from support import repository
from support.hosts import processes
from support.repository import git

CONFIG = """
[profiles.writer]
command = ["sh", "-c", "sed -n 's/^RUN //p' | tail -n 1 | sh; echo '<b>It is done.</b>'"]
write = true
[profiles.asker]
command = ["comms", "ask", "me", "Which colour?"]
[profiles.judge]
command = ["sh", "-c", "cat > /dev/null; echo approve"]
"""
PLAN = [
    {"name": "a", "title": "Break it", "description": "RUN echo bad > state"},
    {"title": "Add a file", "description": "RUN echo new > added"},
    {"title": "Build on it", "description": "RUN cp added copied", "depends_on": ["a", 2]},
    {"title": "By hand"},
]


class Paper:
    text = ""

    async def show(self, draw):
        self.text += paint(draw(80), colour=False) + "\n"


@pytest.fixture
def project(box):
    repository.create(box.cwd, state="good\n")
    git(box.cwd, "config", "user.name", "Test"), git(box.cwd, "config", "user.email", "t@localhost")
    box.home.mkdir(exist_ok=True)
    (box.home / "config.toml").write_text(CONFIG)
    (box.root / "plan.json").write_text("\r\n".join(json.dumps(each, indent=1) for each in PLAN))
    yield
    processes.kill_working_in(box.root)


@pytest.fixture(params=["shell", "slash"])
async def say(request, project, join, terminal):
    """Types a line, answers Yes to its card, and gives what 80 columns then show."""

    def in_shell(line):
        shell.start(f"comms {line}")
        shell.wait(lambda screen: screen.endswith(("[y/N]", "]$")))
        if shell.text.endswith("[y/N]"):
            shell.press("y")
        shell.prompt()
        return shell.text

    async def typed(line):
        typed.actions.add(" ".join(line.split()[:2]))
        if request.param == "shell":
            return await asyncio.to_thread(in_shell, line)
        paper.text = ""
        await slash.run(line)
        assert max(map(cells, paper.text.split("\n"))) <= 80
        return paper.text

    if request.param == "shell":
        shell = terminal(session="me", columns=80, rows=90)
    else:
        slash = Slash(await join("me"), paper := Paper())
    typed.actions = set()
    return typed


async def test_a_plan_is_run_mended_and_landed(box, say, join):
    assert "after t-1, t-2" in await say(f"task add --batch {box.root / 'plan.json'}")
    check = "--worktree --rounds 0 --check 'grep good state'"
    assert "task fix t-1" in await say(f"task run t-1 writer {check} --wait")
    assert "t-2 is in review" in await say("task run t-2 writer --worktree --wait")
    listed = await say("task list")
    assert "check failed" in listed and "unchecked" in listed
    assert "4 tasks: 1 open, 1 blocked, 2 in review" in listed
    shown = await say("task show t-1")
    for evidence in ("It is done.", "state | 2 +-", "✗ grep good state exited 1", "task fix t-1"):
        assert evidence in shown
    assert "+bad" in await say("task diff t-1")
    assert "--anyway" in await say("task accept t-1 --merge")
    assert "for one task" in await say("task accept t-1 t-2 --merge --message Both")

    (box.root / "fix").write_text("RUN echo good again > state")
    assert "t-1 is in review" in await say(f"task fix t-1 --file {box.root / 'fix'} --wait")
    assert "approved" in await say("task verdict t-1 approve")
    assert "t-9" in await say("task accept t-1 t-9 --merge")  # so neither is accepted
    assert (await say("task accept t-1 t-2 --merge")).count("merged into main") == 2
    assert git(box.cwd, "log", "--format=%s") == "Add a file\nBreak it\nstate"

    night = f"{check} --reviewer judge --into tonight --land"
    assert "Scheduled t-3" in await say(f"task run --ready writer t-3 {night}")
    assert "t-3 is accepted" in await say("task wait t-3")
    assert git(box.cwd, "show", "tonight:copied") == "new" and not (box.cwd / "copied").exists()
    assert "No task was scheduled" in await say("task unschedule")
    assert "NOT_FOUND" in await say("task resume")

    await join("other")
    for line, answer in {
        "task edit t-4 --description 'RUN touch kept'": "t-4 is open (revision 2)",
        "task comment t-4 Soon": "Commented on t-4",
        "task assign t-4 other": "claimed by other",
        "task release t-4": "t-4 is open",
        "task claim t-4": "claimed by me",
        "task review t-4": "t-4 is in review",
        "task run t-4 writer --worktree --wait": "t-4 is in review",
        "workers t-4": "Task     t-4",
        "task cancel t-4": "t-4 is cancelled",
        "workers --remove-merged": "Kept",
        "workers t-4 --discard": "Removed 1 worktree.",
    }.items():
        assert answer in await say(line), line
    assert git(box.cwd, "branch", "--format=%(refname:short)") == "main\ntonight"
    assert {f"task {action}" for action in table.load("task").actions} <= say.actions


async def test_markdown_has_the_evidence_as_text_and_a_pipe_gets_no_strangers_words(
    box, project, join, terminal
):
    me = await join("me")
    task = await me.tasks.add("<img src=x> *it*", description="```\n# no heading\nRUN echo 1 > one")
    await me.tasks.run(task, "writer", worktree=True, check="true", wait=True)
    shell = terminal()
    refused = await asyncio.to_thread(shell.run, "comms task show t-1 --markdown | cat")
    assert "img" not in refused and "--markdown --session me" in " ".join(refused.split())
    await asyncio.to_thread(shell.run, "comms task show t-1 --markdown --session me > ../pr.md")
    text = (box.cwd / "../pr.md").read_text()
    assert text.startswith("## \\<img src=x\\> \\*it\\*\n")
    for evidence in ("> # no heading", "> <b>It is done.</b>", "one | 1 +", "- true passed in"):
        assert evidence in text


def test_a_wait_that_ends_with_a_question_shows_it_and_is_no_success(project, terminal):
    shell = terminal(session="me", columns=80)
    shell.start("comms task add Paint && comms task run t-1 asker --wait")
    shell.wait("[y/N]"), shell.press("y")
    assert shell.prompt() == 1
    assert "│ Which colour?" in shell.text and "comms task wait t-1" in shell.text
    assert "asks you" in shell.run("comms task list")


def test_each_next_action_works_as_the_first_command_of_a_new_terminal(project, terminal):
    def first(line, status=0):
        shell = terminal(rows=60)
        shell.start(f"comms {line}")
        shell.wait(lambda screen: screen.endswith(("[y/N]", "]$")))
        if shell.text.endswith("[y/N]"):
            shell.press("y")
        assert shell.prompt() == status, shell.text
        shown = shell.text
        shell.enter("exit")
        shell.exit_status()
        return shown

    first("task add 'Break it' --description 'RUN echo bad > state'")
    first("task run t-1 writer --worktree --rounds 0 --check 'grep good state'")
    assert "comms task fix t-1" in first("task wait", status=1)
    first("task fix t-1 'RUN echo worse > state'")
    first("task wait t-1", status=1)
    assert "t-1 is in review" in first("task fix t-1 'RUN echo good again > state' --wait")
    first("workers t-1 --transcript")
    assert "merged into main" in first("task accept t-1 --merge")
    assert "Nothing needs you" in first("todo")
