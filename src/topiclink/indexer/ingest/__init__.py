"""Stores what the user provides as artifacts: sources, Dewey labels, gold, training pairs and a Dewey model."""
