"""A person in a terminal who delegates tasks to a scripted writer."""

import shlex

from .terminal import Terminal

# A writer that runs the last line of its assignment that says RUN.
WRITER = ["sh", "-c", "sed -n 's/^.*RUN: //p' | tail -n 1 | sh -e"]


class Person:
    def __init__(self, box):
        self.box = box
        self.terminal = Terminal(box, rows=80, columns=200)
        self._tasks = 0

    def run(self, line, status=0):
        """Types `comms LINE`, and gives the output as one line."""
        return " ".join(self.terminal.run(f"comms {line}", status).split())

    def approve(self, line, status=0):
        self.terminal.start(f"comms {line}")
        self.terminal.wait("[y/N]")
        self.terminal.press("y")
        assert self.terminal.prompt() == status, self.terminal.text
        return " ".join(self.terminal.text.split())

    def delegate(self, work, options="", profile="writer", status=0):
        self._tasks += 1
        task = f"t-{self._tasks}"
        self.run(f"task add Work --description {order(work)}")
        self.approve(f"task run {task} {profile} --worktree --wait --rounds 0 {options}", status)
        return task

    def fix(self, task, work, status=0):
        self.run(f"task fix {task} {order(work)} --wait", status)

    def land(self, task, status=0):
        self.run(f"task show {task}")
        return self.run(f"task accept {task} --merge", status)

    def worktree(self, task):
        attempts = self.box.json("looker", "task", "show", task)["attempts"]
        return attempts[0]["worktree"]


def order(work):
    return shlex.quote(f"RUN: {work}")
