"""Pages and site information from MediaWiki XML exports."""

import bz2
from collections import Counter

import pytest

from tests.support.kbs import build_kb, get_entity_ids, get_linked_ids
from tests.support.samples import SAMPLES, write_file
from tests.support.wiki import make_xml_export, write_compressed, write_dump
from topiclink.errors import InputError, LimitError
from topiclink.formats.detection import Format
from topiclink.formats.inputs import detect_file_format
from topiclink.formats.wiki import exports
from topiclink.formats.wiki.exports import Link, Page, parse_pages, read_common_site, read_export_chunks, read_site

WIKITEXT_BY_TITLE = {
    "Empty": "",
    "Bodø": "'''Bodø''' is in [[Norway]].<ref>a & b</ref> [[Category:Towns]]",
    "Bodo": "#REDIRECT [[Bodø#History]]",
    "Reds": "* [[Liverpool F.C.]]\n{{disambiguation}}",
    "Category:Towns": "[[Category:Places]]",
    "Talk:Bodø": "[[Oslo]]",
}
EXPECTED_PAGES = [
    Page(1, "Empty", "article"),
    Page(
        2,
        "Bodø",
        "article",
        "Bodø is in Norway.",
        [Link(11, 17, "Norway")],
        categories=["Towns"],
        description="Bodø is in Norway.",
        names=["Bodø"],
    ),
    Page(3, "Bodo", "redirect", redirect="Bodø"),
    Page(4, "Reds", "disambiguation", "Liverpool F.C.", [Link(0, 14, "Liverpool F.C.")]),
    Page(5, "Towns", "category", categories=["Places"]),
]
MINI_DUMP_PREFIX = "enwiki-20210701-mini/enwiki-20210701-pages-articles"
# By file: the language, and the page count by kind.
REAL_EXPORTS = {
    "aawiki-20260101/aawiki-20260101-pages-meta-current.xml.bz2": ("aa", {"article": 1, "redirect": 1, "category": 29}),
    "bgwiki-latest-pages-articles-shortened.xml.bz2": ("bg", {"article": 1}),
    "dewiki-20170701-sample.xml.xz": ("de", {"article": 18, "redirect": 16, "disambiguation": 2, "category": 1}),
    f"{MINI_DUMP_PREFIX}17.xml-p20570393p22070392.bz2": ("en", {"article": 3}),
    f"{MINI_DUMP_PREFIX}17.xml-p22070393p23570392.bz2": ("en", {"article": 2}),
    f"{MINI_DUMP_PREFIX}2.xml-p41243p151573.bz2": ("en", {"article": 4}),
    f"{MINI_DUMP_PREFIX}4.xml-p311330p558391.bz2": ("en", {"article": 1}),
    "multistream/pages-articles-p2566p2583.multistream.xml.bz2": ("el", {"article": 16, "category": 1}),
    "ruwiki-sample.xml.xz": ("ru", {"article": 209, "disambiguation": 26}),
}


def read_pages(path, **options):
    site = read_site(path)
    return [page for chunk in read_export_chunks(path, **options) for page in parse_pages(chunk, site)]


@pytest.mark.parametrize("name", ["a.xml", "a.xml.bz2", "a.xml.gz", "a.xml.xz", "a1.xml-p1p6.bz2"])
@pytest.mark.parametrize("version", ["0.10", "0.11"])
def test_every_version_and_compression_yields_the_same_pages(tmp_path, name, version):
    assert read_pages(write_dump(tmp_path / name, WIKITEXT_BY_TITLE, version=version)) == EXPECTED_PAGES


@pytest.mark.parametrize("chunk_bytes", [1, 5, 300])
def test_chunk_size_does_not_affect_the_pages(tmp_path, chunk_bytes):
    assert read_pages(write_dump(tmp_path / "a.xml", WIKITEXT_BY_TITLE), chunk_bytes=chunk_bytes) == EXPECTED_PAGES


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_export_with_byte_order_mark_and_crlf_is_read(tmp_path, encoding):
    xml = '<?xml version="1.0"?>\n' + make_xml_export(WIKITEXT_BY_TITLE)
    assert (
        read_pages(write_compressed(tmp_path / "a.xml", xml.replace("\n", "\r\n").encode(encoding))) == EXPECTED_PAGES
    )


