from graphlib import TopologicalSorter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import smallwiki
from topiclink.ddc.corpus.category_graph import CategoryGraph
from topiclink.ddc.corpus.category_mapping import (
    AutomaticMappingOptions,
    build_automatic_mapping,
    get_builtin_mapping_path,
    read_manual_mapping,
)
from topiclink.ddc.corpus.expansion import CorpusExpander
from topiclink.ddc.rules.category_topics import infer_topics_from_categories
from topiclink.errors import InputError
from topiclink.ml.sparse import build_from_entries, iter_named_rows

GRAPH = CategoryGraph.build((child, parent) for child, parents in smallwiki.PARENTS.items() for parent in parents)
KNOWN_PREFIXES = {"Mars (Planet)": ["523"], "Venus": ["523"], "Eisen": ["546"], "Aïda": ["782"]}
GERMAN_MAPPING = get_builtin_mapping_path("de")


def get_links(graph):
    names = list(graph.index_by_name)
    return {(names[child], names[parent]) for child, parent in zip(*graph.parents.nonzero(), strict=True)}


def infer_new_topics(**options):
    rows = CorpusExpander(graph=GRAPH, **options).infer_topics(
        (categories, KNOWN_PREFIXES.get(title, ())) for title, categories in smallwiki.ARTICLES.items()
    )
    pairs = zip(smallwiki.ARTICLES, rows, strict=True)
    return {title: " ".join(sorted(topics)) for title, topics in pairs if topics and title not in KNOWN_PREFIXES}


def test_the_back_link_of_a_cycle_is_dropped():
    assert get_links(GRAPH) & {("Planet", "Gasplanet"), ("Gasplanet", "Planet")} == {("Gasplanet", "Planet")}
    assert GRAPH.depths[GRAPH.index_by_name["Gasplanet"]] == 4
    with pytest.raises(InputError, match="no 'Top'"):
        CategoryGraph.build([("a", "b")], root="Top")


@given(st.lists(st.tuples(*[st.sampled_from(["Contents", *"abcdef"])] * 2)))
def test_any_graph_becomes_acyclic_whatever_the_order(links):
    acyclic_links = get_links(CategoryGraph.build(links))
    sorter = TopologicalSorter()
    for child, parent in acyclic_links:
        sorter.add(child, parent)
    sorter.prepare()
    assert acyclic_links == get_links(CategoryGraph.build(reversed(links))) <= set(links)


@pytest.mark.parametrize(
    ("subcategories", "inherited"),
    [
        ("none", {}),
        ("direct", {"Erde": "52", "Zinn": "54", "Die Planeten": "52 78"}),
        ("all", {"Erde": "52", "Zinn": "54", "Die Planeten": "52 78", "Jupiter": "52"}),
    ],
)
def test_the_manual_mapping_with_subcategories(subcategories, inherited):
    direct = {"Sternkunde": "52", "Die Planeten": "78", "Euskara": "49", "Cockney": "42"}
    assert infer_new_topics(method="simple", mapping=GERMAN_MAPPING, subcategories=subcategories) == direct | inherited


def test_without_a_mapping_categories_get_the_topics_of_labelled_records():
    assert infer_new_topics(method="simple", level=3) == {"Erde": "523", "Zinn": "546", "Die Planeten": "523 782"}
    assert infer_new_topics(method="simple", level=1, subcategories="direct")["Jupiter"] == "5"


def test_the_heuristic_keeps_the_prevailing_topics():
    options = {"method": "heuristic", "mapping": GERMAN_MAPPING, "subcategories": "all"}
    assert infer_new_topics(**options, threshold=1 / 3)["Die Planeten"] == "52 78"
    assert infer_new_topics(**options, threshold=0.5)["Die Planeten"] == "78"


def test_clustering_pools_a_main_class():
    records = [("ab", ["52"]), ("c", ["54"]), ("de", ["78"]), ("abcde", [])]
    assert list(CorpusExpander(method="heuristic", threshold=0.5).infer_topics(records))[-1] == {}
    assert list(CorpusExpander(method="heuristic", threshold=0.5, cluster=True).infer_topics(records))[-1] == {
        "52": pytest.approx(0.6)
    }


def test_the_forest_learns_the_interaction_of_two_categories():
    pairs = {"ax": "52", "ay": "78", "bx": "78", "by": "52"}
    records = [(pair, [topic]) for pair, topic in pairs.items()] * 10 + [(pair, []) for pair in [*pairs, "z", ""]]
    results = list(CorpusExpander(threshold=0.7).infer_topics(records))
    assert [list(scores) for scores in results[-6:]] == [["52"], ["78"], ["78"], ["52"], [], []]
    assert results == list(CorpusExpander(threshold=0.7).infer_topics(records))


