"""Typed access to a document and its expressions, which reports each mistake on its line."""
