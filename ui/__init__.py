"""Everything that a person sees, in layers. Each imports only those above it in this list:

    render    records as styled lines
    screens   what takes the keyboard: cards, the inspector, the hub
    commands  the table of commands, and those that a shell and `/comms` share
    slash     `/comms`
    console   `comms join`;   pi   the same commands and cards on Pi's screen
    cli       the `comms` command

May import: comms, ui.cli.
"""
