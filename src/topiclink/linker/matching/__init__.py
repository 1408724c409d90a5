"""Matches a standalone name, such as a spreadsheet cell, to an entity. It uses only the public `Linker` and the KB.

`matcher` has the entry point, `match_name`, and the rule for an automatic match. `aliases` reads the names that the
rule compares, and `headings` parses and normalizes them.
"""
