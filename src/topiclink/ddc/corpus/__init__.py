"""Building a labelled corpus from a wiki, and expanding it with labels inferred from categories."""
