"""Read access to a stored KB: entities, aliases, name variants, vectors, types and topics."""
