"""A partial dump's links, resolved through the titles and redirects of the whole wiki."""

import pytest

from tests.support.kbs import ONE_CORE, build_kb, get_entity_ids, search_top_id
from tests.support.mirror import Mirror
from tests.support.wiki import make_sql_dump, write_compressed, write_dump
from topiclink import Linker
from topiclink.errors import InputError
from topiclink.formats.wiki.site import Site
from topiclink.formats.wiki.titles import read_titles
from topiclink.indexer import operations
from topiclink.indexer.wiki import index_wiki

FIRST_PART = {
    "Oslo": "Oslo trades with the [[USA]], the [[United States]], [[AT&T]], [[Georgia]] and [[Atlantis]].",
    "Bergen": "Bergen lies far from [[America (country)|America]], the [[Lexicon]] and [[Oslo]].",
}
SECOND_PART = {
    "United States": "A country.",
    "USA": "#REDIRECT [[United States]]",
    "America (country)": "#REDIRECT [[USA]]",
    "AT&T": "A company.",
    "Georgia": "{{disambiguation}}",
    "Uncle Sam's land": "#REDIRECT [[United States]]",
    "Lexicon": "#REDIRECT [[wikt:Oslo]]",
    "Wikipedia:Yankees": "#REDIRECT [[United States]]",
}
PAGES = list(enumerate([*FIRST_PART, *SECOND_PART], 1))
INDEX = "".join(f"617:{page}:{title.replace('&', '&amp;')}\n" for page, title in PAGES)
TITLES = [(page, 4 * (":" in title), title.split(":")[-1].replace(" ", "_"), 0) for page, title in PAGES]
REDIRECTS = [(page, 0, "United_States", "") for page in (4, 8, 10)] + [(5, 0, "USA", None), (9, 0, "Oslo", "wikt")]
PROPS = [(page, "wikibase_item", f"Q{page}") for page in (1, 2, 3, 6, 7)]
PROPS += [(7, "disambiguation", ""), (3, "wikibase-shortdesc", "Country in North America")]
TABLES = {
    "page": make_sql_dump("page", "page_id page_namespace page_title page_is_redirect", TITLES),
    "redirect": make_sql_dump("redirect", "rd_from rd_namespace rd_title rd_interwiki", REDIRECTS),
    "page_props": make_sql_dump("page_props", "pp_page pp_propname pp_value", PROPS),
}
OPTIONS = {"vectors": False, "resources": ONE_CORE}


def assert_resolved(linker):
    assert get_entity_ids(linker) == {"Q1", "Q2", "Q3", "Q6", "Atlantis", "Lexicon"}
    assert {linker.entity(former_id).id for former_id in ("USA", "United States", "America (country)")} == {"Q3"}
    assert search_top_id(linker, "America") == search_top_id(linker, "Uncle Sam's land") == "Q3"
    assert linker.entity("Yankees") is linker.entity("Wikipedia:Yankees") is None
    entity = linker.entity("Q3")
    assert (entity.title, entity.description, entity.type) == ("United States", "Country in North America", "place")


@pytest.mark.parametrize("index", [INDEX, None], ids=["multistream index", "page table"])
def test_the_first_part_of_a_wiki_has_one_id_for_each_entity(tmp_path, index):
    labels = write_compressed(tmp_path / "labels.csv", "id,ddc\nQ3,973\n")
    with Mirror() as mirror:
        categories = {"categorylinks": make_sql_dump("categorylinks", "cl_from cl_to", [])}
        mirror.add_run("enwiki", "20260201", [FIRST_PART, SECOND_PART], TABLES | categories, index)
        index_wiki("enwiki", tmp_path / "kb", mirror=mirror.url, parts=1, labels=[str(labels)], **OPTIONS)
        with Linker.open(tmp_path / "kb") as linker:
            assert_resolved(linker)
            assert search_top_id(linker, "USA", "973") == "Q3"
        assert bool(mirror.get_requests("page.sql")) == (index is None)
        assert not mirror.get_requests("categorylinks")
        if index:  # The whole wiki needs neither file, and drops nothing by leaving them out.
            index_wiki("enwiki", tmp_path / "kb", mirror=mirror.url, labels=[str(labels)], **OPTIONS)
            assert Linker.open(tmp_path / "kb").entity("USA").id == "Q3"


def test_old_ids_and_edits_survive_a_rebuild_with_local_sql_tables(tmp_path):
    dump = write_dump(tmp_path / "wiki.xml", FIRST_PART)
    with build_kb(tmp_path, dump, vectors=False) as linker:
        assert {"USA", "United States", "AT&T"} <= get_entity_ids(linker)
    operations.add({"id": "AT&T", "name": "AT&T", "aliases": "Ma Bell"}, tmp_path / "kb")
    categories = {"categorylinks": make_sql_dump("categorylinks", "cl_from cl_to", [(3, "Federal_republics")])}
    files = [write_compressed(tmp_path / f"{name}.sql", sql) for name, sql in (TABLES | categories).items()]
    linker = build_kb(tmp_path, dump, *files)
    assert_resolved(linker)
    assert search_top_id(linker, "Ma Bell") == "Q6"
    assert linker.kb.get_categories(linker.kb.resolve(["Q3"])) == [["Federal republics"]]


def test_a_table_without_its_companion_files_is_refused(tmp_path):
    redirects, index = (
        write_compressed(tmp_path / "redirect.sql", TABLES["redirect"]),
        write_compressed(tmp_path / "index.txt", INDEX),
    )
    dump = write_dump(tmp_path / "wiki.xml", FIRST_PART)
    with pytest.raises(InputError, match="needs titles"):
        build_kb(tmp_path, dump, redirects)
    with pytest.raises(InputError, match="Give the export too"):
        build_kb(tmp_path, index, redirects)
    with pytest.raises(InputError, match=r"line 2001: expected offset:id:title"):
        build_kb(tmp_path, dump, write_compressed(index, INDEX * 200 + "617:"))


def test_real_tables_give_qids_to_the_pages_of_other_parts(data, tmp_path):
    directory = data / "formats/mediawiki/enwiki-20210701-mini"
    linker = build_kb(tmp_path, *directory.glob("*articles17*p2057*"), *directory.glob("*.sql.gz"), vectors=False)
    gandalf = linker.entity("Gandalf")
    assert (gandalf.id, gandalf.description) == ("Q177499", "Fictional character created by J. R. R. Tolkien")


def test_a_real_multistream_index_gives_titles(data):
    (path,) = (data / "formats/mediawiki/multistream").glob("*index*")
    assert dict(read_titles(path, Site()))[2567] == "Νότια Ολλανδία"
