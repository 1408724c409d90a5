"""The `types` stage: the type of each entity, from rules and from a trained model. See `stage.py`."""
