"""A board in the middle of a night's work, made by real Pi workers and a scripted model.

Some tasks have landed, one is ready, one keeps failing its check, one has a question, one is at
work, and the rest wait for those.
"""

import json
import shlex

from . import repository
from .hosts import Call, Hold, Say, Shell
from .terminal import Terminal

CLIENT = '''\
"""A small HTTP client."""

import time

ATTEMPTS = 5


def fetch(url, send):
    for attempt in range(ATTEMPTS):
        response = send(url)
        if response.status < 500:
            return response
        time.sleep(1)
    raise TimeoutError(url)
'''
BACKOFF = '''\
"""How long to wait before trying again."""

import random

LONGEST = 60


def delay(attempt):
    return random.uniform(0, min(LONGEST, 2**attempt))
'''
REPORT = """\
`fetch` now waits with **exponential backoff** and full jitter, capped at 60 s.

- The delay is in `backoff.py`, so uploads can share it.
- A `Retry-After` header is not read yet.

Subject: Back off between retries"""
MAKEFILE = "test:\n\tpython3 -m compileall -q .\n"


def _write(name, text):
    return Shell(f"printf %s {shlex.quote(text)} > {name}")


# A task's title, the tasks that it depends on, and what its worker does.
TASKS = [
    ("Log each request with its status", "", [_write("log.py", "LEVEL = 'info'\n")]),
    ("Read the proxy from the environment", "", [_write("proxy.py", "NAME = 'HTTPS_PROXY'\n")]),
    (
        "Back off between retries",
        "",
        [
            Shell("cat client.py", after="I will look at how `fetch` retries today."),
            _write("backoff.py", BACKOFF),
            Shell(
                "sed -i -e 's/sleep(1)/sleep(delay(attempt))/'"
                " -e 's/^import time/&\\n\\nfrom backoff import delay/' client.py"
            ),
            Say(REPORT),
        ],
    ),
    ("Stream large downloads to disk", "", [_write("stream.py", "def save(response:\n")]),
    ("Cache responses by ETag", "", ["question"]),
    ("Pool connections per host", "", [Shell("grep -n send client.py"), Hold()]),
    ("Honour Retry-After", "t-3", []),
    ("Document the retry policy", "t-3,t-7", []),
]
QUESTION = "Should the cache outlive the process? I would keep it in memory."


def _script(request):
    if "first line" in request and "approve" in request and "bash" not in request.tools:
        return Say("approve\nIt does what the task asks, and nothing else.")
    asked = next(turn.text for turn in request.turns if turn.role == "user")
    steps = min((t for t in TASKS if t[0] in asked), key=lambda t: asked.index(t[0]))[2]
    step = steps[len(request.results)] if len(request.results) < len(steps) else Say("Done.")
    if step == "question":
        return Call(
            "comms_ask", {"requests": [{"to": "planner", "text": QUESTION}], "timeout": 3600}
        )
    return step


def play(box, pi):
    """Returns the shell that started it all."""
    files = {"client.py": CLIENT, "Makefile": MAKEFILE, ".gitignore": "__pycache__\n"}
    repository.create(box.cwd, **files, **{".comms.toml": '[work]\ncheck = "make test"\n'})
    repository.git(box.cwd, "config", "user.name", "Test")
    repository.git(box.cwd, "config", "user.email", "test@localhost")
    pi.model.script = _script
    shell = Terminal(box, env=pi.env, rows=100)
    shell.run("comms name planner")
    for title, after, _ in TASKS:
        shell.run(f"comms task add '{title}' --depends-on '{after}'")
    shell.run("comms task edit t-3 --criteria 'No wait is longer than a minute'")
    options = "--worktree --reviewer pi-reviewer --into tonight --max-tokens 5M"
    shell.start(f"comms task run --ready pi-writer {options}")
    shell.wait("[y/N]")
    shell.press("y")
    assert shell.prompt() == 0, shell.text
    for task in ("t-1", "t-2"):
        shell.run(f"comms task wait {task} && comms task accept {task} --merge")
    for task in ("t-3", "t-4", "t-5"):
        shell.start(f"comms task wait {task}")
        shell.prompt()
    assert len(json.loads(box.run(None, "todo", "--json").stdout)["items"]) == 3
    return shell
