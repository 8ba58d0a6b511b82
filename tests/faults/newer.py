"""In a Python that starts with this, comms acts as its own next version.

It has a higher revision, one more store format, and a field in every record that today's lacks.
"""

from comms.broker.store import schema
from comms.protocol import wire

wire.REVISION += 1
schema.MIGRATIONS.append("CREATE TABLE from_the_future (id TEXT);")
wire.dump = lambda record: {**record.dump(), "from_the_future": {"any": ["thing"]}}
