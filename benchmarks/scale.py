"""The build of the sample, against that of a tenth and the last release's. It leaves WORK/kb and WORK/kb-release."""

import lzma
import re
import shutil
import sys
from pathlib import Path

from benchmarks.environments import install_release
from benchmarks.measure import TOPICLINK_EXECUTABLE, Cost, build_row, measure_process
from topiclink.kb.artifact_types import VECTORS
from topiclink.kb.kb import KB

TEXT = "Marie Curie left Warsaw to study in Paris."


def run(data_directory: Path, work_directory: Path) -> list[dict]:
    def measure_build(executable: Path, source: Path, kb_name: str) -> Cost:
        kb = work_directory / kb_name
        shutil.rmtree(kb, ignore_errors=True)
        # WNED's articles are excluded, so that WORK/kb can also be evaluated on WNED.
        options = "--partial", "--exclude-pages", data_directory / "gold" / "wned" / "wikipedia"
        return measure_process(executable, "index", source, "--kb", kb, *options, stderr=sys.stderr)

    def measure_first_link(kb_name: str) -> Cost:
        return min(
            measure_process(TOPICLINK_EXECUTABLE, "link", TEXT, "--kb", work_directory / kb_name) for _ in range(5)
        )

    sample = data_directory / "wikipedia"
    tenth_build = measure_build(
        TOPICLINK_EXECUTABLE, write_every_tenth_page(sample, work_directory / "tenth.xml"), "kb-tenth"
    )
    release_executable = install_release(work_directory)
    # The current code builds before and after the release, because a shared machine's speed drifts.
    first_build = measure_build(TOPICLINK_EXECUTABLE, sample, "kb")
    release_build = measure_build(release_executable, sample, "kb-release")
    second_build = measure_build(TOPICLINK_EXECUTABLE, sample, "kb")
    build = Cost((first_build.seconds + second_build.seconds) / 2, max(first_build.peak_mb, second_build.peak_mb))
    tenth_link = measure_first_link("kb-tenth")
    link = measure_first_link("kb")
    vector_bytes = estimate_vector_bytes(KB.open(work_directory / "kb"), 300)

    tenth_name = f"a tenth ({tenth_build.peak_mb:,.0f} MB)"
    release_name = f"the last release ({release_build.peak_mb:,.0f} MB)"
    return [
        build_row("Building the whole sample", tenth_name, build.seconds, tenth_build.seconds, "s", build.peak_mb),
        build_row("The same", release_name, build.seconds, release_build.seconds, "s"),
        build_row("Time to the first link", "a tenth", link.seconds, tenth_link.seconds, "s", link.peak_mb),
        build_row("Vectors at 300 dimensions, from the sizes at 100", None, vector_bytes, None, "bytes an entity"),
    ]


def write_every_tenth_page(sample_directory: Path, output_path: Path) -> Path:
    header = b""
    pages = []
    for part in sorted(sample_directory.iterdir()):
        xml = lzma.decompress(part.read_bytes())
        header = header or xml[: xml.index(b"<page>")]
        pages += re.findall(rb"<page>.*?</page>", xml, re.DOTALL)[::10]
    output_path.write_bytes(header + b"\n".join(pages) + b"</mediawiki>")
    return output_path


def estimate_vector_bytes(kb: KB, dimensions: int) -> float:
    """Extrapolate the bytes per entity of the vectors and the nearest-neighbour index to `dimensions`."""
    vectors = kb.generation.artifacts["vectors"]
    neighbours = kb.generation.artifacts["neighbours"]
    entity_count = kb.metadata.entities
    word_count = kb.get_table(VECTORS, "words").row_count
    # Entity and word vectors are float16, and hnswlib's points are float32.
    bytes_per_dimension = 2 * (entity_count + word_count) + 4 * neighbours.metadata["count"]
    added_dimensions = dimensions - vectors.metadata["dimensions"]
    return (vectors.size + neighbours.size + added_dimensions * bytes_per_dimension) / entity_count
