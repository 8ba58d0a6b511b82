"""Tasks.

May import: comms.
"""
