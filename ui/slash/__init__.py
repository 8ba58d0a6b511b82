"""The `/comms` commands, for the console and for agent hosts.

Each subject's file has a `COMMANDS` table of its own, and `commands.py` joins and runs them.

May import: comms, ui.render, ui.screens.
"""
