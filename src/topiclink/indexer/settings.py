"""The settings of a build. The KB stores them under the names of these fields."""

import re
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

from topiclink.errors import InputError, check_known_names


@dataclass(frozen=True)
class VectorSettings:
    """The hyperparameters of the paragraph vectors.

    Attributes:
        dimensions: The length of a vector.
        window: If above 0, word vectors are also trained by skip-gram with this window. Plain PV-DBOW needs none.
        epochs: The number of passes over all training pairs.
        iterations: The number of passes over each batch of pairs within an epoch.
        preprocessor: The name of the function that normalizes a word.
        neighbours: The number of sentences on either side of a link's sentence that a pair includes.
        trigrams: Whether words are split into character trigrams.
    """

    dimensions: int = 100
    window: int = 0
    epochs: int = 4
    iterations: int = 1
    preprocessor: str = "common"
    neighbours: int = 0
    trigrams: bool = False

    @classmethod
    def get_field_names(cls) -> list[str]:
        return [setting.name for setting in fields(cls)]


@dataclass(frozen=True)
class Settings:
    """The options of a KB, which persist across rebuilds.

    Attributes:
        language: The language code. None means that it is detected from the sources.
        complete: Whether the dump has all pages of its wiki. If not, every link target becomes an entity. None means
            that it is detected from the fraction of links that lead to a page.
        excluded: The titles of the pages that the build ignores.
        held_out: The number of pages that are not counted, and train the models instead. None means a default that
            depends on the number of pages.
        max_entities: If set, only this many of a wiki's entities are kept, the most linked first.
        guess_topics: Whether entities without a known Dewey number get an inferred one.
        vectors: The settings of the paragraph vectors, or None for a KB without vectors.
        engine: The settings of the engine that holds the text index.
        public_columns: The case-folded names of the extra columns that HTTP responses and packs may contain.
    """

    language: str | None = None
    complete: bool | None = None
    excluded: tuple[str, ...] = ()
    held_out: int | None = None
    max_entities: int | None = None
    guess_topics: bool = False
    vectors: VectorSettings | None = field(default_factory=VectorSettings)
    engine: dict[str, Any] = field(default_factory=lambda: {"url": "embedded"})
    public_columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.language and not re.fullmatch("[a-z]{2,3}", self.language):
            raise InputError(f"{self.language!r} is no language code. Give one such as en or de.")

    @property
    def neighbours(self) -> int:
        """`vectors.neighbours`, as a setting that a stage can depend on without the other vector settings."""
        return self.vectors.neighbours if self.vectors else 0

    def with_changes(self, *, vectors: bool | None = None, **changes: Any) -> Self:
        """Return a copy with `changes` applied.

        Args:
            vectors: Whether the KB has vectors. By default it has them if it had, or if a vector setting is changed.
            changes: New values for the fields of this class and of `VectorSettings`. None leaves a field unchanged.

        Raises:
            InputError: A name in `changes` is unknown.
        """
        vector_names = VectorSettings.get_field_names()
        check_known_names(changes, [*(setting.name for setting in fields(self)), *vector_names])
        changes = {name: value for name, value in changes.items() if value is not None}
        vector_changes = {name: changes.pop(name) for name in vector_names if name in changes}
        if vectors is None:
            vectors = bool(self.vectors or vector_changes)
        vector_settings = replace(self.vectors or VectorSettings(), **vector_changes) if vectors else None
        return replace(self, vectors=vector_settings, **changes)

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Self:
        """Return the settings that `to_dict` has produced, after a round trip through JSON. Empty means defaults."""
        if not stored:
            return cls()
        values = dict(stored)
        values.update((name, tuple(value)) for name, value in stored.items() if isinstance(value, list))
        values["vectors"] = stored["vectors"] and VectorSettings(**stored["vectors"])
        return cls(**values)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
