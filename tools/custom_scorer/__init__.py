"""Simulated custom KBs and texts, on which the scorer of custom entities is pretrained."""
