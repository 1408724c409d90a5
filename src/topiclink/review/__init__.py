"""Batch annotation of catalogue records, and its review by a person. This package knows no particular model.

`driver` runs a model over the `items` of a file, and writes its `outputs`: MARC records and a review `sheet` of the
uncertain ones. The reviewer fills in the sheet, `decisions` parses it, and `merging` applies it to the records.
"""
