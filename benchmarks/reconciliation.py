"""How often reconciliation returns `match: true`, correctly and wrongly, against accepting the linker's top result.

python -m benchmarks.reconciliation DATA [WIKI_KB]
"""

import csv
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from topiclink.formats.documents.reading import read_documents
from topiclink.formats.entities.reading import read_entities
from topiclink.indexer.operations import index
from topiclink.linker.linker import Linker
from topiclink.linker.matching.matcher import match_name
from topiclink.resources import Resources
from topiclink.text.titles import remove_qualifier

SAMPLE_SIZE = 1500
Queries = list[tuple[str, str | None]]
"""Names, each with the id that it should match, or None if it should match nothing."""


def build_heading_kb(data_directory: Path, directory: Path) -> tuple[Path, dict[str, Queries]]:
    """Build a KB of half the GND headings, and return it with groups of queries. The other half are absent headings."""
    rng = random.Random(0)
    records = list(read_entities(data_directory / "ddc" / "gnd-subjects.csv.xz"))
    rng.shuffle(records)
    present_records = records[::2]
    absent_records = records[1::2]
    with (directory / "half.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([("id", "name"), *((record.id, record.name) for record in present_records)])
    index([directory / "half.csv"], directory / "kb", vectors=False, resources=Resources(workers=1))

    names = {record.name for record in present_records}
    base_name_counts = Counter(remove_qualifier(record.name) for record in present_records)
    unambiguous_records = [record for record in present_records if base_name_counts[record.name] <= 1]
    typos = [typo for typo in generate_typos(sorted(names), rng) if typo not in names]
    return directory / "kb", {
        "present": [(record.name, record.id) for record in unambiguous_records[:SAMPLE_SIZE]],
        "ambiguous": [(name, None) for name, count in base_name_counts.items() if count > 1],
        "absent": [(record.name, None) for record in absent_records if record.name not in names],
        "without its qualifier": [
            (name, None) for name, count in base_name_counts.items() if count == 1 and name not in names
        ],
        "one letter short": [(name, None) for name in rng.sample(typos, SAMPLE_SIZE)],
    }


def generate_typos(names: list[str], rng: random.Random) -> Iterator[str]:
    """Delete a random character of each name, and skip the name if that is not a letter."""
    for name in names:
        offset = rng.randrange(len(name))
        if name[offset].isalpha():
            yield name[:offset] + name[offset + 1 :]


def read_news_queries(data_directory: Path, linker: Linker) -> dict[str, Queries]:
    """Return the distinct capitalised anchors of the news sentences, without their context."""
    anchors = dict.fromkeys(
        (document.text[start:end], gold)
        for document in read_documents(data_directory / "gold" / "news-2025.jsonl")
        for (start, end), gold in zip(document.mentions, document.gold, strict=True)
        if document.text[start].isupper()
    )
    rows = linker.kb.resolve([gold for _, gold in anchors])
    groups: dict[str, Queries] = {"in the KB": [], "not in the KB": []}
    for (name, _), row in zip(anchors, rows, strict=True):
        if row is None:
            groups["not in the KB"].append((name, None))
        else:
            groups["in the KB"].append((name, linker.kb.entities([row])[0].id))
    return groups


def count_matches(linker: Linker, groups: dict[str, Queries]) -> Iterator[dict[str, object]]:
    """Yield the counts of each group: gold ranked first, correct and wrong matches, and the same for the linker."""
    for group, queries in groups.items():
        counts = dict.fromkeys(("first", "right", "wrong", "linker right", "linker wrong"), 0)
        start_time = time.process_time()
        for name, gold_id in queries:
            candidates, is_match = match_name(linker, name)
            is_correct = bool(candidates) and candidates[0].entity.id == gold_id
            counts["first"] += is_correct
            counts["right" if is_correct else "wrong"] += is_match
        queries_per_second = round(len(queries) / (time.process_time() - start_time))
        for name, gold_id in queries:
            candidates = linker.search(name)
            if candidates and candidates[0].score >= linker.threshold:
                counts["linker right" if candidates[0].entity.id == gold_id else "linker wrong"] += 1
        yield {"cells": group, "count": len(queries), **counts, "a second": queries_per_second}


def main(data_directory: Path, wiki_kb: Path | None = None) -> None:
    with tempfile.TemporaryDirectory() as directory:
        heading_kb, groups = build_heading_kb(data_directory, Path(directory))
        for counts in count_matches(Linker.open(heading_kb), groups):
            print(counts)
    if wiki_kb:
        linker = Linker.open(wiki_kb)
        for counts in count_matches(linker, read_news_queries(data_directory, linker)):
            print(counts)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
