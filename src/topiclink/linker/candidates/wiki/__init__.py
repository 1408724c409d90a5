"""The candidate source for entities with link statistics, from a wiki or from linked documents."""
