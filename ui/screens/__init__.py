"""What takes the keyboard: the approval prompt, the inspector and the hub.

May import: comms, ui.render.
"""
