"""The KBs of the scored cases. Changing a KB so that a case passes is easing the case: add another KB instead."""

import json
import lzma
import os
import shutil
from pathlib import Path

import pytest

from tests.support.homonyms import build_homonyms_wiki
from tests.support.kbs import build_kb, build_wiki_kb, write_entities
from topiclink import Linker
from topiclink.indexer import operations

ENTITY_DIRECTORY = Path(__file__).with_name("entities")
# KB name -> (file in ENTITY_DIRECTORY, options of `operations.index`).
ENTITY_FILE_KBS = {
    "cities": ("cities.csv", {}),
    "company": ("company.csv", {"vectors": False}),
    "kennedy": ("kennedy.csv", {"vectors": False, "language": "en"}),
    "languages-fr": ("languages.csv", {"vectors": False, "language": "fr"}),
    "languages-ru": ("languages.csv", {"vectors": False, "language": "ru"}),
    "names": ("names.csv", {}),
    "people": ("people.csv", {"vectors": False, "language": "en"}),
    "types": ("types.csv", {}),
}
# KB name -> the environment variable that holds the directory of a KB built from the whole sample.
PREBUILT_KBS = {"english-full": "TOPICLINK_SAMPLE_KB", "french-full": "TOPICLINK_FRENCH_KB"}
# A sixth of the French sample, which builds in about 15 CPU seconds.
FRENCH_PAGE_COUNT = 500

TITLES_PAGE = (
    "We saw [[Star Quest: The Last Voyage]] and [[1999: A Moon Journey]] near [[Bremen Zoo]]. "
    "The [[Moon]] shone on [[Bremen]], [[Portugal]] and [[Canada]], and [[Oliver Twist]] watched [[Star Quest]]."
)


class KBCache:
    """Builds each KB on first use. `request` is pytest's, and supplies the fixtures that a KB needs."""

    def __init__(self, request):
        self._get_fixture = request.getfixturevalue
        self._linkers = {}

    def get_linker(self, name):
        if name not in self._linkers:
            self._linkers[name] = self._build_named_kb(name)
        return self._linkers[name]

    def get_inline_linker(self, entities):
        """Return a linker for `entities`, a list of objects that map column names to values."""
        cache_key = json.dumps(entities)
        if cache_key not in self._linkers:
            columns = list(dict.fromkeys(column for entity in entities for column in entity))
            rows = [[entity.get(column, "") for column in columns] for entity in entities]
            directory = self._make_directory()
            self._linkers[cache_key] = build_kb(directory, write_entities(directory / "entities.csv", rows, columns))
        return self._linkers[cache_key]

    def close(self):
        for linker in self._linkers.values():
            linker.close()

    def _make_directory(self):
        return self._get_fixture("tmp_path_factory").mktemp("scored")

    def _build_named_kb(self, name):
        if name in PREBUILT_KBS:
            return open_prebuilt_kb(PREBUILT_KBS[name])
        directory = self._make_directory()
        if name in ENTITY_FILE_KBS:
            file_name, options = ENTITY_FILE_KBS[name]
            return build_kb(directory, ENTITY_DIRECTORY / file_name, **options)
        match name:
            case "names-on-demo":
                kb_directory = shutil.copytree(self._get_fixture("demo_kb"), directory / "kb")
                operations.add([ENTITY_DIRECTORY / "names.csv"], kb_directory)
                return Linker.open(kb_directory)
            case "titles-wiki":
                pages = {f"Page {number}": TITLES_PAGE for number in range(8)}
                return build_wiki_kb(directory, pages, complete=False, vectors=False)
            case "homonyms-wiki-small":
                return build_homonyms_wiki(directory, page_count=1500)
            case "homonyms-wiki-large":
                # This exceeds the 100,000 links from which a build trains context embeddings.
                return build_homonyms_wiki(directory, page_count=9000)
            case "gnd-subjects":
                return build_kb(directory, self._get_fixture("data") / "ddc" / "gnd-subjects.csv.xz", vectors=False)
            case "english-part":
                # The smallest part, which builds in about 35 CPU seconds.
                dump = self._get_fixture("data") / "wikipedia" / "enwiki-sample-7.xml.xz"
                return build_kb(directory, dump, vectors=False)
            case "french-part":
                dump = self._get_fixture("data") / "wikipedia-fr" / "frwiki-sample.xml.xz"
                truncated_dump = truncate_dump(dump, directory / "wiki.xml", FRENCH_PAGE_COUNT)
                return build_kb(directory, truncated_dump, vectors=False)
        raise ValueError(f"No scored KB is named {name!r}.")


def open_prebuilt_kb(variable):
    if not os.environ.get(variable):
        pytest.skip(f"needs a built KB in {variable}")
    return Linker.open(os.environ[variable])


def truncate_dump(input_path, output_path, page_count):
    """Write the first `page_count` pages of an xz-compressed MediaWiki export to `output_path`, and return that."""
    written_count = 0
    with lzma.open(input_path) as source, output_path.open("wb") as output:
        for line in source:
            output.write(line)
            written_count += b"</page>" in line
            if written_count == page_count:
                output.write(b"</mediawiki>\n")
                break
    return output_path
