"""Workers.

May import: comms.
"""
