"""Tabular files (CSV, TSV, xlsx and JSON) as streams of `Row`. The entry point is `reading.read_rows`."""
