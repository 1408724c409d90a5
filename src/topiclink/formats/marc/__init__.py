"""MARC 21: reading and writing files of records, and the meaning of their fields.

`files` reads and writes `records.MarcRecord`s through one of the `syntaxes`. `content_fields` extracts a record's
title and text. `dewey_fields` and `heading_fields` read and write its Dewey numbers and subject headings, and
`provenance` marks the fields that topiclink adds.
"""
