import pickle
import subprocess
import sys

import pytest
import spacy
from spacy.tokens import DocBin

from topiclink import Linker

TEXT = "📚 Albert Einstein met Xyzzy Plugh in 1969, when Apollo flew its crew to the Moon."
LABELS = {"Albert Einstein": "PERSON", "Xyzzy Plugh": "PERSON", "1969": "DATE", "Apollo": "PRODUCT"}


def create_pipeline(kb, **config):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": label, "pattern": name} for name, label in LABELS.items()])
    nlp.add_pipe("topiclink", config={"kb": str(kb), **config})
    return nlp


@pytest.fixture(scope="module")
def nlp(demo_kb):
    return create_pipeline(demo_kb)


def get_kb_ids(doc):
    return [(ent.text, ent.kb_id_) for ent in doc.ents]


def test_ents_have_the_linker_results(nlp, demo_kb):
    doc = nlp(TEXT)
    assert get_kb_ids(doc)[:3] == [("Albert Einstein", "Albert Einstein"), ("Xyzzy Plugh", "NIL"), ("1969", "NIL")]
    assert [ent.label_ for ent in doc.ents] == list(LABELS.values())
    linkable_ents = [ent for ent in doc.ents if ent.label_ != "DATE"]
    expected = (
        Linker.open(demo_kb).link(TEXT, [(ent.start_char, ent.end_char, ent.label_) for ent in linkable_ents]).to_dict()
    )
    assert [ent._.link for ent in linkable_ents] == expected["mentions"] and doc.ents[2]._.link is None
    assert doc._.topics == expected["topics"]


def test_pipe_matches_single_calls(nlp):
    texts = [TEXT, "", "Aristotle is not marked.", "Apollo"]
    assert [get_kb_ids(doc) for doc in nlp.pipe(texts, batch_size=3)] == [get_kb_ids(nlp(text)) for text in texts]
    assert get_kb_ids(nlp(texts[2])) == []


def test_config_is_passed_to_the_linker(demo_kb):
    doc = create_pipeline(demo_kb, topic=["290"], strategy="prior", labels_discard=["PERSON"])(TEXT)
    assert (get_kb_ids(doc)[0], get_kb_ids(doc)[3]) == (("Albert Einstein", "NIL"), ("Apollo", "Apollo"))
    assert doc.ents[3]._.link["confidence"] is None


def test_find_mentions_detects_spans(demo_kb):
    nlp = spacy.blank("en")
    nlp.add_pipe("topiclink", config={"kb": str(demo_kb), "find_mentions": True})
    doc = nlp("Albert Einstein never visited Alaska.")
    assert get_kb_ids(doc) == [("Albert Einstein", "Albert Einstein"), ("Alaska", "Alaska")]
    assert [(ent.label_, ent._.link["type"]) for ent in doc.ents] == [("PERSON", "person"), ("PLACE", "place")]
    assert not nlp("").ents


def test_span_group_may_overlap_and_ents_are_unchanged(demo_kb):
    nlp = create_pipeline(demo_kb, spans_key="names", type="person")
    doc = nlp.make_doc("Albert Einstein never visited Alaska.")
    doc.spans["names"] = [doc[0:2], doc[1:2], doc[4:5]]
    doc.spans["names"].attrs["scores"] = [1, 2, 3]
    group = nlp(doc).spans["names"]
    assert [span.kb_id_ for span in group] == ["Albert Einstein", "Albert Einstein", "NIL"]
    assert (group[1]._.link["text"], group.attrs["scores"]) == ("Einstein", [1, 2, 3])
    assert get_kb_ids(doc) == [("Albert Einstein", "")]


def test_docs_are_serializable_and_the_pipeline_is_picklable(nlp):
    doc = nlp(TEXT)
    (loaded,) = DocBin().from_bytes(DocBin(docs=[doc], store_user_data=True).to_bytes()).get_docs(nlp.vocab)
    assert get_kb_ids(loaded) == get_kb_ids(doc) == get_kb_ids(pickle.loads(pickle.dumps(nlp))(TEXT))
    assert loaded.ents[0]._.link["entity"]["title"] == "Albert Einstein"


def test_saved_pipeline_loads_through_the_entry_point(nlp, tmp_path):
    nlp.to_disk(tmp_path)
    script = f"""
import spacy, sys
spacy.blank("en")
assert "topiclink.linker" not in sys.modules
print(spacy.load({str(tmp_path)!r})("Albert Einstein").ents[0].kb_id_)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "Albert Einstein\n"
