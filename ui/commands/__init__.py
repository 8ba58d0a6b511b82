"""What a shell and `/comms` share: the table of commands, help, completion, and drawn results.

The commands here are for people. Those that an agent's tools call too are in `comms.commands`.

May import: comms, ui.render, ui.screens.
"""