def test_old_export_without_namespace_numbers_or_redirect_titles_is_read(tmp_path):
    lines = (
        make_xml_export(WIKITEXT_BY_TITLE)
        .replace('<redirect title="Bodø" />', "<redirect />")
        .splitlines(keepends=True)
    )
    xml = "".join(line for line in lines if "<ns>" not in line)
    assert read_pages(write_compressed(tmp_path / "a.xml", xml)) == EXPECTED_PAGES


@pytest.mark.parametrize(
    "language, file_prefix, category_prefix", [("de", "Datei", "Kategorie"), ("ru", "Файл", "Категория")]
)
def test_namespaces_are_read_from_the_header(tmp_path, language, file_prefix, category_prefix):
    text = f"[[{file_prefix}:A.jpg|mini]] [[{category_prefix}:Town]] [[fr:Paris]] [[Star Trek: Voyager]]"
    [page] = read_pages(write_dump(tmp_path / "a.xml", {"A": text}, language=language))
    assert page.text == "Star Trek: Voyager"
    assert (page.links, page.categories) == ([(0, 18, "Star Trek: Voyager")], ["Town"])


def test_redirects_are_unresolved_and_cross_namespace_redirects_are_skipped(tmp_path):
    targets = {"A": "B", "B": "A", "C": "missing_page", "D": "Category:Towns", "E": "wikt:word", "F": "#Top"}
    path = write_dump(tmp_path / "a.xml", {title: f"#redirect[[{target}]]" for title, target in targets.items()})
    assert {page.title: page.redirect for page in read_pages(path)} == {"A": "B", "B": "A", "C": "Missing page"}


@pytest.mark.parametrize("years", [(2001, 2002), (2002, 2001)])
def test_the_latest_revision_is_read(tmp_path, years):
    history = "".join(f"<revision><timestamp>{year}</timestamp><text>In {year}</text></revision>" for year in years)
    xml = f"<mediawiki><page><title>A</title><ns>0</ns><id>1</id>{history}</page></mediawiki>"
    assert [page.text for page in read_pages(write_compressed(tmp_path / "a.xml", xml))] == ["In 2002"]


def test_pages_with_another_content_model_are_skipped(tmp_path):
    xml = make_xml_export({"Q1": "{}"}).replace(">wikitext<", ">json<")
    assert read_pages(write_compressed(tmp_path / "a.xml", xml)) == []


def test_export_without_pages_is_valid(tmp_path):
    path = write_dump(tmp_path / "a.xml", {})
    assert detect_file_format(path) is Format.MEDIAWIKI and read_pages(path) == []


@pytest.mark.parametrize("content", ["", "id,name\n", "<html><page></page></html>"])
def test_non_export_file_is_rejected(tmp_path, content):
    path = write_compressed(tmp_path / "a.xml", content)
    assert detect_file_format(path) is not Format.MEDIAWIKI
    with pytest.raises(InputError, match=r"a\.xml: this is no MediaWiki export"):
        read_pages(path)


@pytest.mark.parametrize("chunk_bytes", [50, 10_000])
@pytest.mark.parametrize(
    "original, replacement, line_offset",
    [("<title>Reds</title>", "<title>Reds</titel>", 0), ("<title>Reds</title>", "", -1), ("<id>4<", "<id>x<", -3)],
)
def test_corruption_is_reported_with_its_line_number(tmp_path, chunk_bytes, original, replacement, line_offset):
    xml = make_xml_export(WIKITEXT_BY_TITLE)
    line_number = xml[: xml.index(original)].count("\n") + 1 + line_offset
    with pytest.raises(InputError, match=rf"a\.xml, line {line_number}: "):
        read_pages(write_compressed(tmp_path / "a.xml", xml.replace(original, replacement)), chunk_bytes=chunk_bytes)


