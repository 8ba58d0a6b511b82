"""Sessions.

May import: comms.
"""
