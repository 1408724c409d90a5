"""The on-disk layout of a KB: immutable artifacts, the generations that name them, tables and pack files."""
