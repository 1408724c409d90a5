"""The pack of WORK/kb: its size, and whether the unpacked KB returns the same links."""

import tempfile
from pathlib import Path

from benchmarks.inputs import read_wned_documents
from benchmarks.measure import build_row, measure_cpu_cost
from topiclink import Linker
from topiclink.indexer import operations
from topiclink.kb.summary import summarize_kb
from topiclink.records import LinkedDocument
from topiclink.resources import Resources


def get_links(document: LinkedDocument) -> list[tuple]:
    return [(mention.start, mention.end, mention.entity) for mention in document.mentions]


def run(data_directory: Path, work_directory: Path) -> list[dict]:
    texts = [document.text for document in read_wned_documents(data_directory)][::5]
    original_kb = work_directory / "kb"
    with tempfile.TemporaryDirectory(dir=work_directory) as directory:
        pack = Path(directory, "kb.pack")
        unpacked_kb = Path(directory, "kb")
        pack_cost = measure_cpu_cost(lambda: operations.pack(pack, original_kb))
        unpack_cost = measure_cpu_cost(lambda: operations.unpack(pack, unpacked_kb, resources=Resources(workers=1)))

        unpacked_linker = Linker.open(unpacked_kb)
        original_linker = Linker.open(original_kb)
        result_pairs = list(zip(unpacked_linker.link_many(texts), original_linker.link_many(texts), strict=True))
        equal_link_count = sum(get_links(result) == get_links(expected) for result, expected in result_pairs)
        equal_result_count = sum(result == expected for result, expected in result_pairs)
        original_mb = summarize_kb(original_linker.kb)["bytes"] / 1e6
        unpacked_mb = summarize_kb(unpacked_linker.kb)["bytes"] / 1e6
        return [
            build_row("A pack", "the directory", pack.stat().st_size / 1e6, original_mb, "MB"),
            build_row("Unpacked", "the directory", unpacked_mb, original_mb, "MB"),
            build_row("Unpacking", "packing", unpack_cost.seconds, pack_cost.seconds, "CPU s", unpack_cost.peak_mb),
            build_row("The same links", "all", equal_link_count, len(texts), "texts"),
            build_row("The same confidences too", "all", equal_result_count, len(texts), "texts"),
        ]
