"""Pretrained word statistics, with one data directory for each language."""
