"""Readers for entity files and for the rules that correct their links.

`reading.read_entities` detects a file's format and dispatches to `table`, `annif`, `rdf_authority`, `marc_authority`
or `mesh`. All of them yield `EntityRecord`s. `wikidata` reads Wikidata's JSON dumps, and `corrections` a user's rules.
"""
