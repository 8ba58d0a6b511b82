"""Copilot CLI: an extension that uses the bridge. Copilot starts one for each session.

May import: comms.protocol, comms.system, comms.hosts, comms.hosts.bridge.
"""

from comms.hosts.description import Description

HOST = Description(
    name="copilot",
    title="Copilot CLI",
    program="copilot",
    minimum="1.0.102",
    tested="1.0.102",
    scratch_variables=("COPILOT_HOME", "COPILOT_CACHE_HOME", "XDG_CACHE_HOME"),
    adapter="mcp",
    many_sessions=True,
    shell_variable="COPILOT_AGENT_SESSION_ID",
    own_variables=("COPILOT_CLI", "COPILOT_LOADER_PID"),
    wake="hook",
    budget=16_000,  # it moves a result of 20 KB to a file
    driver="Copilot",
    usage="step",
    cut="goes on",
    gives_reset=False,
    deny_rules=False,
    resume=("--resume={}",),
    notes=(
        "It asks once in each project whether the extension may load. Choose to always allow it,"
        " or `copilot -p` runs without comms.",
        "After `/clear` it restarts its extensions without waiting, so a prompt that you send at"
        " once has the tools only from its second step.",
        "With several sessions open, a subagent's shell commands have no contacts.",
    ),
)
