"""The contract between the pipeline and a strategy, and the name cache of the candidate sources."""

import sys
from dataclasses import FrozenInstanceError
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.kbs import build_entity_kb
from topiclink import Linker, Scored
from topiclink.errors import InputError
from topiclink.indexer.operations import correct
from topiclink.linker.candidates.source import NameCache


def test_a_strategy_gets_an_immutable_passage_with_final_spans(tmp_path, monkeypatch):
    passages = []

    def record_passage(passage):
        passages.append(passage)
        return [Scored(np.empty(0, int), np.empty(0)) for _ in passage.spans]

    monkeypatch.setitem(sys.modules, "plugin", SimpleNamespace(record=record_passage, omit=lambda passage: []))
    build_entity_kb(tmp_path, [("s", "photosynthesis"), ("o", "Kestrel Orbital")], vectors=False).close()
    correct({"name": "the bird", "id": "o", "rule": "always"}, tmp_path / "kb")
    linker = Linker.open(tmp_path / "kb", strategy="plugin:record")
    list(linker.link_many(["", "We met Kestrel Orbital.", "In spring, photosynthesis feeds the bird."]))
    assert [passage.names for passage in passages] == [["Kestrel Orbital"], ["photosynthesis", "the bird"]]
    assert passages[1].types.probabilities.shape == (2, 6)
    with pytest.raises(FrozenInstanceError):
        passages[0].spans = ()
    with pytest.raises(InputError, match="one Scored for each"):
        linker.using(strategy="plugin:omit").link("We met Kestrel Orbital.")


def test_the_name_cache_computes_a_name_once_for_each_option_until_it_overflows():
    calls = []

    def compute(names):
        calls.append(names)
        return map(str.upper, names)

    cache = NameCache(max_size=3)
    assert cache.get_or_compute(["a", "b", "a"], 0, compute) == ["A", "B", "A"]
    for names, options in ((["b", "c"], 0), (["a"], 1), (["a"], 0)):
        cache.get_or_compute(names, options, compute)
    assert calls == [["a", "b"], ["c"], ["a"], ["a"]]
