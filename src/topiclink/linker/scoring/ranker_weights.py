"""The ranker's networks as they are stored."""

import json
from dataclasses import dataclass
from pathlib import Path

from topiclink.kb.artifact_types import RANKER
from topiclink.kb.kb import KB
from topiclink.linker.candidates.wiki.name_features import NAME_FEATURES
from topiclink.linker.scoring.wiki_features.extraction import CONTEXT_FEATURES
from topiclink.ml.mlp import FORMAT, MLP, parse_weights_file

RANKER_FILE = "ranker.json"
PRETRAINED_RANKER_PATH = Path(__file__).parents[1] / "pretrained" / "default_ranker.json"


@dataclass(frozen=True)
class RankerWeights:
    """`names` scores candidates by the name alone. `context` corrects the logits of the best of them."""

    names: MLP
    context: MLP

    @classmethod
    def from_kb(cls, kb: KB) -> "RankerWeights":
        return cls.load(kb.generation[RANKER].path / RANKER_FILE if RANKER in kb.generation else PRETRAINED_RANKER_PATH)

    @classmethod
    def load(cls, path: Path) -> "RankerWeights":
        return cls.parse(path.read_text(), path)

    @classmethod
    def parse(cls, text: str, path: Path) -> "RankerWeights":
        stored = parse_weights_file(text, path)
        return cls(
            MLP.from_dict(stored["names"], NAME_FEATURES, path),
            MLP.from_dict(stored["context"], CONTEXT_FEATURES, path),
        )

    def to_json(self) -> str:
        stored = {"format": FORMAT, "names": self.names.to_dict(), "context": self.context.to_dict()}
        return json.dumps(stored, separators=(",", ":"))

    def save(self, path: Path) -> None:
        path.write_text(self.to_json() + "\n")
