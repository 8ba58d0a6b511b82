"""With this folder on PYTHONPATH, comms acts as its own next version.

It has a higher revision, one more store format, and a field in every record that today's lacks.
"""

from comms import records, wire
from comms.broker import schema

wire.REVISION += 1
schema.MIGRATIONS.append("CREATE TABLE from_the_future (id TEXT);")
records.Record.dump = lambda record: {**vars(record), "from_the_future": {"any": ["thing"]}}
