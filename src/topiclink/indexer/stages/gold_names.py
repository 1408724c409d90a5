"""The `gold-names` stage: the names that the user's gold links, by entity id. A pack has these, but not the gold."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from topiclink.indexer.ingest.gold import GOLD_FILE
from topiclink.indexer.job import Job
from topiclink.indexer.packs.compaction import CompactionJob
from topiclink.indexer.stage import Stage
from topiclink.indexer.stages.variant_generation import MAX_NAME_LENGTH
from topiclink.kb.artifact_types import GOLD, GOLD_NAMES, CountMetadata
from topiclink.kb.pages import read_pages
from topiclink.linker.passage import split_text
from topiclink.records import Span
from topiclink.storage.generations import Generation
from topiclink.storage.pack_file import PackedArtifact
from topiclink.text.acronyms import find_acronym_definitions
from topiclink.text.words import clean_name, split_words
from topiclink.training.custom_scorer import NIL, LabelledText

_NAMES_FILE = "names.json"


class GoldName(NamedTuple):
    """A name, the id that the gold links it to, as written there, and the number of passages that do so."""

    name: str
    id: str
    passage_count: int


def build_gold_names(job: Job) -> CountMetadata:
    return _write_names(count_gold_names(read_gold_passages(job.generation)), job.output_directory)


def compact_gold_names(job: CompactionJob) -> PackedArtifact:
    """Omit the names of removed entities."""
    if not job.has_edits:
        return job.to_packed_artifact()
    names = load_gold_names(job.kb.generation)
    removed_ids = job.removed_entities.find_references(name.id for name in names)
    remaining = [name for name in names if name.id not in removed_ids]
    return job.to_packed_artifact(asdict(_write_names(remaining, job.output_directory)))


STAGE = Stage(
    artifact_type=GOLD_NAMES,
    version=1,
    inputs=(GOLD,),
    is_enabled=lambda generation, settings: GOLD in generation,
    build=build_gold_names,
    compact=compact_gold_names,
)


def load_gold_names(generation: Generation) -> list[GoldName]:
    return [GoldName(*fields) for fields in json.loads((generation[GOLD_NAMES].path / _NAMES_FILE).read_bytes())]


def read_gold_passages(generation: Generation) -> list[LabelledText]:
    """Return the stored gold documents, split into passages as the linker splits a text."""
    passages = []
    for page in read_pages(generation[GOLD].path / GOLD_FILE):
        links = page.links.items()
        for start, end in split_text(page.text):
            labels = {
                Span(span.start - start, span.end - start): target
                for span, target in links
                if start <= span.start < span.end <= end
            }
            passages.append(LabelledText(page.text[start:end], labels, has_fixed_spans=True))
    return passages


def count_gold_names(passages: Iterable[LabelledText]) -> list[GoldName]:
    """Return the distinct linked names of `passages`, sorted."""
    counts = Counter(link for passage in passages for link in set(_extract_linked_names(passage)))
    return sorted(GoldName(name, entity_id, count) for (name, entity_id), count in counts.items())


def _extract_linked_names(passage: LabelledText) -> Iterator[tuple[str, str]]:
    """Yield the text and the id of each linked mention, and the long form of each acronym that the passage defines."""
    long_forms = {definition.short: definition.long for definition in find_acronym_definitions(passage.text)}
    for span, entity_id in passage.labels.items():
        if entity_id == NIL:
            continue
        for start, end in filter(None, (span, long_forms.get(span))):
            if end - start <= MAX_NAME_LENGTH:
                name = " ".join(clean_name(passage.text[start:end]).split())
                if split_words(name):
                    yield name, entity_id


def _write_names(names: Sequence[GoldName], output_directory: Path) -> CountMetadata:
    (output_directory / _NAMES_FILE).write_text(json.dumps(names))
    return CountMetadata(len(names))
