"""Machine-learning building blocks. This package knows nothing of entities."""
