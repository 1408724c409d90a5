"""Dewey Decimal Classification (DDC) of records. This package uses no KB."""
