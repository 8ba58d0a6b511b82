"""The Pi extension's child: cards, approvals and `/comms` on Pi's screen.

May import: comms, ui.render, ui.screens, ui.slash.
"""
