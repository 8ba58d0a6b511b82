"""OpenCode: a plugin for its server, which uses the bridge, and one for its screen.

Its two major versions have the same command. A file whose name ends in 2 is for version 2 alone.

May import: comms.protocol, comms.system, comms.hosts, comms.hosts.bridge.
"""

from comms.hosts.description import Description

HOST = Description(
    name="opencode",
    title="OpenCode",
    program="opencode",
    minimum="2.2.5",
    tested="2.2.5",
    earlier="1.19.5",
    scratch_variables=("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"),
    adapter="mcp",
    many_sessions=True,
    listed_from_start=False,
    own_variables=("OPENCODE", "OPENCODE_PID", "OPENCODE_SESSION_ID", "OPENCODE_TERMINAL"),
    wake="hook",
    waits_for_draft=True,
    budget=24_000,  # it moves a result of 50 KB to a file
    driver="OpenCode",
    usage="step",
    reports_cost=True,
    resume=("--session", "{}"),
    notes=(
        "Messages show as toasts, which fade. A session is online while it is on the screen or"
        " working.",
        "Cards and wakes need its terminal screen, on the machine of its server and without"
        " version 1's `attach`.",
        "In version 2, a run with no screen has the `COMMS_HOME` and `COMMS_SCOPE` of the shared"
        " server, unless you give it `--standalone`.",
        "Repeat set-up after you move from version 1 to 2.",
    ),
)
