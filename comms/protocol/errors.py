"""Every error code, with its exit status, its outcome for an ask and its usual next action."""

from __future__ import annotations

from comms.protocol.hints import Do, Hint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from comms.protocol.hints import Wording

_DOCTOR = Do("doctor")
_LATE = "A late reply still arrives in your inbox."

# code: (exit status, the outcome that it gives an ask, next action)
CODES: dict[str, tuple[int, str | None, Hint | str]] = {
    # Input
    "USAGE": (2, None, Hint("Run {}.", Do("help"))),
    "BAD_INPUT": (2, None, "Correct it and try again."),
    "TOO_LARGE": (2, None, "Shorten it, or put it in a file and send the path as a ref."),
    "NO_SESSION": (2, None, "Set COMMS_SESSION to an ID of your choice, or pass --session ID."),
    "UNKNOWN_HANDLE": (
        2,
        None,
        Hint("Copy the handle from the message; {} shows it.", Do("inspect")),
    ),
    "MALFORMED_ID": (2, None, Hint("Copy a whole ID from {}.", Do("inspect"))),
    "NOT_FOUND": (2, None, Hint("Run {} to see what there is.", Do("inspect"))),
    "ID_REUSED": (2, None, "Give each message an ID of its own."),
    "SCOPE_MISMATCH": (2, None, "Set COMMS_SCOPE as before, or use another session ID."),
    "CONFIG_INVALID": (2, None, "Correct the file; it applies as soon as you save it."),
    # Consent
    "APPROVAL_REQUIRED": (
        3,
        "approval_required",
        Hint(
            "A person runs {} in any terminal; then send again.",
            Do("approve"),
            person="Run {}; then send again.",
        ),
    ),
    "DECLINED": (
        3,
        "declined",
        Hint(
            "Nothing was sent. Do not retry unless the person asks for it.",
            person="If you change your mind, do it again.",
        ),
    ),
    "HELD": (
        3,
        "held",
        Hint(
            "Do not resend: it arrives if their person approves this contact.",
            person="It arrives if the contact is approved on their side.",
        ),
    ),
    "HUMAN_REQUIRED": (3, None, "A person runs this in a terminal, outside any agent session."),
    "CARD_VOID": (1, None, Hint("Run {} to see what still waits.", Do("requests"))),
    # Waiting
    "TIMEOUT": (
        4,
        "timeout",
        Hint("Do not resend: a late reply still arrives, as ordinary mail.", person=_LATE),
    ),
    "WOULD_DEADLOCK": (1, "would_deadlock", "Answer the ask that waits for you first."),
    "INTERRUPTED": (
        130,
        "interrupted",
        Hint("A late reply still arrives, as ordinary mail.", person=_LATE),
    ),
    "OUTCOME_UNKNOWN": (
        1,
        "unknown",
        Hint("Check with {} before you send it again.", Do("inspect")),
    ),
    # Peers
    "UNKNOWN_PEER": (5, "unavailable", Hint("Run {} to see who is here.", Do("peers"))),
    "AMBIGUOUS_PEER": (5, "unavailable", "Use one of those IDs."),
    "PEER_OFFLINE": (5, "unavailable", "Send instead of asking: mail waits for its return."),
    "MAILBOX_FULL": (5, "unavailable", "Try again once it has taken some of its mail."),
    "OVERTAKEN": (5, "unavailable", "Send it again if it still applies."),
    "SESSION_IN_USE": (1, None, "Close the other receiver, or use another session ID."),
    "TOO_LATE": (
        1,
        None,
        Hint("Send a correction with {}.", Do("send", "TO", "TEXT", corrects="ID")),
    ),
    # Machines
    "PEER_UNREACHABLE": (5, "unavailable", "Send instead of asking: mail waits for its machine."),
    "REFUSED": (5, "unavailable", "It was not stored there. Send it again once that is mended."),
    "UNKNOWN_MACHINE": (5, None, Hint("Run {} to see the machines.", Do("net status"))),
    "BAD_INVITE": (2, None, Hint("Ask for a new one: {}.", Do("net invite"))),
    "NET_FAILED": (1, None, Hint("Run {}, or {}.", Do("net status"), _DOCTOR)),
    # Hosts
    "SETUP_FAILED": (
        1,
        None,
        Hint("Fix that and run {} again; {} checks it.", Do("setup"), _DOCTOR),
    ),
    # Workers
    "UNKNOWN_PROFILE": (
        2,
        None,
        Hint("Add it to config.toml in the comms home; see {}.", Do("profiles")),
    ),
    "UNKNOWN_WORKER": (5, None, Hint("Run {} to see them.", Do("workers"))),
    "NOT_ALLOWED": (
        2,
        None,
        Hint(
            "Stay within the profile, or have a person start it.",
            person="Stay within the profile, or edit it.",
        ),
    ),
    "WORKER_STATE": (1, None, Hint("Run {} to see where it stands.", Do("workers"))),
    "GIT_FAILED": (1, None, "Mend what Git names, then try again."),
    # The task board
    "STALE": (1, None, "Look at it again, then repeat the change."),
    "TASK_TAKEN": (1, None, Hint("Choose another: {}.", Do("task list", state="open"))),
    "TASK_BLOCKED": (1, None, "Have the tasks that it depends on accepted first."),
    "TASK_STATE": (1, None, Hint("Run {} to see where it stands.", Do("task show", "TASK"))),
    "NO_CHANGE": (1, None, Hint("Run {} to see its attempts.", Do("task show", "TASK"))),
    "DIRTY_TREE": (1, None, "Commit or stash the changes, then accept again."),
    "CHECK_FAILED": (1, None, Hint("Send it back to its worker: {}", Do("task fix", "ID"))),
    "MERGE_CONFLICT": (1, None, Hint("Have its worker resolve it: {}", Do("task fix", "TASK"))),
    # Broker
    "HOME_UNUSABLE": (1, None, "Fix that, or set COMMS_HOME to a folder that you can write to."),
    "SANDBOXED": (1, None, "Run comms outside the sandbox, or allow it that socket."),
    "START_FAILED": (1, None, Hint("Read broker.log in the comms home, or run {}.", _DOCTOR)),
    "BROKER_UNREACHABLE": (1, None, Hint("Try again; {} checks the broker.", _DOCTOR)),
    "STORE_FAILED": (1, None, "Free some disk space or make the home writable, then try again."),
    "STORE_DAMAGED": (
        1,
        None,
        Hint("Run {}. With no backup, move it and its -wal file away.", Do("restore", "FILE")),
    ),
    "STORE_TOO_NEW": (1, None, "Upgrade comms, or set COMMS_HOME to another folder."),
    "BROKER_BUSY": (1, None, "Close some sessions or wait for some calls, then try again."),
    "BROKER_OUTDATED": (1, None, "Connect again: that starts a current broker."),
    "PROTOCOL": (1, None, "Check the client against docs/reference/protocol.md, or upgrade it."),
    "INTERNAL": (1, None, "Try again, and report this with broker.log from the comms home."),
}


