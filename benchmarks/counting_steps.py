"""The first stages of a build, as commands that `counting` measures in a subprocess.

python -m benchmarks.counting_steps count DUMP KB [MEMORY]
python -m benchmarks.counting_steps parse DUMP DIRECTORY WORKERS
"""

import sys
from pathlib import Path

from topiclink.indexer.ingest.reading import ingest_source, ingest_sources
from topiclink.indexer.ingest.sources import identify_sources
from topiclink.resources import Resources


def count_links(dump: Path, kb: Path, memory: str | None = None) -> None:
    """Build only the entity tables and the link probabilities, on two cores."""
    # These imports are local, so that the time of `parse_dump` does not include them.
    from topiclink.indexer.pipeline import STAGES, run_stages
    from topiclink.indexer.settings import Settings
    from topiclink.kb.artifact_types import PHRASES, TABLES
    from topiclink.storage.writer import open_writer
    from topiclink.workers import reuse_workers

    resources = Resources(workers=2, memory=memory)
    with open_writer(kb, create=True) as writer, reuse_workers():
        writer.pending_generation.settings = Settings(held_out=0).to_dict()
        ingest_sources(writer, identify_sources([dump]), None, resources)
        run_stages(writer, [stage for stage in STAGES if stage.artifact_type in (TABLES, PHRASES)], resources)


def parse_dump(dump: Path, output_directory: Path, worker_count: int) -> None:
    (source,) = identify_sources([dump])
    ingest_source(source, None, "en", Resources(workers=worker_count), output_directory)


if __name__ == "__main__":
    if sys.argv[1] == "count":
        count_links(Path(sys.argv[2]), Path(sys.argv[3]), *sys.argv[4:])
    else:
        parse_dump(Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
