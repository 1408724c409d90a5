"""Builds a KB from a pack: extracts its artifacts, and runs the stages that it omits, such as the text index."""

import dataclasses
import re
import shutil
from functools import partial
from itertools import dropwhile
from pathlib import Path
from typing import Any

from rich.filesize import decimal as format_size

from topiclink.downloads import downloader
from topiclink.downloads.directory import delete_downloads, list_downloads
from topiclink.downloads.redaction import redact_url
from topiclink.errors import StoreError
from topiclink.indexer.job import Job
from topiclink.indexer.packs.overwriting import check_kb_replacement, describe_pack_source
from topiclink.indexer.packs.packing import COMPACT_FUNCTIONS
from topiclink.indexer.pipeline import STAGES, build_and_commit
from topiclink.indexer.settings import Settings
from topiclink.indexer.stage import Stage
from topiclink.kb.artifact_types import TABLES
from topiclink.progress import log
from topiclink.resources import Resources
from topiclink.storage.generations import FORMAT, ArtifactType
from topiclink.storage.pack_file import HEADER_BYTES, Pack, PackHeader
from topiclink.storage.writer import GenerationWriter, open_writer
from topiclink.workers import reuse_workers

_DEFAULT_RESOURCES = Resources()


def unpack(
    source: Path | str,
    kb: Path | str,
    *,
    replace: bool = False,
    size_limit: bool = True,
    engine: dict[str, Any] | None = None,
    resources: Resources = _DEFAULT_RESOURCES,
) -> None:
    """Build a KB from a pack.

    Args:
        source: The path or URL of the pack.
        kb: The KB's directory.
        replace: Whether a KB in that directory may be lost. It is replaced in one step, and its engine stays.
        size_limit: Whether to refuse a pack that expands beyond the limit in `storage.pack_file`.
        engine: The settings of the engine for the text index.
        resources: The workers and memory for the stages that run again.

    Raises:
        DataLossError: `kb` holds something that the pack does not, and `replace` is false.
        LimitError: The pack expands beyond the limit.
        DownloadError: The URL cannot be fetched.
        StoreError: The pack is invalid, or the disk is too full.
    """
    is_url = bool(re.match(r"\s*[A-Za-z][\w+.-]+:/", str(source)))
    location = redact_url(str(source)) if is_url else str(source)

    def open_pack(path: Path) -> Pack:
        pack = Pack(path, location)
        if size_limit:
            pack.check_size_limit()
        return pack

    origin = _find_remote_pack(str(source).strip()) if is_url else open_pack(Path(source))
    with open_writer(Path(kb), create=True) as writer, reuse_workers():
        check_kb_replacement(writer.previous_generation, origin.header, confirmed=replace)
        if isinstance(origin, Pack):
            _install_pack(writer, origin, engine, resources)
        else:
            # After a failure, the download stays for the next run.
            download_directory = writer.root / "downloads"
            (pack_path,) = downloader.download_files([origin], download_directory)
            _install_pack(writer, open_pack(pack_path), engine, resources)
            downloaded_packs = [path for path in list_downloads(download_directory) if path.suffix == ".pack"]
            delete_downloads(downloaded_packs, download_directory)
    log.info("Unpacked %s into %s.", location, kb)


class _RemotePack(downloader.RemoteFile):
    @property
    def header(self) -> PackHeader:
        return PackHeader(self.size, self.checksum.partition(":")[2])

    @property
    def name(self) -> str:
        """A file name from the digest, so that a download never resumes a different pack from the same URL."""
        return f"{self.header.digest[:16]}.pack"


def _find_remote_pack(url: str) -> _RemotePack:
    with downloader.DownloadClient() as client:
        header = PackHeader.parse(client.get_first_bytes(url, HEADER_BYTES), redact_url(url))
    return _RemotePack(url, header.size, f"sha256:{header.digest}", checksum_offset=HEADER_BYTES)


def _install_pack(writer: GenerationWriter, pack: Pack, engine: dict[str, Any] | None, resources: Resources) -> None:
    """Replace the pending generation with the content of `pack`, run the stages that need no sources, and commit."""
    generation = writer.pending_generation
    artifact_types = {artifact_type.name: artifact_type for artifact_type in COMPACT_FUNCTIONS}
    engine = engine or generation.settings.get("engine") or Settings().engine
    with pack.translate_read_errors():
        if TABLES.name not in pack.facts or pack.facts.keys() - artifact_types.keys():
            raise ValueError("it has other artifacts than this topiclink knows")
        generation.settings = Settings.parse(pack.settings | {"engine": engine}).to_dict()
    generation.artifacts = {}
    generation.format = FORMAT

    stages = [stage for stage in STAGES if not stage.needs_sources]
    deferred_names = {stage.artifact_type.name for stage in stages}
    for name in pack.facts:
        if name not in deferred_names:
            extract = partial(_extract_artifact, pack, artifact_types[name])
            writer.ensure_artifact(artifact_types[name], pack.header.digest, extract, message=f"Unpacking {name}")
    generation.sources = [*pack.sources, describe_pack_source(pack.header, generation)]

    # A stage that could run but is in the pack is extracted under its normal cache key, so later operations reuse it.
    for index, stage in enumerate(stages):
        if stage.artifact_type.name in pack.facts:
            stages[index] = dataclasses.replace(stage, build=partial(_restore_artifact, pack, stage))
    build_and_commit(writer, resources, stages)


def _restore_artifact(pack: Pack, stage: Stage, job: Job, **settings: Any) -> Any:
    metadata = _extract_artifact(pack, stage.artifact_type, job.output_directory)
    if stage.restore:
        stage.restore(job)
    return metadata


def _extract_artifact(pack: Pack, artifact_type: ArtifactType, output_directory: Path) -> Any:
    """Extract one artifact and return its metadata, after checking that it and all later ones fit on the disk."""
    remaining_names = dropwhile(lambda name: name != artifact_type.name, pack.facts)
    required_bytes = sum(map(pack.get_artifact_size, remaining_names))
    free_bytes = shutil.disk_usage(output_directory).free
    if required_bytes > free_bytes:
        raise StoreError(
            f"The pack needs at least {format_size(required_bytes)} more, and the KB's disk has "
            f"{format_size(free_bytes)} free. Free some space and run this again."
        )
    pack.extract(artifact_type.name, output_directory)
    with pack.translate_read_errors():
        return artifact_type.metadata_class(**pack.facts[artifact_type.name])
