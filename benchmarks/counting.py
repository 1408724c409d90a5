"""From a dump to entities, aliases, link counts and link probabilities, against Wikipedia2Vec, on two cores."""

import bz2
import lzma
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.environments import REPOSITORY_ROOT, ensure_environment
from benchmarks.inputs import list_wikipedia_parts
from benchmarks.measure import Cost, build_row, measure_interleaved, measure_process

PEER_REQUIREMENT = "wikipedia2vec==2.0.0"
MEMORY_LIMIT = "250MB"


def run(data_directory: Path, work_directory: Path) -> list[dict]:
    peer_executable = ensure_environment(work_directory / "wikipedia2vec", PEER_REQUIREMENT) / "wikipedia2vec"
    parts = list_wikipedia_parts(data_directory)
    with tempfile.TemporaryDirectory(dir=work_directory) as directory:
        part_xml = lzma.decompress(parts[0].read_bytes())
        part_mb = len(part_xml) / 1e6
        # The peer reads only bzip2.
        part_dump = Path(directory, "dump.xml.bz2")
        part_dump.write_bytes(bz2.compress(part_xml))
        cost, peer_cost = measure_interleaved(
            partial(measure_counting, part_dump, work_directory),
            partial(measure_peer, peer_executable, part_dump, work_directory),
        )

        # One large file, like a real dump, so that the start of the workers does not dominate the time.
        full_dump = merge_parts(parts, Path(directory, "whole.xml"))
        full_mb = full_dump.stat().st_size / 1e6
        one_core, two_cores = measure_interleaved(
            partial(measure_step, "parse", full_dump, directory, 1),
            partial(measure_step, "parse", full_dump, directory, 2),
        )
        limited_cost = measure_counting(full_dump, work_directory, MEMORY_LIMIT)
        default_cost = measure_counting(full_dump, work_directory)
    return [
        build_row(
            "Dump to link counts and probabilities",
            f"Wikipedia2Vec ({peer_cost.peak_mb:,.0f} MB)",
            part_mb / cost.seconds,
            part_mb / peer_cost.seconds,
            "MB/s",
            cost.peak_mb,
        ),
        build_row(
            "Parsing on 2 cores",
            "1 core",
            full_mb / two_cores.seconds,
            full_mb / one_core.seconds,
            "MB/s",
            two_cores.peak_mb,
        ),
        build_row(
            f"Counting the whole sample with `--memory {MEMORY_LIMIT}`",
            f"the default ({default_cost.peak_mb:,.0f} MB)",
            limited_cost.seconds,
            default_cost.seconds,
            "s",
            limited_cost.peak_mb,
        ),
    ]


def merge_parts(parts: list[Path], output_path: Path) -> Path:
    """Write one uncompressed export with the header of the first part and the pages of all parts."""
    with output_path.open("wb") as stream:
        for index, part in enumerate(parts):
            xml = lzma.decompress(part.read_bytes())
            start = xml.index(b"<page>") if index else 0
            stream.write(xml[start : xml.rindex(b"</mediawiki>")])
        stream.write(b"</mediawiki>")
    return output_path


def measure_step(*arguments: object) -> Cost:
    return measure_process(sys.executable, "-m", "benchmarks.counting_steps", *arguments, cwd=REPOSITORY_ROOT)


def measure_counting(dump: Path, work_directory: Path, memory: str | None = None) -> Cost:
    with tempfile.TemporaryDirectory(dir=work_directory) as kb:
        return measure_step("count", dump, kb, *([memory] if memory else []))


def measure_peer(executable: Path, dump: Path, work_directory: Path) -> Cost:
    steps = [
        ("build-dump-db", dump, "pages.db"),
        ("build-dictionary", "pages.db", "dictionary", "--min-entity-count", 1),
        ("build-link-graph", "pages.db", "dictionary", "links"),
        ("build-mention-db", "pages.db", "dictionary", "mentions"),
    ]
    with tempfile.TemporaryDirectory(dir=work_directory) as directory:
        costs = [
            measure_process(executable, *step, "--pool-size", 2, stderr=subprocess.DEVNULL, cwd=directory)
            for step in steps
        ]
    return Cost(sum(cost.seconds for cost in costs), max(cost.peak_mb for cost in costs))
