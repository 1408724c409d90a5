"""The accuracy of mention types on the GUM corpus: `python -m benchmarks.mention_types DATA KB`.

The linker gets each of GUM's spans unchanged, as a whole noun phrase without a label. A missing type counts as wrong.
"""

import json
import lzma
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from topiclink import Linker

# From GUM's types to topiclink's.
NAMED_ENTITY_TYPES = {"person": "person", "place": "place", "organization": "organisation"}
# GUM has no type for works: it labels them as abstract or as objects.
TYPES_OF_OTHER_MENTIONS = ("subject", "work")


def check_mention_types(data_directory: Path, linker: Linker) -> Iterator[tuple[str, bool]]:
    """Yield (group, is_correct) for each mention, once for every group of the report that it belongs to."""
    with lzma.open(data_directory / "gold" / "gum-typed.jsonl.xz") as lines:
        for document in map(json.loads, lines):
            spans = [(gold["start"], gold["end"]) for gold in document["mentions"]]
            mentions = linker.link(document["text"], spans).mentions
            for gold, mention in zip(document["mentions"], mentions, strict=True):
                expected_type = NAMED_ENTITY_TYPES.get(gold["type"])
                if expected_type:
                    link_group = "linked" if mention.entity else "NIL"
                    for group in ("persons, places and organisations", expected_type, link_group):
                        yield group, mention.type == expected_type
                else:
                    accepted_types = ("event",) if gold["type"] == "event" else TYPES_OF_OTHER_MENTIONS
                    yield "all other types", mention.type in accepted_types


def main(data_directory: Path, kb: Path) -> None:
    counts = Counter(check_mention_types(data_directory, Linker.open(kb)))
    for group in dict.fromkeys(group for group, _ in counts):
        total = counts[group, True] + counts[group, False]
        print(f"{group}: {counts[group, True] / total:.1%} of {total:,}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
