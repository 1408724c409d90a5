"""Types in the results, and as a filter."""

import csv
import io
import json

import pytest

from tests.support.kbs import build_entity_kb, write_entities
from topiclink import Linker
from topiclink.errors import InputError
from topiclink.indexer import operations

ROWS = [
    ("planet", "Mercury", "the planet nearest the Sun", "523", "", "Heavenly  body"),
    ("singer", "Mercury", "a singer of rock", "782", "", "person"),
    ("probe", "Mercury", "a programme of space flights", "629", "", "project"),
    ("moon", "Phobos", "a moon of Mars", "523", "", "heavenly body"),
    ("plain", "Ganymede", "a cup-bearer", "", "", ""),
]


@pytest.fixture(scope="module")
def linker(tmp_path_factory):
    return build_entity_kb(tmp_path_factory.mktemp("types"), ROWS)


def test_a_record_keeps_the_users_words(linker):
    assert [linker.entity(id_).type for id_ in ("singer", "moon", "plain")] == ["person", "heavenly body", None]
    mentions = linker.link("Phobos is a moon of Mars, and Ganymede was a cup-bearer.").mentions
    assert [mention.type for mention in mentions if mention.entity] == ["heavenly body", None]


@pytest.mark.parametrize("strategy", ["ranker", "prior", "bm25", "sum", "nn"])
def test_every_strategy_keeps_to_the_types(linker, strategy):
    linker = linker.using(strategy=strategy)

    def search_ids(**filters):
        return {hit.entity.id for hit in linker.search("Mercury", **filters)} - {"moon"}

    assert search_ids(type="HEAVENLY BODY") == {"planet"}
    assert search_ids(type=["person", "project"]) == {"singer", "probe"}
    assert search_ids(type=["person", "project"], topic="700") == {"singer"}
    assert linker.link("Mercury", [(0, 7)], type="person").mentions[0].entity.id == "singer"


def test_an_unknown_type_is_an_error_that_lists_the_known(linker):
    with pytest.raises(
        InputError, match=r"(?i)no type 'persons'. Did you mean 'person'.*heavenly +body, person, project"
    ):
        linker.link_many(["Mercury"], type="persons")


def test_edits_change_the_types_that_a_kb_has(tmp_path):
    build_entity_kb(tmp_path, ROWS).close()
    edits = write_entities(tmp_path / "edits.csv", [("singer", "Mercury", "a singer of rock", "782", "", "musician")])
    operations.add([edits], tmp_path / "kb")
    linker = Linker.open(tmp_path / "kb")
    assert [hit.entity.id for hit in linker.using(strategy="bm25").search("Mercury", type="musician")] == ["singer"]
    with pytest.raises(InputError, match="no type 'person'"):
        linker.search("Mercury", type="person")


def test_every_format_shows_the_type(linker, cli):
    def get_output(format):
        return cli("link", "Phobos", "--type", "heavenly body", "--kb", linker.kb.generation.root, "--format", format)

    (mention,) = json.loads(get_output("jsonl").stdout)["mentions"]
    (row,) = csv.DictReader(io.StringIO(get_output("csv").stdout))
    assert mention["type"] == mention["entity"]["type"] == row["mention_type"] == row["entity_type"] == "heavenly body"
    assert "heavenly body" in get_output("table").stdout
    assert "itsrdf:taClassRef <urn:topiclink:type:heavenly%20body>" in get_output("nif").stdout


def get_mention_types(linker, text, *names):
    spans = [(text.rindex(name), text.rindex(name) + len(name)) for name in names]
    return [(mention.entity, mention.type) for mention in linker.link(text, spans).mentions]


def test_a_nil_mention_has_the_type_that_its_text_suggests(linker):
    text = "Helen Brakewell, who teaches at the Tarnmouth Institute of Design, was born in Ellingsford, Kent."
    actual = get_mention_types(linker, text, "Helen Brakewell", "the Tarnmouth Institute of Design", "Ellingsford")
    assert actual == [(None, "person"), (None, "organisation"), (None, "place")]


def test_a_last_name_has_the_type_of_the_whole_name(linker):
    assert get_mention_types(linker, "They believe in Ellingsford.", "Ellingsford") == [(None, "place")]
    text = "Helen Ellingsford is a painter. They believe in Ellingsford."
    assert get_mention_types(linker, text, "Helen Ellingsford", "Ellingsford") == [(None, "person")] * 2


@pytest.mark.parametrize("text", ["?!", "x", "’s", "A" * 500, "東京 😀"])
def test_any_span_can_be_typed(linker, text):
    assert linker.link(text, [(0, len(text))]).mentions[0].type


def test_a_callers_label_is_evidence(tmp_path):
    linker = build_entity_kb(tmp_path, [("band", "Wend", "", "", "", "band"), ("town", "Wend", "", "", "", "town")])

    def get_top_candidate(*label):
        (mention,) = linker.using(top=2).link("We like Wend.", [(8, 12, *label)]).mentions
        return mention.candidates[0].entity.id, mention.candidates[0].score

    assert (get_top_candidate("GPE")[0], get_top_candidate("ORG")[0]) == ("town", "band")
    assert get_top_candidate("ORG")[1] > get_top_candidate()[1] == get_top_candidate("MISC")[1]
