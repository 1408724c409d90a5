from pathlib import Path

import pytest

from tests.support.kbs import build_entity_kb, build_kb
from topiclink import Linker
from topiclink.indexer.operations import correct
from topiclink.linker import rules

CASES = Path(__file__).parent / "custom" / "cases"


@pytest.fixture(scope="module")
def linker(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rules")
    build_kb(directory, CASES / "punct-entities.csv", CASES / "roundtrip-entities.csv", vectors=False)
    names = {"C++": "cpp", "C#": "cs", "Yahoo!": "yahoo", "blue-sky lab": "-17"}
    extra_rules = [{"name": name, "id": entity_id, "rule": "always"} for name, entity_id in names.items()]
    correct([CASES / "punct-rules.csv", *extra_rules], directory / "kb")
    return Linker.open(directory / "kb", top=1)


def get_corrected_links(linker, text, spans=None):
    mentions = (mention for mention in linker.link(text, spans).mentions if mention.entity)
    return [(mention.text, mention.entity.id) for mention in mentions if "correction" in mention.candidates[0].features]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("He mended the fishing net.", []),
        ("See example.net for the NET result.", []),
        ("We build on .NET and (.net).", [(".NET", "net"), (".net", "net")]),
        ("The U.S. told us and the W.H.O. who won.", [("U.S.", "us"), ("W.H.O.", "who")]),
        ("Give u s a call, or w/h/o.", []),
        ("She writes C, C++ and C#.", [("C++", "cpp"), ("C#", "cs")]),
        ("A yahoo joined Yahoo! in May.", [("Yahoo!", "yahoo")]),
        ("The Blue Sky Lab is a blue-sky lab.", [("Blue Sky Lab", "-17"), ("blue-sky lab", "-17")]),
    ],
)
def test_a_rule_requires_the_significant_punctuation_of_its_name(linker, text, expected):
    assert get_corrected_links(linker, text) == expected


def test_a_given_span_may_leave_out_the_punctuation_that_the_text_has(linker):
    spans = [(0, 4), (1, 4), (11, 14)]
    assert get_corrected_links(linker, ".NET, or a net", spans) == [(".NET", "net"), ("NET", "net")]


def test_a_mention_reads_only_the_near_rules_of_its_sentence(tmp_path, monkeypatch):
    build_entity_kb(tmp_path, [(f"e{index}", "John Smith") for index in range(3)], vectors=False)
    rows = [{"name": "John Smith", "id": f"e{n % 3}", "rule": "always", "near": f"room{n}"} for n in range(1000)]
    correct([*rows, {"name": "John Smith", "id": "e1", "rule": "never", "near": "never"}], tmp_path / "kb")
    sentences_read, collect = [], rules.RuleMatcher._collect_near_stems
    monkeypatch.setattr(
        rules.RuleMatcher, "_collect_near_stems", lambda *args: sentences_read.append(1) or collect(*args)
    )
    text = "John Smith is in room7. John Smith left room999 for room5. John Smith is never in room7."
    mentions = Linker.open(tmp_path / "kb").link(text).mentions
    assert [mention.entity and mention.entity.id for mention in mentions] == ["e1", "e0", None]
    assert len(sentences_read) <= 2 * len(mentions)
