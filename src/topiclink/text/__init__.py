"""Tokenisation, normalisation and hashing of text, defined once for indexing and for look-up."""
