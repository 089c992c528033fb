"""Builds the model of a flow from its document."""
