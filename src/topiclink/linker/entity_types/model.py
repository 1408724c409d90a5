"""A linear model of the six types. A KB has its own, or uses the pretrained one of its language."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from topiclink.kb.artifact_types import TYPES
from topiclink.kb.kb import KB
from topiclink.kb.schema import WIKI_TYPES
from topiclink.storage.tables import Table, write_table

PRETRAINED_DIRECTORY = Path(__file__).with_name("pretrained")
MODEL_DIRECTORY = "model"
_QUANTIZATION_SCALE = 32  # Weights are multiplied by this and stored as int8.


@cache
def list_pretrained_languages() -> frozenset[str]:
    return frozenset(directory.name for directory in PRETRAINED_DIRECTORY.iterdir())


@dataclass(frozen=True)
class TypeModel:
    """`weights` has the shape (FEATURE_COUNT, 6). `pooling` combines the logits of an entity's title and links."""

    weights: np.ndarray
    pooling: np.ndarray

    @classmethod
    def from_kb(cls, kb: KB) -> "TypeModel":
        if TYPES in kb.generation and kb.generation.get_metadata(TYPES).right is not None:
            return cls(
                kb.get_table(TYPES, f"{MODEL_DIRECTORY}/weights")["line"],
                kb.get_table(TYPES, f"{MODEL_DIRECTORY}/pooling")["line"],
            )
        return cls.load_pretrained(kb.language)

    @classmethod
    @cache
    def load_pretrained(cls, language: str) -> "TypeModel":
        """Names are similar across languages, so English is the fallback for a language without weights."""
        directory = PRETRAINED_DIRECTORY / (language if language in list_pretrained_languages() else "en")
        return cls(Table(directory / "weights")["line"], Table(directory / "pooling")["line"])

    @classmethod
    def quantize(cls, weights: np.ndarray, pooling: np.ndarray) -> "TypeModel":
        return cls(np.rint(weights * _QUANTIZATION_SCALE).clip(-127, 127).astype(np.int8), pooling)

    @property
    def dequantized_weights(self) -> np.ndarray:
        return self.weights / np.float32(_QUANTIZATION_SCALE)

    def compute_logits(self, feature_indices: np.ndarray) -> np.ndarray:
        """Map feature indices of shape (span_count, template_count) to logits of shape (span_count, 6)."""
        return self.weights.take(feature_indices.T, axis=0).sum(0, np.int16) / np.float32(_QUANTIZATION_SCALE)

    def save(self, directory: Path) -> None:
        write_table(directory / "weights", {"line": f"({len(WIKI_TYPES)},)i1"}, [{"line": self.weights}])
        write_table(directory / "pooling", {"line": f"({len(WIKI_TYPES)},)<f4"}, [{"line": self.pooling}])
