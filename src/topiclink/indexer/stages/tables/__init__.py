"""The `tables` stage: entities, aliases, ids and inlinks, counted by DuckDB. See `stage.py` and `sql/`."""
