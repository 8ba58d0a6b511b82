"""Qwen Code: an extension with the MCP server, and command hooks that report to it.

May import: comms.protocol, comms.system, comms.hosts.
"""

from comms.hosts.description import Description

HOST = Description(
    name="qwen",
    title="Qwen Code",
    program="qwen",
    minimum="0.24.4",
    tested="0.24.4",
    scratch_variables=("QWEN_HOME",),
    adapter="mcp",
    shell_variable="QWEN_CODE_SESSION_ID",
    own_variables=("QWEN_CODE", "QWEN_CODE_MESSAGING_SOCKET", "QWEN_CODE_MESSAGING_TOKEN"),
    card="none",  # it has no elicitation, and its tool prompt does not tell the server the answer
    asks_in_bypass=False,
    wake="request",
    budget=16_000,  # it moves a result of 25,000 characters to a file
    driver="Qwen",
    usage="step",
    cut="goes on",
    sees_filter=False,
    sees_retry=False,
    resume=("--resume", "{}"),
    notes=(
        "A wake goes through its session inbox, so `agents.crossSessionMessaging` must stay on, and"
        " `agents.crossSessionInbound` unset or `accept`.",
    ),
)
