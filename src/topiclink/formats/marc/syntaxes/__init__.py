"""The four serializations of MARC 21. Each module defines a `MarcSyntax` named `SYNTAX`.

A record is written in the syntax in which it was read, unchanged except for added and removed fields.
"""
