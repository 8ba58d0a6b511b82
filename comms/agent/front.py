"""The front end through which a tool runs a command's body, and words its results for a model."""

from collections.abc import Mapping, Sequence

from comms.agent import team_wording, wording
from comms.agent.phrasing import call
from comms.agent.tool import ToolContext, ToolResult
from comms.client.session import Session
from comms.commands.declaring import Command
from comms.commands.front import SessionFront, Views
from comms.plans import terms
from comms.protocol.errors import CommsError
from comms.protocol.hints import Hint
from comms.protocol.inert import one_line
from comms.protocol.records import Receipt
from comms.protocol.reservation_records import Reservation
from comms.protocol.task_records import Need, Task
from comms.protocol.worker_records import Plan, Worker

_NOTICE_BYTES = 200  # of a result, kept for saying that it was cut


class Findings(Views):
    """What a body has found: as lines, and as the records that a tool may go on with."""

    def __init__(self, box: ToolContext) -> None:
        self._box = box
        self.lines: list[str] = []
        self.launched: list[Worker] = []

    async def task(self, task: Task, markdown: bool = False) -> None:
        self.lines += team_wording.evidence(task, self._box.word)

    async def tasks(self, tasks: Sequence[Task], nothing: Hint) -> None:
        self.lines += [team_wording.task(each, self._box.word) for each in tasks]
        if not tasks:
            self.lines.append(nothing.worded(self._box.word))

    async def needs(self, needs: Sequence[Need]) -> None:
        self.lines += [team_wording.need(each, self._box.word) for each in needs]

    async def diff(self, task_id: str, patch: bytes) -> None:
        self.lines.append(patch.decode(errors="replace"))

    async def profiles(self, found: Mapping[str, Plan | CommsError]) -> None:
        for name, plan in found.items():
            if isinstance(plan, Plan):
                self.lines.append(f"Profile {name}: {terms.authority(plan, as_profile=True)}")
            else:
                self.lines.append(f"Profile {name} cannot be used: {plan.message}")
        if not found:
            self.lines.append("No profiles. The user adds them to comms' config.toml.")

    async def started(self, workers: Sequence[Worker], batch: bool) -> None:
        self.launched += workers

    ended = started  # with no wait, only one that could not be launched has ended

    async def stopped(self, worker: Worker) -> None:
        self.lines.append(team_wording.worker(worker))

    async def overlaps(self, overlaps: Sequence[Reservation]) -> None:
        for each in overlaps:
            how = call("comms_message", to=each.holder.id)
            self.lines.append(one_line(f"{each.path}, by {each.holder.name} ({how}). {each.why}"))


class ToolFront(SessionFront):
    """`fields` gives the tool's name for each argument that the command calls something else."""

    def __init__(self, box: ToolContext, fields: Mapping[str, str]) -> None:
        super().__init__(box.session, human=False)
        self._box = box
        self._fields = fields
        self.found = Findings(box)
        self.budget = box.budget - 2 * _NOTICE_BYTES
        self.value: object = None

    @property
    def views(self) -> Findings:
        return self.found

    def label(self, argument: str) -> str:
        return f"`{self._fields.get(argument, argument)}`"

    async def run(self, action: str, command: Command, given: Mapping[str, object]) -> None:
        """`action` and the keys of `given` are the tool's own words."""
        dests = {self._fields.get(each.dest, each.dest): each.dest for each in command.arguments}
        if stray := given.keys() - dests.keys():
            cause = f"`{min(stray)}` does not go with {action}."
            raise CommsError("BAD_INPUT", cause, "Leave it out.")
        try:
            await command.call(self, **{dests[key]: value for key, value in given.items()})
        except CommsError as error:
            if error.code != "USAGE":
                raise
            # Its hint shows a command line.
            raise CommsError("BAD_INPUT", error.message) from None

    async def done(self, value: object, said: Hint | str) -> None:
        self.value = value
        await self.hint(said)

    async def hint(self, said: Hint | str, warn: bool = False) -> None:
        self.found.lines.append(said if isinstance(said, str) else said.worded(self._box.word))

    async def shown(self, session: Session, ids: list[str]) -> None:
        """No result is shown here, so any that a body has claimed comes as mail."""
        await session.release(ids, unseen=True)

    def result(self) -> ToolResult:
        whole = "\n".join(filter(None, self.found.lines))
        text = wording.within(whole, self._box.budget - _NOTICE_BYTES)
        if text != whole:
            text += f"\n[cut after {len(text)} characters; the comms command in a shell has all]"
        return ToolResult(text, receipt=self.value if isinstance(self.value, Receipt) else None)
