"""Writes linked documents to an index, incrementally and without losing data. The entry point is `LinkedIndex`."""
