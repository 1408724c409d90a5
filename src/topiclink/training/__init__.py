"""Training data and fitting for the models that the indexer stores in a KB and the linker uses."""
