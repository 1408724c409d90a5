"""The store for Dewey models."""

from topiclink.ml.model_store import ModelStore

DEWEY_STORE = ModelStore(command="ddc", noun="topic model")
