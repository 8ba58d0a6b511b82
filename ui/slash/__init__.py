"""The `/comms` commands, for the console and for agent hosts.

May import: comms, ui.render, ui.screens.
"""
