"""Server.

May import: comms.
"""
