"""`/comms`: the commands behind a slash, for the console and for agent hosts.

May import: comms, ui.render, ui.screens, ui.commands.
"""
