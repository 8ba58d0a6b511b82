"""What crosses the wire, and the rules that both ends apply: records, errors and limits.

May import: nothing else of comms.
"""
