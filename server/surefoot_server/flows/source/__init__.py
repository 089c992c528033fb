"""Reads YAML and JSON text as plain data, and remembers the line of each value."""
