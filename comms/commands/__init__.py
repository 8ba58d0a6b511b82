"""How a command is declared and parsed, and the commands that people and agents both use.

A command's words, options and body stand in one place. Its body speaks only to a `Front`, so the
same body serves a shell, a console, the hub and an agent's tool. `ui/commands/table.py` lists every
command. A one-shot command loads these modules, so they import the asyncio client only where it is
used.

May import: comms.protocol, comms.system, comms.plans, comms.client, comms.work, comms.workers.
"""
