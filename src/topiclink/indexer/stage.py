"""The declaration of a stage: what it reads, and how its artifact is built, updated and packed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from topiclink.indexer.job import Job, UpdateJob
from topiclink.indexer.packs.compaction import CompactFunction
from topiclink.indexer.settings import Settings
from topiclink.kb.artifact_types import GOLD, PAIRS, PROFILES, SOURCE, TRAINING_PAIRS
from topiclink.storage.generations import Artifact, ArtifactType, Generation

# The artifact types that hold the sources' text. A pack omits them, or in the case of `PROFILES` its sentences.
_SOURCE_TEXT_TYPES = frozenset({SOURCE, GOLD, PAIRS, TRAINING_PAIRS, PROFILES})


@dataclass(frozen=True, kw_only=True)
class Stage:
    """One step of the pipeline, which writes the artifacts of one type.

    An artifact's cache key consists of `version`, the values of `setting_names` and the digests of `inputs`. The stage
    runs only if the KB has no artifact with that key.

    Attributes:
        artifact_type: The type of the artifact that the stage writes.
        version: Increment it whenever the code changes the stage's output.
        inputs: The artifact types that the stage reads. It cannot see undeclared ones.
        untracked_inputs: Further artifact types that it may read, but whose changes do not rebuild it.
        setting_names: The attributes of `Settings` that `build` receives as keyword arguments.
        for_each: A series type. The stage then builds one artifact for each of that series, and sees only that one.
        is_enabled: Whether a KB with this pending generation and these settings has the artifact.
        is_usable: Whether an existing artifact can be reused, if that depends on something outside the KB's directory.
        message: Logged when the stage starts to build.
        build: Fills `job.output_directory` and returns the artifact's metadata.
        update: Writes the stage's tables for one batch of edits into the overlay. It is called even if the stage is
            disabled. None if the artifact has no data about single entities, or is rebuilt after each edit.
        compact: Prepares the artifact for a pack, with all overlays merged in. None if packs omit the artifact.
        restore: Recomputes, in the extracted artifact, what `compact` has omitted.
    """

    artifact_type: ArtifactType
    version: int
    inputs: tuple[ArtifactType, ...]
    untracked_inputs: tuple[ArtifactType, ...] = ()
    setting_names: tuple[str, ...] = ()
    for_each: ArtifactType | None = None
    is_enabled: Callable[[Generation, Settings], bool] = lambda generation, settings: True
    is_usable: Callable[[Artifact], bool] | None = None
    message: str = ""
    build: Callable[..., Any]
    update: Callable[[UpdateJob], None] | None = None
    compact: CompactFunction | None = None
    restore: Callable[[Job], None] | None = None

    @property
    def needs_sources(self) -> bool:
        """Whether `build` reads text that a pack lacks, so that it cannot run in an unpacked KB."""
        return not self.for_each and not _SOURCE_TEXT_TYPES.isdisjoint(self.inputs)

    def select_settings(self, settings: Settings) -> dict[str, Any]:
        """Return the keyword arguments of `build`."""
        return {name: getattr(settings, name) for name in self.setting_names}
