"""Candidate generation: which entities a mention may refer to, with the features that depend only on its name."""
