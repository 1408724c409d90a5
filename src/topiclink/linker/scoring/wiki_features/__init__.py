"""The context features of the ranker's second stage."""
