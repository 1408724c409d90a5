"""Large groups of homonyms are narrowed before they are scored. The entities are made up."""

import tracemalloc
from itertools import product

import numpy as np
import pytest

from tests.support.kbs import build_entity_kb
from topiclink import Linker
from topiclink.indexer import operations
from topiclink.linker.candidates.custom import lookup
from topiclink.linker.candidates.custom.source import CustomCandidateSource
from topiclink.linker.matching import matcher
from topiclink.linker.scoring.custom_features.context import ContextFeatureExtractor
from topiclink.records import Span
from topiclink.training.custom_scorer import LabelledText, WeightedLabel, build_ranking_datasets

OCCUPATIONS = ("baker", "dentist", "farmer", "lawyer", "nurse", "painter", "surgeon", "architect")
TOWNS = ["".join(letters).title() + "ton" for letters in product("bdfgklmnprstvz", "aeiou", "bdfgklmnpr", "a")]
BIOLOGIST = ("x", "John Smith", "marine biologist who studies octopuses and coral reefs")
BIOLOGIST_TEXT = "John Smith, the marine biologist, studies octopuses on coral reefs."


def describe_entity(index):
    return f"{OCCUPATIONS[index % 8]} from {TOWNS[index // 8]}"


def create_rows(count):
    years = (f"{1400 + index // 10}-{1450 + index // 10 + index % 10}" for index in range(count))
    return [(f"e{index}", "John Smith", f"{describe_entity(index)} ({dates})") for index, dates in enumerate(years)]


@pytest.fixture(scope="module", params=["built", "added"])
def linker(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("homonyms")
    rows = [*create_rows(2000), BIOLOGIST]
    build_entity_kb(directory, rows if request.param == "built" else [("z", "Zed Zulu")], vectors=False, language="en")
    if request.param == "added":
        operations.add([dict(zip(("id", "name", "description"), row, strict=True)) for row in rows], directory / "kb")
    operations.add({"id": "ship", "name": "John Smith", "type": "vessel"}, directory / "kb")
    return Linker.open(directory / "kb", top=1)


@pytest.fixture
def pair_counts(monkeypatch):
    counts = []
    fit_features = ContextFeatureExtractor.extract_fit_features

    def count_pairs(context, groups, *arguments):
        counts.append(len(groups))
        return fit_features(context, groups, *arguments)

    monkeypatch.setattr(ContextFeatureExtractor, "extract_fit_features", count_pairs)
    return counts


def test_scored_pairs_and_memory_are_bounded_and_the_description_decides(linker, pair_counts):
    indices = range(0, 2000, 21)
    tracemalloc.start()
    results = list(linker.link_many(f"We met John Smith, the {describe_entity(index)}." for index in indices))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [result.mentions[0].candidates[0].entity.id for result in results] == [f"e{index}" for index in indices]
    assert len(indices) <= sum(pair_counts) < 60 * len(indices)
    assert peak_bytes < 100e6


def test_a_distinctive_description_or_life_dates_link(linker):
    assert linker.link(BIOLOGIST_TEXT).mentions[0].entity.id == "x"
    for spans in (None, [(0, 22)]):
        assert linker.link("John Smith (1523-1577) was there.", spans).mentions[0].entity.id == "e1234"


@pytest.mark.parametrize("text", [BIOLOGIST_TEXT, "We met John Smith, the baker."])
def test_confidence_is_close_to_that_of_scoring_every_homonym(linker, monkeypatch, text):
    confidence = linker.link(text).mentions[0].confidence
    monkeypatch.setattr(lookup, "MAX_SCORED_HOMONYMS", 10_000)
    expected = Linker(linker.kb).link(text).mentions[0].confidence
    assert confidence == pytest.approx(expected, rel=0.3, abs=0.003)


def test_indistinguishable_homonyms_give_nil(linker):
    mention = linker.link("We met John Smith yesterday.").mentions[0]
    assert mention.entity is None
    assert 0 < mention.confidence < 0.02


def test_search_fills_its_limit_and_finds_the_one_entity_that_passes_a_filter(linker):
    assert len(linker.search("John Smith", limit=200)) == 200
    assert [hit.entity.id for hit in linker.search("John Smith", type="vessel")] == ["ship"]


def test_reconciliation_compares_few_homonyms(tmp_path, monkeypatch):
    linker = build_entity_kb(tmp_path, [*create_rows(300), ("accent", "Jöhn Smith")], vectors=False, language="en")
    compared_rows = []
    lived_otherwise = matcher._has_conflicting_years
    monkeypatch.setattr(
        matcher, "_has_conflicting_years", lambda *args: compared_rows.append(args[1]) or lived_otherwise(*args)
    )
    cells = "Smith, John, 1412-1465", "Jöhn Smith", "John Smith"
    dated, accented, ambiguous = (matcher.match_name(linker, cell) for cell in cells)
    assert [(hits[0].entity.id, is_match) for hits, is_match in (dated, accented)] == [("e123", True), ("accent", True)]
    assert not ambiguous[1]
    assert 0 < len(compared_rows) < 30


def test_a_shared_surname_has_only_the_candidate_that_is_named_in_full(tmp_path, pair_counts):
    rows = [(f"e{index}", f"{town} Smith", "", "", "", "person") for index, town in enumerate(TOWNS)]
    linker = build_entity_kb(tmp_path, rows, vectors=False).using(top=5)
    mentions = linker.link(f"We met {TOWNS[456]} Smith. Later Smith left.").mentions
    assert [[candidate.entity.id for candidate in mention.candidates] for mention in mentions] == [["e456"], ["e456"]]
    assert sum(pair_counts) < 10


def test_training_scores_a_bounded_list_that_has_the_gold_entity(tmp_path):

    kb = build_entity_kb(tmp_path, create_rows(300), vectors=False, language="en").kb
    texts = [LabelledText("John Smith left.", {Span(0, 10): f"e{index}"}, True) for index in range(100, 110)]
    source = CustomCandidateSource(kb, kb.name_variants, kb.language_stats)
    (lists,) = build_ranking_datasets(
        source, texts, lambda text_index, span, *_: WeightedLabel(texts[text_index].labels[span], 1)
    )
    assert lists.sizes.max() < 60
    assert lists.base_logits[lists.labels].tolist() == [0] * len(texts)
    assert np.exp(lists.base_logits).sum() == pytest.approx(300 * len(texts))
