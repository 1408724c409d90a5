"""The candidate source for custom entities, of which a KB has only names and a description."""
