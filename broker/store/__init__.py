"""Store.

May import: comms.
"""
