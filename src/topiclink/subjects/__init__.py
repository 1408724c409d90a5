"""Suggestion of subject headings for whole records.

`headings` turns a KB into a vocabulary. Candidates come from `matching`, which finds the headings' names in a record,
and from `catalogue`, which finds similar training records. `features` describes each candidate, and `suggester` scores
it with an MLP.
"""

DEFAULT_HEADING_COUNT = 10
