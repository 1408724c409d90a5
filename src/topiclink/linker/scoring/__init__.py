"""Candidate scoring: context features, the networks that turn them into probabilities, and their combination."""
