"""Fuzz tests: for any input, the wiki readers return a result or raise an InputError, in linear time."""

import random
import signal
from contextlib import suppress

import pytest

from tests.support.wiki import make_sql_dump, make_xml_export, write_compressed
from topiclink.errors import InputError
from topiclink.formats.entities import wikidata
from topiclink.formats.wiki import exports, sql, wikitext
from topiclink.formats.wiki.site import Site

ARTICLE = """{{Short description|A town}}{{Infobox|name={{lang|no|Bodø}}|in=[[Norway]]}}
'''Bodø''' ({{IPA|x}}) is a [[town]]ship of {{convert|5|km2}} in [[Nordland#North|''the'' north]].<ref name="a">B</ref>
[[File:A.jpg|thumb|The [[port]] [https://example.org here]]]<!-- note --><nowiki>[[x]]</nowiki>
== See also ==
* [[AT&amp;T]]<br/>[[Caf%C3%A9]]
{|
| [[Oslo]]
|}
{{Normdaten|GND=1-9}}[[Category:Towns|B]] [[fr:Bodø]]"""
MARKUP_TOKENS = [
    *"{}[]|:;=*#'<>&%()-_,. \t\na\x01\x02\x03\xa0İ📚",
    *(
        "{{",
        "}}",
        "[[",
        "]]",
        "'''",
        "<ref>",
        "</ref>",
        "<ref ",
        "<!--",
        "-->",
        "<nowiki>",
        "</nowiki>",
        "<a b",
        "<br ",
    ),
    *("\n{|", "\n|}", "\n* ", "[[File:", "[[Category:", "[//a ", "{{lang|", "{{frac|", "{{dab}}", "&#1;", "%01", "1. "),
]
XML_TOKENS = [
    "<page>",
    "</page>",
    "</mediawiki>",
    "<redirect/>",
    "<revision/>",
    "<ns/>",
    "<![CDATA[",
    "&x;",
    *'<>/"&0\0é',
]
SQL_TOKENS = ["NULL", "0x", "1e999", "9" * 5000, "),(", "INSERT INTO `page` VALUES ", "/*", *"()',;`\\-.\n\0é"]
JSON_TOKENS = ["null", "[]", "{}", '"id":', "\\ud800", *'[]{}",:1\n']
# A linear algorithm takes a fraction of a second on an input of this length, and a quadratic one takes minutes.
LONG_INPUT_LENGTH = 500_000
CPU_TIMEOUT_SECONDS = 20


@pytest.fixture(autouse=True)
def cpu_timeout():
    """Fail a test that hangs. The timer counts CPU time, so machine load does not trigger it."""
    previous_handler = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("The reader hangs."))
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_TIMEOUT_SECONDS)
    yield
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, previous_handler)


def generate_mutations(original, tokens, count):
    rng = random.Random(0)
    for _ in range(count):
        text = original
        for _ in range(rng.choice([1, 1, 2, 5, 20])):
            start = rng.randint(0, len(text))
            copy_start = rng.randint(0, len(text))
            replacement = rng.choice(["", rng.choice(tokens), rng.choice(tokens), text[copy_start : copy_start + 30]])
            text = text[:start] + replacement + text[start + rng.choice([0, 0, 1, 10]) :]
        yield text


def assert_valid_content(content):
    """Assert that link spans are sorted, disjoint and stripped, and that no sentinel character remains."""
    previous_end = 0
    for start, end, target in content.links:
        assert previous_end <= start < end <= len(content.text)
        assert target and content.text[start:end] == content.text[start:end].strip()
        previous_end = end
    other_link_strings = [part for link in content.other_links for part in link]
    output_strings = [content.text, content.description, *content.names, *content.categories, *other_link_strings]
    assert not set("\x01\x02\x03") & set("".join(output_strings + [link.target for link in content.links]))


