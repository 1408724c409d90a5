"""Searches linked documents by entities and words together. The entry point is `Finder`."""
