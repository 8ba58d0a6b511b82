"""Faults done to real processes. docs/durability.md says what each one proves."""