class CommsError(Exception):
    """Any failure of comms: a `code` to branch on, the cause in `message`, and a `next_action`.

    `next_action` is worded for a shell, and `hint` is the same as data. `to_person` is the cause
    as it is told to a person, where `message` speaks about that person.
    """

    def __init__(
        self,
        code: str,
        message: str,
        next_action: Hint | str = "",
        to_person: str = "",
        **details: Any,
    ) -> None:
        super().__init__(code, message)
        self.exit_status, self.outcome, usual = CODES.get(code, (1, None, ""))
        self.code = code
        self.message = message
        self.to_person = to_person
        self.details = details
        hint = next_action or usual
        self.hint = Hint(hint) if isinstance(hint, str) else hint

    @property
    def next_action(self) -> str:
        return str(self.hint)

    def __str__(self) -> str:
        return f"{self.message} {self.next_action}"

    def worded(self, wording: Wording = Do.line, person: bool = False) -> CommsError:
        """As one front end says it to its reader."""
        cause = self.to_person if person and self.to_person else self.message
        return CommsError(self.code, cause, self.hint.worded(wording, person), **self.details)

    def public(self) -> dict[str, Any]:
        """What `--json` shows."""
        fields = {"code": self.code, "message": self.message, "next_action": self.next_action}
        return fields | self.details

    def dump(self) -> dict[str, Any]:
        fields = self.public()
        if self.hint.gaps or self.hint.person:
            fields["hint"] = self.hint.dump()
        if self.to_person:
            fields["to_person"] = self.to_person
        return fields

    @classmethod
    def load(cls, fields: dict[str, Any]) -> CommsError:
        fields = dict(fields)
        if hint := fields.pop("hint", None):
            fields["next_action"] = Hint.load(hint)
        return cls(**fields)
