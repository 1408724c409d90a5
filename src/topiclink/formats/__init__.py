"""Readers and writers of every file format that topiclink accepts or produces.

`inputs.open_input` opens a user's file: `streams` decompresses it, `detection` identifies its format and `decoding`
converts its bytes to text. `writing` creates output files. The other modules and the subpackages each parse or
serialise one kind of content.
"""
