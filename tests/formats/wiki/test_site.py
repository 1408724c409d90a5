"""A wiki's rules for titles, namespaces and URLs."""

import pytest

from topiclink.formats.wiki.site import Site


@pytest.mark.parametrize(
    "target, expected_title",
    [
        (" :new__york #History", "New york"),
        ("Caf%C3%A9", "Café"),
        ("Cafe\u0301\u200e", "Café"),
        ("100% &copy=1 &amp; co", "100% &copy=1 & co"),
        ("ßeta", "ßeta"),
        ("თბილისი", "თბილისი"),
        ("Star Trek: Voyager", "Star Trek: Voyager"),
        ("Imagine: John Lennon", "Imagine: John Lennon"),
        ("en:oslo", "Oslo"),
        ("en:Category:Ports", ""),
        (":fr:Paris", ""),
        ("user_talk:Ida", ""),
        ("#History", ""),
        ("A" * 256, ""),
    ],
)
def test_link_target_is_resolved_to_an_article_title(target, expected_title):
    assert Site().resolve_article_titles(["Before", target, "after"]) == ["Before", expected_title, "After"]


def test_titles_follow_the_case_language_and_namespaces_of_the_site():
    assert Site(case="case-sensitive").normalize_title("iPod") == "iPod"
    assert Site("trwiki", "tr").normalize_title("izmir") == "İzmir"
    assert Site("dewiki", "de").split_namespace("Bild:a.jpg") == (6, "A.jpg")
    assert Site(namespaces={"Recipe": 3000}).split_namespace("recipe: soup") == (3000, "Soup")


@pytest.mark.parametrize(
    "site, url_prefix",
    [
        (Site(base="https://de.wikipedia.org/wiki/Wikipedia:Hauptseite"), "https://de.wikipedia.org/wiki/"),
        (Site(base="https://example.org/w/index.php?title=Main"), "https://example.org/w/index.php?title="),
        (Site("zh_min_nanwiki"), "https://zh-min-nan.wikipedia.org/wiki/"),
        (Site("elwikivoyage"), "https://el.wikivoyage.org/wiki/"),
    ],
)
def test_url_is_built_from_the_base_url_or_database_name(site, url_prefix):
    assert site.build_url("Q&A? (Bodø)") == f"{url_prefix}Q%26A%3F_(Bod%C3%B8)"


def test_url_is_empty_for_an_unknown_wiki():
    assert Site("companywiki").build_url("Oslo") == ""
