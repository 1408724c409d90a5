"""Plain text, links and metadata from wikitext."""

import pytest

from benchmarks import wikitext as benchmark
from topiclink.formats.wiki.site import Site
from topiclink.formats.wiki.wikitext import MAX_DESCRIPTION_LENGTH, parse_wikitext

ENGLISH_SITE = Site()
GERMAN_SITE = Site("dewiki", "de", {"Datei": 6, "Kategorie": 14})


def get_anchors_and_targets(content):
    return [(content.text[start:end], target) for start, end, target in content.links]


@pytest.mark.parametrize(
    "source, expected_text, expected_links",
    [
        ("{{formatnum:1200}} people live in [[Bod]]ø", "1200 people live in Bodø", [("Bodø", "Bod")]),
        ("One<br>[[Oslo]]", "One Oslo", [("Oslo", "Oslo")]),
        ('A<ref name="a"/> [[Oslo]] b<ref>[[Note]]</ref>', "A Oslo b", [("Oslo", "Oslo")]),
        ("A<REF name=a/b>note</Ref > [[Oslo]]", "A Oslo", [("Oslo", "Oslo")]),
        ("[[bus]]es and [[Oslo]]'s", "buses and Oslo's", [("buses", "Bus"), ("Oslo", "Oslo")]),
        ("[[bus]]<nowiki/>es", "buses", [("bus", "Bus")]),
        ("[[東京]]に", "東京に", [("東京", "東京")]),
        ("📚 &amp; [[AT&amp;T]]&nbsp;x", "📚 & AT&T x", [("AT&T", "AT&T")]),
        ("[[new_york#History|''the'' city]]", "the city", [("the city", "New york")]),
        ("in[[Oslo| the city ]]Oslo", "in the city Oslo", [("the city", "Oslo")]),
        ("[[#History|below]], [[wikt:fjord|fjord]]", "below, fjord", []),
        ("[[Water|{{unknown|H2O}}]] boils", "Water boils", [("Water", "Water")]),
        ("[[:Category:Ports|ports]]", "ports", []),
        ("[[fr:Paris]][[Star Trek: Voyager]]", "Star Trek: Voyager", [("Star Trek: Voyager", "Star Trek: Voyager")]),
        ("A <!-- [[Hidden]] -->b <!-- never closed [[Oslo]]", "A b", []),
        ("<nowiki>[[Oslo]] {{x}}</nowiki>", "[[Oslo]] {{x}}", []),
        ("A <math>{{a}^{b}}</math> [[Oslo]]", "A Oslo", [("Oslo", "Oslo")]),
        ("[https://example.org The site] of [[Oslo]]", "The site of Oslo", [("Oslo", "Oslo")]),
        ("If a < b and c > d, <small>so</small>.__NOTOC__", "If a < b and c > d, so.", []),
        ("Oslo ({{IPA|x}}; founded 1040) ({{audio|y}}) grew", "Oslo (founded 1040) grew", []),
        ("One\ntwo\n\n== Head ==\n* [[item]]\n#: more", "One two\n\nHead\n\nitem\n\nmore", [("item", "Item")]),
        ("{{lang|fr|[[Paris]]}}", "Paris", [("Paris", "Paris")]),
    ],
)
def test_plain_text_and_link_spans(source, expected_text, expected_links):
    content = parse_wikitext(source, ENGLISH_SITE)
    assert (content.text, get_anchors_and_targets(content)) == (expected_text, expected_links)


@pytest.mark.parametrize(
    "source, expected_text",
    [
        ("{{convert|5|to|7|km2|abbr=on}}", "5 to 7 km²"),
        ("{{Template:Nowrap|1=a = b}}", "a = b"),
        ("{{nowrap|{{lang-de|{{small|Wien}}}}}}", "Wien"),
        ("{{frac|2}} {{frac|1|3|4}}", "1/2 1 3/4"),
        ("{{USS|Maine|ACR-1}}{{'s}} crew", "USS Maine's crew"),
        ("{{circa}} 1900{{ndash}}{{circa|1910}}", "c. 1900–c. 1910"),
        ("a{{convert}}{{unknown|{{deep|{{{1}}} }}}}b", "ab"),
    ],
)
def test_inline_templates_are_rendered(source, expected_text):
    assert parse_wikitext(source, ENGLISH_SITE).text == expected_text


