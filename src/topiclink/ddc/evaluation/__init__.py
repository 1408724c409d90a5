"""Evaluation of a classifier on labelled records."""
