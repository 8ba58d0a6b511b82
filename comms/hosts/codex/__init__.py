"""Codex: a plugin with the MCP server, and hooks that call that server as a tool.

May import: comms.protocol, comms.system, comms.hosts.
"""

from comms.hosts.description import Description

HOST = Description(
    name="codex",
    title="Codex",
    program="codex",
    minimum="0.177.3",
    tested="0.177.3",
    scratch_variables=("CODEX_HOME",),
    adapter="mcp",
    many_sessions=True,
    listed_from_start=False,
    shell_variable="CODEX_THREAD_ID",
    asks_in_bypass=False,
    wake="request",
    budget=10_000,  # it cuts a result near 12 KB
    driver="Codex",
    usage="step",
    sees_retry=False,  # for a request that fails at once
    # The conversation names the worker's permissions, which only its driver can define.
    resume=("resume", "--sandbox", "workspace-write", "{}"),
    notes=(
        "Trust its hooks when it next starts, or in `/hooks`. Until then the tools work, but mail"
        " wakes nothing.",
        "Set-up has it end a thread as soon as no window shows it, so that no wake runs out of"
        " sight. If you have set `thread_unload_delay_secs` above zero, comms wakes no thread.",
        "In its sandbox, the agent's shell commands cannot reach the broker.",
        "Its shared daemon does not say which window shows a thread, so comms takes the one that"
        " was just typed in, with its `COMMS_SCOPE`. If that could be either of two scopes, the"
        " thread joins at a later prompt.",
    ),
)
