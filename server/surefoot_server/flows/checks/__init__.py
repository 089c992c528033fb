"""Checks of compiled flows that span several steps, several flows or executors."""
