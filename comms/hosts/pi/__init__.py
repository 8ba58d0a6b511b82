"""Pi. Its MCP client has no dialogs, wakes or identity, so it gets an extension: pi.ts.

May import: comms.protocol, comms.system, comms.hosts.
"""

from comms.hosts.description import Description

HOST = Description(
    name="pi",
    title="Pi",
    program="pi",
    minimum="1.10.0",
    tested="1.10.0",
    adapter="extension",
    wake="extension",
    waits_for_draft=True,
    budget=48_000,
    driver="Pi",
    usage="step",
    reports_cost=True,
    gives_reset=False,
    deny_rules=False,
    resume=("--session", "{}"),
    notes=(
        "Ctrl+O expands a card, and `/comms` has the console's commands. In RPC mode, the client"
        " can answer the card.",
    ),
)
