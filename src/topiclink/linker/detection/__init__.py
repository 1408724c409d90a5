"""Mention detection: which spans of a text are to be linked."""
