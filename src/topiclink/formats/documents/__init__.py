"""The documents to link or classify: `reading` streams them from files, and `validation` checks each record."""
