"""A document's topics."""

import pytest

from tests.support.kbs import build_entity_kb
from topiclink import Linker

PHILOSOPHY = (
    "Aristotle and other philosophers asked what virtue, knowledge and being are. Ethics and metaphysics are branches "
    "of philosophy, and logic is its tool. "
)
ROCKETS = (
    "Apollo 11 lifted off on a Saturn V rocket. The astronauts flew the spacecraft into lunar orbit, and NASA guided "
    "the lunar module to its landing on the Moon. "
)


@pytest.fixture(scope="module")
def linker(demo_kb):
    return Linker.open(demo_kb)


def get_divisions(linker, text, **options):
    return [topic.ddc for topic in linker.link(text, **options).topics]


def test_a_text_that_says_little_has_no_unlikely_topics(linker):
    assert get_divisions(linker, "A bus crash near the Serbian border killed twelve people.") == []


def test_topics_are_those_of_the_whole_text(linker):
    opening, rest = (PHILOSOPHY * 30)[:3000], (ROCKETS * 400)[:50_000]
    assert get_divisions(linker, opening)[0].startswith("1")
    assert get_divisions(linker, f"{opening}\n\n{rest}") == get_divisions(linker, rest) == ["620"]


def test_linked_entities_give_topics_without_a_model_unless_a_filter_chose_them(tmp_path):
    names = ["Phobos", "Deimos", "Ganymede", "Callisto", "Enceladus"]
    linker = build_entity_kb(
        tmp_path, [*((name, name, "a moon", "523") for name in names), ("a", "Aida", "an opera", "782")]
    )
    text = f"We observed {', '.join(names)} and then went to see Aida."
    assert linker.classifier is None
    assert get_divisions(linker, text) == ["520"]
    assert get_divisions(linker, text, topic="520") == get_divisions(linker, "We went home.") == []