def test_export_truncated_at_any_offset_is_rejected(tmp_path):
    xml = make_xml_export(WIKITEXT_BY_TITLE).rstrip()
    for end in [*range(20, len(xml), 13), xml.rindex("</mediawiki>")]:
        with pytest.raises(InputError, match="again"):
            read_pages(write_compressed(tmp_path / "a.xml", xml[:end]))


def test_multistream_export_truncated_between_or_inside_streams_is_rejected(tmp_path):
    xml = make_xml_export(WIKITEXT_BY_TITLE).encode()
    last_page_offset = xml.rindex(b"<page>")
    first_stream = bz2.compress(xml[:last_page_offset])
    second_stream = bz2.compress(xml[last_page_offset:])
    path = tmp_path / "a.xml.bz2"
    path.write_bytes(first_stream + second_stream)
    assert read_pages(path) == EXPECTED_PAGES
    for truncated_length in (0, 3, 8, 50, len(second_stream) - 1):
        path.write_bytes(first_stream + second_stream[:truncated_length])
        with pytest.raises(InputError, match=r"a\.xml\.bz2.*again"):
            read_pages(path)


def test_page_over_the_size_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "MAX_PAGE_BYTES", 5000)
    with pytest.raises(LimitError, match="pages-articles"):
        read_pages(write_dump(tmp_path / "a.xml", {"A": "text " * 2000}), chunk_bytes=1000)


def test_every_real_export_is_listed(data):
    directory = data / "formats" / "mediawiki"
    export_paths = [path for path in directory.rglob("*.*") if detect_file_format(path) is Format.MEDIAWIKI]
    assert {str(path.relative_to(directory)) for path in export_paths} == set(REAL_EXPORTS)


@pytest.mark.parametrize("name", REAL_EXPORTS)
def test_real_exports(data, name):
    path = data / "formats" / "mediawiki" / name
    pages = read_pages(path)
    assert (read_site(path).language, Counter(page.kind for page in pages)) == REAL_EXPORTS[name]
    anchors = [page.text[start:end] for page in pages for start, end, _ in page.links]
    assert anchors and all(anchor and anchor == anchor.strip() for anchor in anchors)
    prose = "".join(page.text for page in pages if page.kind == "article")
    assert sum(map(prose.count, ["[[", "]]", "{{", "}}", "<ref", "'''", "&nbsp;"])) <= len(prose) / 50_000


def test_custom_content_namespace_contains_articles(tmp_path):
    linker = build_kb(tmp_path, SAMPLES / "fandom.xml", vectors=False, complete=True)
    assert get_entity_ids(linker) == {"Captain Orrin", "Gullport", "Lore:Tide Queen", "Saltmere: The Drowned Years"}
    assert get_linked_ids(linker, "They pray to the Tide Queen.", [(17, 27)]) == [("Tide Queen", "Lore:Tide Queen")]
    assert read_site(SAMPLES / "fandom.xml").resolve_article_titles(["lore:tide Queen"]) == ["Lore:Tide Queen"]


@pytest.mark.parametrize(("original", "replacement"), [("Lore", "Forum"), ("saltmere.fandom.com", "en.wikipedia.org")])
def test_forum_and_wikimedia_custom_namespaces_contain_no_articles(tmp_path, original, replacement):
    path = write_file(tmp_path / "a.xml", (SAMPLES / "fandom.xml").read_text().replace(original, replacement))
    assert [page.id for page in read_pages(path)] == [1, 2, 4]


def test_exports_of_two_wikis_in_one_language_are_rejected(tmp_path):
    other_export = write_file(tmp_path / "a.xml", (SAMPLES / "fandom.xml").read_text().replace("saltmere", "gullport"))
    assert read_common_site([other_export, other_export]).dbname == "gullport"
    with pytest.raises(InputError, match=r"a\.xml: This is from gullport\.fandom\.com/wiki/, not saltmere"):
        build_kb(tmp_path, SAMPLES / "fandom.xml", other_export)
