"""The distribution of document topics over news sentences: `python -m benchmarks.document_topics DATA KB`.

The KB must have topics.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from topiclink import Linker


def main(data_directory: Path, kb: Path) -> None:
    lines = (data_directory / "gold" / "news-2025.jsonl").read_text(encoding="utf-8").splitlines()
    linker = Linker.open(kb)
    topics_by_document = [linker.link(json.loads(line)["text"]).topics for line in lines]
    counts = Counter(f"{topic.ddc} {topic.label}" for topics in topics_by_document for topic in topics)
    for name, count in [("any topic", sum(map(bool, topics_by_document))), *counts.most_common()]:
        print(f"{name}: {count / len(lines):.1%}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
