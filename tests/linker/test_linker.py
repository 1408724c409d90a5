import json
from dataclasses import replace

import numpy as np
import pytest

from tests.support.kbs import build_entity_kb
from topiclink import Document, Linker
from topiclink.errors import InputError, StoreError
from topiclink.indexer.operations import index, remove
from topiclink.linker.scoring.ranker import Ranker
from topiclink.linker.scoring.ranker_weights import PRETRAINED_RANKER_PATH, RankerWeights
from topiclink.ml.mlp import MLP


@pytest.fixture
def linker(tmp_path):
    return build_entity_kb(tmp_path, [("c1", "Oslo"), ("s1", "Bergen"), ("c2", "Bergen")], vectors=False)


def test_leaving_a_with_block_releases_the_generation(linker, tmp_path):
    with linker as opened:
        remove("s1", tmp_path / "kb")
        assert opened.entity("s1").title == "Bergen"
        assert len(list(tmp_path.glob("kb/generations/*"))) == 2
    remove("c2", tmp_path / "kb")
    assert len(list(tmp_path.glob("kb/generations/*"))) == 1


def test_an_entity_is_looked_up_by_id_or_name(linker):
    assert (linker.entity("c1").title, linker.entity("Oslo").id, linker.entity("Molde")) == ("Oslo", "c1", None)
    with pytest.raises(InputError, match="name of c2, s1"):
        linker.entity("Bergen")


def test_a_misspelt_option_is_an_error_even_without_a_value(linker, tmp_path):
    for value in (0.5, None):
        with pytest.raises(InputError, match="Did you mean 'threshold'"):
            linker.using(treshold=value)
    with pytest.raises(InputError, match="Did you mean 'dictionary'"):
        linker.using(spotter="dictonary")
    with pytest.raises(InputError, match="Did you mean 'language'"):
        index([tmp_path / "entities.csv"], tmp_path / "kb", langauge="de")


@pytest.mark.parametrize("document", ["Oslo", {"text": "Oslo"}, Document("Oslo")])
def test_link_many_refuses_a_single_document(linker, document):
    with pytest.raises(InputError, match="in a list"):
        linker.link_many(document)


def test_workers_use_the_linkers_ranker(demo_kb):
    pretrained = RankerWeights.load(PRETRAINED_RANKER_PATH)
    kb = Linker.open(demo_kb).kb
    zeroed = replace(pretrained.context, parameters=[np.zeros_like(layer) for layer in pretrained.context.parameters])
    linker = Linker(kb, ranker=Ranker(kb, replace(pretrained, context=zeroed)))
    texts = ["Apollo flew to the Moon."] * 401
    assert list(linker.link_many(texts, workers=2)) == list(linker.link_many(texts))
    assert linker.link(texts[0]) != Linker(kb).link(texts[0])


def test_features_and_weights_must_fit_each_other(tmp_path):
    stored = json.loads(PRETRAINED_RANKER_PATH.read_text())
    stored["names"]["features"][0] = "gone"
    with pytest.raises(StoreError, match="features gone, prior"):
        RankerWeights.parse(json.dumps(stored), tmp_path)
    network = MLP(["old"], np.zeros(1), np.ones(1), [np.ones((1, 1)), np.zeros(1)])
    with pytest.raises(ValueError, match="'new'"):
        network.stack_features({"old": np.ones(1), "new": np.ones(1)})


def test_a_text_links_the_same_alone_and_at_any_index_in_a_batch(demo_kb):
    texts = ["Q", "Plato", "?!", "met Zorblatt", "Quux Ltd and A", "", "Lincoln. Abraham Lincoln went to Xi"]
    documents = [*texts, *({"text": text, "mentions": [{"start": 0, "end": len(text)}]} for text in texts if text)]
    linker = Linker.open(demo_kb, top=3)
    alone = [next(linker.link_many([item])).mentions for item in documents]
    assert [item.mentions for item in linker.link_many(documents)] == alone
    assert [item.mentions for item in linker.link_many(documents[::-1])] == alone[::-1]
