"""Evaluates linkers against gold annotations.

`runs.evaluate` is the entry point, and `metrics` computes its scores. `tables`, `charts` and `report` present them.
"""
