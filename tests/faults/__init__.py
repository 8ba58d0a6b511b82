"""Faults done to real processes. docs/background/durability.md says what each one proves."""
