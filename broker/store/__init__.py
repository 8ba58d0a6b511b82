"""SQLite, its formats, and memory that rolls back with it.

May import: comms.protocol, comms.system.
"""
