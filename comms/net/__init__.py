"""Between machines: keys, sealed envelopes, pairing, and the link process with its carriers.

The broker uses only the modules that need neither `cryptography` nor `nats`: files, sequence,
beats, contents and twins.

May import: comms.protocol, comms.system, comms.client.
"""
