"""The state, in SQLite. All SQL is in this package.

`store` is what the engine reads and writes, and `history` is what people are shown.
"""
