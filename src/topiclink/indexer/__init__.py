"""Creates and changes KBs.

`operations` and `wiki` are the public API. An operation stores the user's input through `ingest/` or `edits`, and then
calls `pipeline.build_and_commit`, which runs the stages in `stages/` whose inputs have changed. `packs/` writes a KB
as one file and reads it back.
"""