def test_the_forest_learns_from_a_mapping_too():
    records = [(["Astronomie", "Komet"], [])] * 5 + [(["Komet"], [])]
    assert list(list(CorpusExpander(mapping=GERMAN_MAPPING).infer_topics(records))[-1]) == ["52"]


@pytest.mark.parametrize(
    ("options", "message"), [({}, "No record has both"), ({"mapping": GERMAN_MAPPING, "level": 3}, "maps none")]
)
def test_missing_training_labels_are_an_error(options, message):
    with pytest.raises(InputError, match=message):
        CorpusExpander(**options).infer_topics([(["Musik"], [])])


@pytest.mark.parametrize("language", ["de", "en"])
def test_builtin_mappings_cover_every_division_in_use(language):
    rows = [line.split("\t") for line in get_builtin_mapping_path(language).read_text(encoding="utf-8").splitlines()]
    names = [name.strip("{}") for row in rows if row[0].isdigit() for name in row[1].split("|")]
    topics = {}
    read_manual_mapping(
        get_builtin_mapping_path(language), CategoryGraph.build((f"in {name}", name) for name in names), topics, level=2
    )
    assert set(topics) == {f"{number:02}" for number in range(100)} - {"04"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"Planet": "52", "Gasplanet": "52", "Metall": "54", "Oper": "78"}),
        ({"keep_empty": False}, {"Planet": "52", "Gasplanet": "52", "Metall": "54"}),
        ({"unique": False}, {"Planet": "52 54", "Gasplanet": "52", "Metall": "52 54", "Oper": "78"}),
        ({"min_records": 5, "keep_empty": False}, {"Gasplanet": "52"}),
        ({"limit": "count", "per_topic": 1}, {"Gasplanet": "52", "Metall": "54", "Oper": "78"}),
        ({"limit": "depth", "per_topic": 1}, {"Planet": "52", "Metall": "54", "Oper": "78"}),
        ({"limit": "mean"}, {"Gasplanet": "52", "Metall": "54", "Oper": "78"}),
        ({"limit": "overall-mean"}, {"Gasplanet": "52"}),
        ({"names": {"546": "Der Planet"}}, {"Planet": "54", "Gasplanet": "52", "Metall": "54", "Oper": "78"}),
        # 540 loses both its categories to 520, and gets its best one back.
        ({"names": {"52": "Metall"}}, {"Planet": "52", "Gasplanet": "52", "Metall": "54", "Oper": "78"}),
        (
            {"parent_layers": 2, "skip_top": 2},
            {"Planet": "52", "Gasplanet": "52", "Astronomie": "52", "Metall": "54", "Chemie": "54", "Oper": "78"},
        ),
    ],
)
def test_each_option_of_the_automatic_mapping(options, expected):
    topics = {"52": 0, "54": 1, "78": 2}
    cells = [
        ("Planet", 0, 3),
        ("Gasplanet", 0, 9),
        ("Metall", 0, 2),
        ("Metall", 1, 4),
        ("Planet", 1, 2),
        ("Oper", 2, 1),
    ]
    counts = build_from_entries(
        ((GRAPH.index_by_name[name], *rest) for name, *rest in cells), (len(GRAPH.index_by_name), 3)
    )
    rows = iter_named_rows(
        build_automatic_mapping(counts, GRAPH, topics, AutomaticMappingOptions(**options)), list(topics)
    )
    assert {name: " ".join(sorted(row)) for name, row in zip(GRAPH.index_by_name, rows, strict=True) if row} == expected


def test_entities_get_a_division_from_neighbours_or_ancestors():
    known = [KNOWN_PREFIXES.get(title, ()) for title in smallwiki.ARTICLES]
    results = dict(
        zip(
            smallwiki.ARTICLES,
            infer_topics_from_categories(GRAPH, smallwiki.ARTICLES.values(), known, "de"),
            strict=True,
        )
    )
    assert [results[title][0] for title in ("Jupiter", "Zinn", "Euskara", "Die Planeten")] == ["52", "54", "49", "78"]
    assert results["Berlin"] is None


def test_a_category_whose_members_disagree_has_no_vote():
    known = [[f"{number % 7}1"] for number in range(70)] + [["78"]] * 3 + [[], []]
    categories = [["Living people"]] * 70 + [["Tenors"]] * 3 + [["Living people"], ["Living people", "Tenors"]]
    *_, vague, tenor = infer_topics_from_categories(CategoryGraph.build(), categories, known)
    assert (vague, tenor[0]) == (None, "78")
    assert infer_topics_from_categories(CategoryGraph.build(), [], []) == []
