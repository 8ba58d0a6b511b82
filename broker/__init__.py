"""The broker: it owns every rule and every record.

Each package below holds one subject: its parts, and a `handlers` module with a method for each of
its operations. `assembly` hands every part what it needs, and `life` runs the whole.

May import: comms, broker.
"""
