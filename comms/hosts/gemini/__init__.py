"""Gemini CLI: an extension with the MCP server, and command hooks that report to it.

May import: comms.protocol, comms.system, comms.hosts.
"""

from comms.hosts.description import Description

HOST = Description(
    name="gemini",
    title="Gemini CLI",
    program="gemini",
    minimum="0.72.0",
    tested="0.72.0",
    scratch_variables=("GEMINI_CLI_HOME",),
    adapter="mcp",
    listed_from_start=False,  # its first hook can run before the server listens
    own_variables=("GEMINI_CLI", "GEMINI_CLI_IN_SHELL", "GEMINI_CLI_NO_RELAUNCH"),
    card="none",  # it has no elicitation, and its tool prompt does not tell the server the answer
    asks_in_bypass=False,
    wake="none",
    budget=24_000,  # it moves a result of 40,000 characters to a file
    driver="Gemini",
    usage="step",
    cut="unseen",
    sees_filter=False,
    resume=("--resume", "{}"),
    notes=(
        "It starts MCP servers only in a folder that you trust.",
        "It reports no Esc. Until your next prompt, its peers see it as busy and a stopped ask goes"
        " on waiting.",
    ),
)
