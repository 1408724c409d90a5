"""Packs: a KB as one file, with the artifacts that linking, editing and serving need."""