@pytest.mark.parametrize(
    "non_prose_markup",
    [
        "{{Infobox|image={{x|y}}\n|port=[[Bergen|a port]]\n}}",
        "[[File:A.jpg|thumb|At [[Bergen|a port]] [https://example.org here]]]",
        "{|\n|-\n|\n{|\n| x\n|}\n[[Bergen|a port]]\n|}",
        "{{table start}}\n|-\n| [[Bergen|a port]]\n|}",
        "<gallery>\nA.jpg|[[Bergen|a port]]\n</gallery>",
        "<ref>[[Bergen|a ''port'']]</ref>",
    ],
)
def test_links_outside_the_prose_are_other_links(non_prose_markup):
    content = parse_wikitext(f"{non_prose_markup}\n[[Oslo]] is a city.", ENGLISH_SITE)
    assert (content.text, get_anchors_and_targets(content)) == ("Oslo is a city.", [("Oslo", "Oslo")])
    assert content.other_links == [("a port", "Bergen")]


@pytest.mark.parametrize("opening", ["{{broken|", "<ref>", "[[", "[[File:A.jpg|", "{|", "<nowiki>", "'''"])
def test_unclosed_markup_does_not_consume_the_rest_of_the_page(opening):
    content = parse_wikitext(f"{opening}\n\n[[Oslo]] is a city.<ref>note</ref>", ENGLISH_SITE)
    assert get_anchors_and_targets(content) == [("Oslo", "Oslo")]
    assert content.text.endswith("Oslo is a city.")


def test_categories_are_deduplicated_and_have_no_sort_keys():
    content = parse_wikitext(
        "Text.\n[[Kategorie:hafen_stadt|Oslo]] [[category: Hafen stadt]] [[Category:Ort]]", GERMAN_SITE
    )
    assert (content.text, content.categories) == ("Text.", ["Hafen stadt", "Ort"])


@pytest.mark.parametrize(
    "source, description",
    [
        ("{{Short description|Capital of [[Norway]]}}\n'''Oslo''' is a city.", "Capital of Norway"),
        ("{{short description|none}}\n'''Oslo''' is a city. It is old.", "Oslo is a city."),
        (":''For the ship, see X.''\n'''Oslo''' is a city.", "Oslo is a city."),
        ("''For the ship, see X.''\n\n'''Oslo''' is a city.", "Oslo is a city."),
        ("'''Ida''' (geb. 7. Mai 1867) malte. Sie starb.", "Ida (geb. 7. Mai 1867) malte."),
        ("{{stub}}", ""),
    ],
)
def test_description_is_the_short_description_or_first_sentence(source, description):
    assert parse_wikitext(source, ENGLISH_SITE).description == description


def test_long_description_is_truncated_at_a_word_boundary():
    description = parse_wikitext("longer " * 100, ENGLISH_SITE).description
    assert len(description) <= MAX_DESCRIPTION_LENGTH and description.endswith("longer…")


def test_names_are_the_bold_phrases_of_the_lead_paragraph():
    source = "'''Oslo''', once '''''[[Christiania]]''''' or '''Oslo,''' is a city.\n\nIt has a '''fort'''."
    assert parse_wikitext(source, ENGLISH_SITE).names == ["Oslo", "Christiania"]


@pytest.mark.parametrize(
    "argument, expected_id", [("11876439x", "11876439X"), (" 4043968-9 ", "4043968-9"), ("", None)]
)
def test_gnd_id_is_read_from_the_authority_control_template(argument, expected_id):
    assert parse_wikitext(f"{{{{Normdaten|TYP=p|GND={argument}|VIAF=1}}}}", GERMAN_SITE).gnd == expected_id


@pytest.mark.parametrize(
    "title, source, expected",
    [
        ("Reds", "{{Disambig|geo}}", True),
        ("Reds", "{{Begriffsklärung}}", True),
        ("Reds", "{{Airport disambiguation}}", True),
        ("Reds", "__DISAMBIG__", True),
        ("Reds (disambiguation)", "", True),
        ("Reds", "{{Other uses|Reds (disambiguation)}} {{Disambiguation needed}}", False),
        ("Reds (film)", "{{Italic disambiguation}} <!-- {{disambig}} -->", False),
        ("Radio (DAB)", "", False),
    ],
)
def test_disambiguation_pages_are_detected(title, source, expected):
    assert parse_wikitext(source, ENGLISH_SITE, title).is_disambiguation is expected


def test_disambiguation_page_links_are_only_its_entries():
    source = """'''Reds''', from [[red]], may be:
* [[Liverpool F.C.]], a club in [[England]]
** ''[[Reds (film)|Reds]]''
== See also ==
* [[Blues]]
=== More ===
* [[Greens]]
== Politics ==
# [[Red Army]]
{{disambiguation}}"""
    targets = [link.target for link in parse_wikitext(source, ENGLISH_SITE).links]
    assert targets == ["Liverpool F.C.", "Reds (film)", "Red Army"]


def test_links_in_real_articles_agree_with_mwparserfromhell(data, tmp_path, monkeypatch):
    monkeypatch.setattr(benchmark, "BYTES_PER_PART", 300_000)
    _, agreement = benchmark.run(data, tmp_path)
    assert agreement["ours"] >= 98
