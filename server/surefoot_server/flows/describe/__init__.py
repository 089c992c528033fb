"""Puts a flow into words, for `surefoot validate` and the console."""