def read_and_check_export(path):
    site = exports.read_site(path)
    chunks = exports.read_export_chunks(path, 500)
    return [assert_valid_content(page) for chunk in chunks for page in exports.parse_pages(chunk, site)]


def test_mutated_wikitext():
    for source in generate_mutations(ARTICLE, MARKUP_TOKENS, 5000):
        assert_valid_content(wikitext.parse_wikitext(source, Site()))


def test_markup_in_random_order():
    rng = random.Random(0)
    for _ in range(10_000):
        source = "".join(rng.choices([*MARKUP_TOKENS, *["[[a|", "[[", "]]"] * 5], k=20))
        assert_valid_content(wikitext.parse_wikitext(source, Site()))


@pytest.mark.parametrize(
    "read_file, original, tokens",
    [
        (read_and_check_export, make_xml_export({"A": ARTICLE, "B": "#REDIRECT [[A]]", "Category:C": ""}), XML_TOKENS),
        (
            sql.read_sql_rows,
            make_sql_dump("page", "a b c", [(1, "O'Brien\\", None), (-2, "(1,'a')", 0.5)] * 5),
            SQL_TOKENS,
        ),
        (
            lambda path: wikidata.read_wikidata_items(path, "en"),
            '[\n{"id":"Q1","labels":{"en":{"value":"A"}},"claims":{"P227":[{"mainsnak":{}}]}}\n]',
            JSON_TOKENS,
        ),
    ],
    ids=["xml", "sql", "json"],
)
def test_mutated_files(tmp_path, read_file, original, tokens):
    accepted_count = 0
    for content in generate_mutations(original, tokens, 1500):
        with suppress(InputError):
            list(read_file(write_compressed(tmp_path / "mutant", content)))
            accepted_count += 1
    assert 0 < accepted_count < 1500


@pytest.mark.parametrize(
    "fragment",
    [
        *("{{", "{{a|", "{", "[[", "[[a|", "[[File:a|", "[[File:a|[", "[//a ", "<ref>", "<ref ", "<nowiki>", "<!--"),
        *("<a b", "<br ", "\n{|", "'", " ", "\n", " (", "(a. B", "1. A", "=", "&a", "%4", "__A", "[[a]]", "\n*[[a]]"),
    ],
)
def test_repeated_markup_is_parsed_in_linear_time(fragment):
    assert_valid_content(
        wikitext.parse_wikitext("An old town " + fragment * (LONG_INPUT_LENGTH // len(fragment)) + "{{dab}}", Site())
    )


@pytest.mark.parametrize("opening, closing", [("{{nowrap|", "}}"), ("[[File:a|", "]]"), ("\n{|", "\n|}"), ("(", ")")])
def test_deeply_nested_markup_is_parsed_in_linear_time(opening, closing):
    content = wikitext.parse_wikitext(
        opening * (LONG_INPUT_LENGTH // 10) + closing * (LONG_INPUT_LENGTH // 10) + "\n\n[[Oslo]]", Site()
    )
    assert content.links[-1].target == "Oslo"


@pytest.mark.parametrize("fragment", ["(", "(1,", "(1,'", "(1,''", "(1,'\\", "1", "INSERT INTO `page` ("])
def test_repeated_sql_fragment_is_rejected_in_linear_time(tmp_path, fragment):
    path = write_compressed(
        tmp_path / "page.sql", make_sql_dump("page", "a b", []) + fragment * (LONG_INPUT_LENGTH // len(fragment))
    )
    with pytest.raises(InputError, match="expected a row"):
        list(sql.read_sql_rows(path))


@pytest.mark.parametrize("fragment", ["<page>", "<page></page>", "<a>", "<!--", " "])
def test_repeated_xml_fragment_is_rejected_in_linear_time(tmp_path, fragment):
    with pytest.raises(InputError):
        read_and_check_export(
            write_compressed(tmp_path / "a.xml", "<mediawiki>" + fragment * (LONG_INPUT_LENGTH // len(fragment)))
        )
