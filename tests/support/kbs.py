"""Small KBs, built in this process."""

import csv

from tests.support.wiki import write_dump
from topiclink import Linker
from topiclink.indexer import operations
from topiclink.resources import Resources

ONE_CORE = Resources(workers=1)


def write_entities(path, rows, columns=("id", "name", "description", "ddc", "aliases", "type")):
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([columns[: max(map(len, rows))], *rows])
    return path


def build_kb(directory, *sources, **options):
    operations.index(sources, directory / "kb", resources=ONE_CORE, **options)
    return Linker.open(directory / "kb")


def build_entity_kb(directory, rows, **options):
    return build_kb(directory, write_entities(directory / "entities.csv", rows), **options)


def build_wiki_kb(directory, pages, **options):
    return build_kb(directory, write_dump(directory / "wiki.xml", pages), **options)


def get_linked_ids(linker, text, mentions=None, **options):
    """Return the text of each mention with its entity's id, or None."""
    return [
        (mention.text, mention.entity and mention.entity.id)
        for mention in linker.link(text, mentions, **options).mentions
    ]


def search_top_id(linker, query, topic=None):
    hits = linker.search(query, topic, 1)
    return hits[0].entity.id if hits else None


def get_entity_ids(linker):
    return {entity.id for entity in linker.kb.entities(range(linker.kb.metadata.entities))}
