"""The agent hosts: a folder that describes each, and the adapters that they share.

A host's folder holds all that is particular to it, and one line in registry.py names the folder:

    __init__.py   HOST, its `Description`: plain facts, and what it guarantees
    setup.py      `plan` and `check`, for `comms setup` and `comms doctor` (see steps.py)
    dialect.py    DIALECT, if it speaks MCP: how it words its calls and hooks (see dialect.py)
    worker.py     its `Driver`, if it can be a worker: how it is run headless (see headless.py)

The shared adapters (mcp/ with hooks/, and extension/) name no host. They read the description.

May import: comms.protocol, comms.system.
"""
