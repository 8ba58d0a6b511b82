"""Claude Code: a plugin with the MCP server, and command hooks that report to it.

May import: comms.protocol, comms.system, comms.hosts.
"""

from comms.hosts.description import Description

HOST = Description(
    name="claude",
    title="Claude Code",
    program="claude",
    minimum="2.1.358",
    tested="2.1.358",
    adapter="mcp",
    own_variables=("CLAUDECODE",),
    card="brief",
    buttons_refuse_first=True,
    wake="hook",
    budget=24_000,  # it moves a result of 25,000 tokens to a file
    driver="Claude",
    usage="step",
    reports_cost=True,
    cut="goes on",
    gives_reset=False,  # but for a subscription's
    resume=("--resume", "{}"),
    notes=(
        "It moves an ask to the background after two minutes. The reply still arrives once.",
        "Esc outside a comms call fires no hook, so that turn counts as running until the next"
        " prompt, or until Claude Code reports itself idle.",
    ),
)
