"""Faults between machines, with real servers on loopback: `make test-net`."""
