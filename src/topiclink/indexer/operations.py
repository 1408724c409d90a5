"""The operations that create or change a KB.

Each one opens a writer, changes the settings or a user-provided artifact of the pending generation, and calls
`build_and_commit`. Readers see the previous generation until that has finished, so a failed operation changes nothing.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from topiclink.data_loss import format_count
from topiclink.errors import check_known_names
from topiclink.formats.entities.corrections import Correction, parse_correction, read_corrections
from topiclink.formats.entities.reading import parse_entity, read_entities
from topiclink.formats.gold import read_gold
from topiclink.formats.tables.row import Row
from topiclink.indexer import change_validation
from topiclink.indexer.changes import merge_corrections, plan_additions, plan_removals, restores_removed_entity
from topiclink.indexer.edits import append_edits, load_edits
from topiclink.indexer.ingest.gold import update_gold
from topiclink.indexer.ingest.labels import add_labels
from topiclink.indexer.ingest.reading import document_to_page_row, ingest_sources
from topiclink.indexer.ingest.records import infer_record_flags
from topiclink.indexer.ingest.sources import SourceFile, identify_sources, read_source_encodings
from topiclink.indexer.ingest.user_model import store_user_model
from topiclink.indexer.ingest.user_pairs import store_user_pairs
from topiclink.indexer.migration import migrate_generation
from topiclink.indexer.packs.packing import pack as pack
from topiclink.indexer.packs.unpacking import unpack as unpack
from topiclink.indexer.pipeline import build_and_commit, run_stages
from topiclink.indexer.public_columns import validate_column_names
from topiclink.indexer.settings import Settings, VectorSettings
from topiclink.kb.artifact_types import CORRECTIONS, EDITS, TABLES, USER_PAIRS, USER_PROVIDED
from topiclink.kb.corrections import load_corrections, write_corrections
from topiclink.kb.kb import KB
from topiclink.progress import log
from topiclink.records import EntityRecord
from topiclink.resources import Resources
from topiclink.storage.generations import FORMAT, Generation, open_generation
from topiclink.storage.writer import GenerationWriter, open_writer
from topiclink.workers import reuse_workers

_DEFAULT_RESOURCES = Resources()

FileOrRow = Path | str | Mapping[str, Any]
"""The path of a file, or one row of such a file as a dict by column name."""


def index(sources: Sequence[Path | str], kb: Path | str, **options: Any) -> None:
    """Build a KB, or rebuild it. A rebuild keeps the options, edits, corrections, labels and gold of the KB.

    Args:
        sources: Wiki dumps and tables, entity files or linked documents. A directory stands for the files in it.
        kb: The KB's directory.
        options: `language`, `complete`, `excluded` (page titles), `held_out`, `max_entities`, `labels`, `vectors`,
            `public_columns`, `engine`, `reset_options`, `resources`, and the settings of `train_vectors`. `replace`,
            `drop_sources` and `keep_edits` confirm a loss. Most mean what the options of `topiclink index` do.

    Raises:
        InputError: A source or an option is invalid.
        DataLossError: The rebuild would lose data, and the option that confirms this is not set.
        StoreError: `kb` holds other files, is being written to, or is on a full disk.
    """
    encodings = {} if options.get("reset_options") else read_source_encodings(Path(kb))
    source_files = identify_sources([Path(source) for source in _to_list(sources)], encodings)
    with open_writer(Path(kb), create=True) as writer:
        index_into(writer, source_files, **options)


@reuse_workers()
def index_into(
    writer: GenerationWriter,
    files: Sequence[SourceFile],
    *,
    labels: Sequence[str] = (),
    resources: Resources = _DEFAULT_RESOURCES,
    replace: bool = False,
    drop_sources: bool = False,
    keep_edits: bool | None = None,
    reset_options: bool = False,
    public_columns: Sequence[str] | str | None = None,
    **setting_changes: Any,
) -> None:
    """Build and commit a KB from `files`, for a caller that holds the write lock.

    Args:
        writer: The writer of the KB.
        files: All sources of the KB.
        labels: Files or SPARQL endpoints with the Dewey numbers of entities.
        resources: The workers and the memory limit.
        replace: Whether records may replace entities of unrelated names.
        drop_sources: Whether earlier sources, or some of their rows, may be lost.
        keep_edits: Whether to keep or to drop the edits of entities that the sources have changed. None refuses both.
        reset_options: Whether to start from the default settings instead of the stored ones.
        public_columns: If set, replaces the list of extra columns that HTTP responses and packs may contain.
        setting_changes: The arguments of `Settings.with_changes`.

    Raises:
        InputError: A source or an option is invalid.
        DataLossError: The rebuild would lose data, and the option that confirms this is not set.
    """
    generation = writer.pending_generation
    _verify_user_artifacts(generation)
    change_validation.check_unpacked_rebuild(generation, confirmed=drop_sources)
    stages = migrate_generation(writer)
    previous = generation.copy()

    label_sources = [*labels, *(str(file.path) for file in files if file.kind == "labels")]
    settings = Settings.parse(generation.settings)
    if reset_options:
        settings = Settings(engine=settings.engine, guess_topics=settings.guess_topics)
    if label_sources:
        setting_changes.setdefault("guess_topics", True)
    settings = settings.with_changes(**setting_changes)
    generation.settings = settings.to_dict()

    add_labels(writer, label_sources)
    resources = resources.with_default_memory(sum(file.path.stat().st_size for file in files))
    ingest_sources(writer, [file for file in files if file.kind != "labels"], settings.language, resources)
    if previous.sources:
        change_validation.check_sources(
            previous, generation, writer.scratch_directory, resources, drop_sources=drop_sources, replace=replace
        )

    # The remaining checks need the entities, and should fail before the slow stages run.
    run_stages(writer, [stage for stage in stages if stage.artifact_type == TABLES], resources)
    change_validation.check_replaced_wiki_entities(previous, generation, confirmed=replace)
    _resolve_edit_conflicts(writer, previous, keep_edits)
    if public_columns is not None:
        edited_records = [edit.record for edit in load_edits(generation) if edit.record]
        column_names = validate_column_names(_to_list(public_columns), KB(generation.select(TABLES)), edited_records)
        _change_settings(writer, public_columns=column_names)
    build_and_commit(writer, resources, stages)


def _resolve_edit_conflicts(writer: GenerationWriter, previous: Generation, keep_edits: bool | None) -> None:
    """Drop the edits that would hide new data of the sources, unless `keep_edits` is true."""
    generation = writer.pending_generation
    conflicting_ids = {edit.id for edit in change_validation.find_conflicting_edits(previous, generation)}
    if keep_edits or not conflicting_ids:
        return
    change_validation.check_dropped_edits(conflicting_ids, confirmed=keep_edits is not None)
    remaining_edits = [edit for edit in load_edits(generation) if edit.id not in conflicting_ids]
    generation.drop(EDITS)
    append_edits(writer, remaining_edits)


def upgrade(kb: Path | str, *, resources: Resources = _DEFAULT_RESOURCES) -> None:
    """Convert a KB of an earlier format to the current one. This needs none of its source files.

    Args:
        kb: The KB's directory.
        resources: The workers and the memory limit.

    Raises:
        StoreError: `kb` is not a KB, is damaged or has a newer format.
    """
    previous_format = open_generation(Path(kb)).format
    with open_writer(Path(kb), create=True) as writer, reuse_workers():
        _verify_user_artifacts(writer.pending_generation)
        stages = migrate_generation(writer)
        build_and_commit(writer, resources, stages)
    log.info("%s %s format %d.", kb, "now has" if previous_format < FORMAT else "already had", FORMAT)


def add(
    files: Iterable[FileOrRow] | FileOrRow,
    kb: Path | str,
    *,
    replace: bool = False,
    public_columns: Sequence[str] | str = (),
    private_columns: Sequence[str] | str = (),
) -> None:
    """Insert entities, or update those that their ids already name.

    The records are appended to the edit log. `build_and_commit` then reuses the artifacts of the build, and writes the
    new batch as an overlay (see `stages.overlay`), so the time depends on the size of the batch and not of the KB.

    Args:
        files: Entity files, or single entities as dicts.
        kb: The KB's directory.
        replace: Whether a record may replace an entity of an unrelated name.
        public_columns: Extra columns that HTTP responses and packs may contain from now on.
        private_columns: Extra columns that they may no longer contain.

    Raises:
        InputError: A record or a column name is invalid, or two records name the same entity.
        DataLossError: A record would replace an entity of an unrelated name, and `replace` is false.
        StoreError: `kb` is not a KB, is damaged or is being written to.
    """
    with open_writer(Path(kb)) as writer, reuse_workers():
        current_kb = KB(writer.pending_generation)
        records = list(_read_entity_records(_to_list(files), current_kb.language))

        public_names = validate_column_names(_to_list(public_columns), current_kb, records)
        private_names = validate_column_names(_to_list(private_columns), current_kb, records)
        column_names = {*current_kb.public_columns, *public_names} - set(private_names)
        _change_settings(writer, public_columns=tuple(sorted(column_names)))

        edits = plan_additions(current_kb, records, allow_replacement=replace) if records else []
        # A removed entity of the build gets its links back only if its removal and its return are in the same batch.
        append_edits(writer, edits, merge_all=restores_removed_entity(current_kb, edits))
        build_and_commit(writer, _DEFAULT_RESOURCES)


def _read_entity_records(inputs: list[FileOrRow], language: str) -> Iterator[EntityRecord]:
    """Yield the records of the dicts in `inputs`, which count as one file, and then those of each distinct file."""
    dict_records = (
        parse_entity(item, f"entity {number}") for number, item in enumerate(inputs, 1) if isinstance(item, Mapping)
    )
    yield from infer_record_flags(dict_records, language)
    for path in dict.fromkeys(Path(item) for item in inputs if not isinstance(item, Mapping)):
        yield from infer_record_flags(read_entities(path, language), language)


def remove(ids: Sequence[str] | str, kb: Path | str) -> None:
    """Remove entities: all of them, or none if one cannot be identified.

    Args:
        ids: The ids, titles or unique names of the entities.
        kb: The KB's directory.

    Raises:
        InputError: One of `ids` matches no entity, or several.
        StoreError: `kb` is not a KB, is damaged or is being written to.
    """
    with open_writer(Path(kb)) as writer:
        edits = plan_removals(KB(writer.pending_generation), _to_list(ids))
        append_edits(writer, edits)
        build_and_commit(writer, _DEFAULT_RESOURCES)


def correct(files: Iterable[FileOrRow] | FileOrRow, kb: Path | str, *, replace: bool = False) -> None:
    """Add corrections, the rules that override how a name is linked.

    Args:
        files: Files of corrections, or single corrections as dicts.
        kb: The KB's directory.
        replace: Whether to drop the stored corrections first.

    Raises:
        InputError: A correction is invalid, or its id does not match exactly one entity.
        StoreError: `kb` is not a KB, is damaged or is being written to.
    """
    new_corrections = list(_read_corrections(_to_list(files)))
    with open_writer(Path(kb)) as writer:
        generation = writer.pending_generation
        stored_corrections = [] if replace else load_corrections(generation)
        corrections = merge_corrections(KB(generation), stored_corrections, new_corrections)
        generation.drop(CORRECTIONS)
        if corrections:
            writer.ensure_artifact(CORRECTIONS, corrections, partial(write_corrections, corrections))
        build_and_commit(writer, _DEFAULT_RESOURCES)
    log.info("%s now has %s.", kb, format_count(len(corrections), "correction"))


def _read_corrections(inputs: list[FileOrRow]) -> Iterator[Correction]:
    for number, item in enumerate(inputs, 1):
        if isinstance(item, Mapping):
            yield parse_correction(Row(f"correction {number}", 0, dict(item)))
        else:
            yield from read_corrections(Path(item))


def apply_topics(
    kb: Path | str,
    *,
    model: Path | str | None = None,
    labels: Sequence[str] = (),
    resources: Resources = _DEFAULT_RESOURCES,
) -> None:
    """Assign Dewey numbers to the entities, now and in every rebuild.

    Args:
        kb: The KB's directory.
        model: The directory of a Dewey classifier, which is copied into the KB. If the KB has none, one is trained on
            the articles that get a number from labels or rules.
        labels: Files or SPARQL endpoints with the Dewey numbers of entities.
        resources: The workers and the memory limit.

    Raises:
        InputError: A file of labels is invalid, or the KB came from a pack.
        DownloadError: No source of `labels` could be read.
        StoreError: `kb` is not a KB, is damaged or is being written to.
    """
    with open_writer(Path(kb)) as writer:
        if model:
            store_user_model(writer, Path(model))
        add_labels(writer, labels)
        _change_settings(writer, guess_topics=True)
        build_and_commit(writer, resources)


def train_vectors(
    kb: Path | str,
    *,
    pairs: Path | str | None = None,
    drop_pairs: bool = False,
    resources: Resources = _DEFAULT_RESOURCES,
    **settings: Any,
) -> None:
    """Train the entity vectors with other settings or other training pairs.

    Args:
        kb: The KB's directory.
        pairs: A file of `id<TAB>sentence` lines to train on instead of the KB's sentences. The KB stores them for
            later trainings and rebuilds.
        drop_pairs: Whether to drop the stored pairs first.
        resources: The workers and the memory limit.
        settings: New values for `dimensions`, `window`, `epochs`, `iterations`, `preprocessor`, `neighbours` and
            `trigrams`.

    Raises:
        InputError: A setting or `pairs` is invalid, or the KB came from a pack.
        DataLossError: `pairs` lacks some stored pairs, and `drop_pairs` is false.
        StoreError: `kb` is not a KB, is damaged or is being written to.
    """
    check_known_names(settings, VectorSettings.get_field_names())
    with open_writer(Path(kb)) as writer:
        generation = writer.pending_generation
        if drop_pairs:
            generation.drop(USER_PAIRS)
        if pairs:
            store_user_pairs(writer, Path(pairs))
        change_validation.check_user_pairs(
            writer.previous_generation, generation, writer.scratch_directory, resources, confirmed=drop_pairs
        )
        _change_settings(writer, vectors=True, **settings)
        build_and_commit(writer, resources)


def train_ranker(
    gold: Sequence[Path | str],
    kb: Path | str,
    *,
    drop_gold: bool = False,
    replace: bool = False,
    resources: Resources = _DEFAULT_RESOURCES,
) -> None:
    """Add gold documents to those that train the ranker, now and in every rebuild.

    Args:
        gold: Files of gold documents. A document replaces a stored one with the same text.
        kb: The KB's directory.
        drop_gold: Whether to drop the stored documents first.
        replace: Whether a document may lack mentions of the stored one that it replaces.
        resources: The workers and the memory limit.

    Raises:
        DataLossError: A document lacks mentions of the stored one, and `replace` is false.
        InputError: A document has no gold mentions, or the KB came from a pack.
        StoreError: `kb` is not a KB, is damaged or is being written to.
    """
    gold_sets = (gold_set for path in _to_list(gold) for gold_set in read_gold(Path(path)))
    new_pages = [document_to_page_row(document) for gold_set in gold_sets for document in gold_set.documents]
    with open_writer(Path(kb)) as writer:
        update_gold(writer, new_pages, drop_gold=drop_gold, replace=replace)
        build_and_commit(writer, resources)


def move(kb: Path | str, engine: dict[str, Any]) -> None:
    """Rebuild the text index on another engine. No other artifact changes.

    Args:
        kb: The KB's directory.
        engine: The settings of the engine, with its `url`.

    Raises:
        EngineError: The engine cannot be reached, or refuses a request.
        StoreError: `kb` is not a KB, is damaged or is being written to.
    """
    with open_writer(Path(kb)) as writer:
        _change_settings(writer, engine=engine)
        build_and_commit(writer, _DEFAULT_RESOURCES)


def _to_list(value: Any) -> list:
    """Accept a single path, name or dict in place of an iterable of them."""
    return [value] if isinstance(value, str | Path | Mapping) else list(value)


def _change_settings(writer: GenerationWriter, **changes: Any) -> None:
    generation = writer.pending_generation
    generation.settings = Settings.parse(generation.settings).with_changes(**changes).to_dict()


def _verify_user_artifacts(generation: Generation) -> None:
    """Verify the checksums of the artifacts that cannot be rebuilt."""
    change_validation.verify_artifacts(generation.select(*USER_PROVIDED))
