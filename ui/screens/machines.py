"""The hub's rows for the relay and the other machines. A home with no network has none."""

from comms.protocol.operations.net import EndTrust, Machine, Network, ProposeTrust

from ..render import cards, machine_lines
from ..render.text import table
from .browser import Action, Browser, Row


def rows(network: Network, width: int) -> list[Row]:
    found = [Row(None, machine_lines.relay(network.relay, width))] if network.relay else []
    lines = table([machine_lines.cells(machine) for machine in network.machines], width)
    for machine, line in zip(network.machines, lines, strict=True):
        drawn = [line]
        for trouble in machine_lines.troubles(machine):
            drawn += cards.note(trouble, width, "warn", "!")
        found.append(Row(f"machine {machine.id}", drawn, {"t": _trust(machine)}))
    return found


def _trust(machine: Machine) -> Action:
    async def trust(browser: Browser) -> str:
        session = browser.session
        card = await session.link.request(ProposeTrust(machine=machine.id, human=True))
        return f"Trusted {machine.label}." if await session.decide(card) else "Nothing changed."

    async def distrust(browser: Browser) -> str:
        await browser.session.link.request(EndTrust(machine=machine.id))
        return f"First contacts from {machine.label} are held for you again."

    return ("distrust", distrust) if machine.trusted else ("trust", trust)
