"""The classifier: its features, scoring methods, calibration and training.

A topic is a prefix of a Dewey number, and its level is its length: 1 for a class, 2 for a division and 3 for a section.
"""
