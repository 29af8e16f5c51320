"""Puts a node on a board, and tests and times it there."""
