"""Every error code, with its exit status, its outcome for an ask and its usual next action."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# code: (exit status, the outcome that it gives an ask, next action)
CODES: dict[str, tuple[int, str | None, str]] = {
    # Input
    "USAGE": (2, None, "Run comms --help."),
    "BAD_INPUT": (2, None, "Correct it and try again."),
    "TOO_LARGE": (2, None, "Shorten it, or put it in a file and send the path as a ref."),
    "NO_SESSION": (2, None, "Set COMMS_SESSION to an ID of your choice, or pass --session ID."),
    "UNKNOWN_HANDLE": (2, None, "Copy the handle from the message; comms inspect shows it."),
    "MALFORMED_ID": (2, None, "Copy a whole ID from comms inspect."),
    "NOT_FOUND": (2, None, "Run comms inspect to see what there is."),
    "ID_REUSED": (2, None, "Give each message an ID of its own."),
    "SCOPE_MISMATCH": (2, None, "Set COMMS_SCOPE as before, or use another session ID."),
    "CONFIG_INVALID": (2, None, "Correct the file; it applies as soon as you save it."),
    # Consent
    "APPROVAL_REQUIRED": (
        3,
        "approval_required",
        "A person runs comms approve in any terminal; then send again.",
    ),
    "DECLINED": (3, "declined", "Nothing was sent. Do not retry unless the person asks for it."),
    "HELD": (3, "held", "Do not resend: it arrives if their person approves this contact."),
    "HUMAN_REQUIRED": (3, None, "A person runs this in a terminal, outside any agent session."),
    "CARD_VOID": (1, None, "Run comms requests to see what still waits."),
    # Waiting
    "TIMEOUT": (4, "timeout", "Do not resend: a late reply still arrives, as ordinary mail."),
    "WOULD_DEADLOCK": (1, "would_deadlock", "Answer the ask that waits for you first."),
    "INTERRUPTED": (130, "interrupted", "A late reply still arrives, as ordinary mail."),
    "OUTCOME_UNKNOWN": (1, "unknown", "Check with comms inspect before you send it again."),
    # Peers
    "UNKNOWN_PEER": (5, "unavailable", "Run comms peers to see who is here."),
    "AMBIGUOUS_PEER": (5, "unavailable", "Use one of those IDs."),
    "PEER_OFFLINE": (5, "unavailable", "Send instead of asking: mail waits for its return."),
    "MAILBOX_FULL": (5, "unavailable", "Try again once it has taken some of its mail."),
    "OVERTAKEN": (5, "unavailable", "Send it again if it still applies."),
    "SESSION_IN_USE": (1, None, "Close the other receiver, or use another session ID."),
    "TOO_LATE": (1, None, "Send a correction with comms send --corrects ID."),
    # Machines
    "PEER_UNREACHABLE": (5, "unavailable", "Send instead of asking: mail waits for its machine."),
    "REFUSED": (5, "unavailable", "It was not stored there. Send it again once that is mended."),
    "UNKNOWN_MACHINE": (5, None, "Run comms net status to see the machines."),
    "BAD_INVITE": (2, None, "Ask for a new one: comms net invite."),
    "NET_FAILED": (1, None, "Run comms net status, or comms doctor."),
    # Hosts
    "SETUP_FAILED": (1, None, "Fix that and run comms setup again; comms doctor checks it."),
    # Workers
    "UNKNOWN_PROFILE": (2, None, "Add it to config.toml in the comms home; see comms profiles."),
    "UNKNOWN_WORKER": (5, None, "Run comms workers to see them."),
    "NOT_ALLOWED": (2, None, "Stay within the profile, or have a person start it."),
    "WORKER_STATE": (1, None, "Run comms workers to see where it stands."),
    "GIT_FAILED": (1, None, "Mend what Git names, then try again."),
    # The task board
    "STALE": (1, None, "Look at it again, then repeat the change."),
    "TASK_TAKEN": (1, None, "Choose another: comms task list --state open."),
    "TASK_BLOCKED": (1, None, "Have the tasks that it depends on accepted first."),
    "TASK_STATE": (1, None, "Run comms task show to see where it stands."),
    "NO_CHANGE": (1, None, "Run comms task show to see its attempts."),
    "DIRTY_TREE": (1, None, "Commit or stash the changes, then accept again."),
    "MERGE_CONFLICT": (1, None, "Run the task again from today's HEAD, or merge by hand."),
    # Broker
    "HOME_UNUSABLE": (1, None, "Fix that, or set COMMS_HOME to a folder that you can write to."),
    "SANDBOXED": (1, None, "Run comms outside the sandbox, or allow it that socket."),
    "START_FAILED": (1, None, "Read broker.log in the comms home, or run comms doctor."),
    "BROKER_UNREACHABLE": (1, None, "Try again; comms doctor checks the broker."),
    "STORE_FAILED": (1, None, "Free some disk space or make the home writable, then try again."),
    "STORE_DAMAGED": (1, None, "Move it and its -wal file away, then restore a backup if any."),
    "STORE_TOO_NEW": (1, None, "Upgrade comms, or set COMMS_HOME to another folder."),
    "BROKER_BUSY": (1, None, "Close some sessions or wait for some calls, then try again."),
    "BROKER_OUTDATED": (1, None, "Connect again: that starts a current broker."),
    "PROTOCOL": (1, None, "Check the client against docs/reference/protocol.md, or upgrade it."),
    "INTERNAL": (1, None, "Try again, and report this with broker.log from the comms home."),
}


class CommsError(Exception):
    """Any failure of comms: a `code` to branch on, the cause in `message`, and a `next_action`."""

    def __init__(self, code: str, message: str, next_action: str = "", **details: Any) -> None:
        super().__init__(code, message)
        self.exit_status, self.outcome, usual = CODES.get(code, (1, None, ""))
        self.code = code
        self.message = message
        self.next_action = next_action or usual
        self.details = details

    def __str__(self) -> str:
        return f"{self.message} {self.next_action}"

    def dump(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "message": self.message,
            "next_action": self.next_action,
            **self.details,
        }

    @classmethod
    def load(cls, fields: dict[str, Any]) -> CommsError:
        return cls(**fields)
