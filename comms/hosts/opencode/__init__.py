"""OpenCode: a plugin for its server, which uses the bridge, and one for its screen.

May import: comms.protocol, comms.system, comms.hosts, comms.hosts.bridge.
"""

from comms.hosts.description import Description

HOST = Description(
    name="opencode",
    title="OpenCode",
    program="opencode",
    minimum="1.19.5",
    tested="1.19.5",
    scratch_variables=("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"),
    adapter="mcp",
    many_sessions=True,
    listed_from_start=False,
    own_variables=("OPENCODE", "OPENCODE_PID"),
    wake="hook",
    waits_for_draft=True,
    budget=24_000,  # it moves a result of 50 KB to a file
    driver="OpenCode",
    usage="turn",
    reports_cost=True,
    resume=("--session", "{}"),
    notes=(
        "Messages show as toasts, which fade. `comms log` keeps them.",
        "Cards and wakes need its own terminal screen. Under `opencode serve`, `web` or `attach`, a"
        " first contact waits for `comms approve`, and mail for the next turn.",
    ),
)
