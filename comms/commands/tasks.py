"""`task`, and the table of its actions."""

from comms.commands import task_board as board
from comms.commands import task_landing as landing
from comms.commands import task_work as work
from comms.commands.declaring import Group

task = Group(
    "task",
    default="list",
    actions={
        board.add: "Put a task on the board",
        board.list_: "List the unfinished tasks",
        board.show: "Show a task, with its report, diffstat, check, verdict and cost",
        board.edit: "Change a task's text or dependencies",
        board.comment: "Add a note to a task",
        work.run: "Hand a task to a worker, or each one as it becomes ready",
        work.wait: "Wait until a task needs you",
        work.diff: "Show the change that a task's worker made",
        work.fix: "Send a task's work back to its worker",
        landing.accept: "Complete a task, and with --merge land its change",
        work.resume: "Go on with a run that has stopped",
        work.unschedule: "Start no more of the tasks that run --ready scheduled",
        board.claim: "Take a task yourself",
        board.assign: "Give a task to a session",
        board.review: "Say that your work on a task is ready to be looked at",
        board.verdict: "Say what you found in a task's work",
        board.release: "Give a task back, or send it back from review",
        board.cancel: "End a task without completing it",
    },
)
