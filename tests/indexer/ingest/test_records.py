"""The inferred properties of an entity file: its subjects, its capitals and its language."""

import pytest

from tests.support.kbs import build_entity_kb, build_kb
from topiclink.indexer.ingest.records import infer_record_flags
from topiclink.records import EntityRecord

TERMS = [
    f"{organ} {condition}"
    for organ in ("Kidney", "Liver", "Skin", "Bone", "Lung")
    for condition in ("Diseases", "Neoplasms", "Injuries", "Failure")
]


@pytest.mark.parametrize(
    ("type_name", "expected"), [("watermill", False), ("terminal", False), ("Subject heading", True), ("topics", True)]
)
def test_only_a_subject_type_marks_a_record_as_a_subject(tmp_path, type_name, expected):
    kb = build_entity_kb(tmp_path, [("m", "Old Mill", "", "", "", type_name)], vectors=False).kb
    assert kb.get_records([0])[0].subject == expected


def test_terms_at_the_top_of_a_file_do_not_mark_its_names_as_subjects():
    names = [
        *(f"Kidney disease {number}" for number in range(1200)),
        *(f"Ingrid Solheim {number}" for number in range(3000)),
    ]
    assert not any(record.subject for record in infer_record_flags((EntityRecord(name, name) for name in names), "en"))


@pytest.mark.parametrize("type_name", ["", "disease"])
def test_vocabulary_terms_match_running_text_in_any_case(tmp_path, type_name):
    linker = build_entity_kb(tmp_path, [(name, name, "", "", "", type_name) for name in TERMS], vectors=False)
    mentions = linker.link("She had a kidney disease, and later liver failure.").mentions
    assert [mention.entity.id for mention in mentions] == ["Kidney Diseases", "Liver Failure"]


def test_a_file_in_capitals_is_read_as_words_and_names(tmp_path):
    terms = [(name, name, "", "", "", "subject") for name in ("HEART DISEASES", "ACNE", "FEVER", "ALL")]
    linker = build_entity_kb(tmp_path, [*terms, ("s", "INGRID SOLHEIM", "", "", "", "person")], vectors=False)
    mentions = linker.link("We know that Ingrid Solheim treats all heart diseases, acne and fever.").mentions
    assert [mention.entity.id for mention in mentions] == ["s", "HEART DISEASES", "ACNE", "FEVER"]


def test_a_list_of_acronyms_keeps_its_case(tmp_path):
    linker = build_entity_kb(tmp_path, [(name, name, "", "", "", "subject") for name in ("AIDS", "PET")], vectors=False)
    assert [mention.text for mention in linker.link("He said that hearing aids do not cure AIDS.").mentions] == ["AIDS"]


@pytest.mark.parametrize(
    ("language", "description"),
    [
        ("en", "secondary school in Kent"),
        ("de", "Gymnasium in der Altstadt von Kassel"),
        ("fr", "lycée public de la ville de Lyon"),
        ("es", "escuela secundaria pública situada cerca del centro histórico"),
    ],
)
def test_the_language_is_detected_from_descriptions(tmp_path, language, description):
    rows = [(f"s{number}", f"Schubert {number}", description) for number in range(8)]
    assert build_entity_kb(tmp_path, rows, vectors=False).kb.language == language


def test_the_gnd_is_german(tmp_path):
    (tmp_path / "gnd.ttl").write_text(
        "<https://d-nb.info/gnd/1-1> "
        "<https://d-nb.info/standards/elementset/gnd#preferredNameForThePerson> 'Woolf, V.' ."
    )
    assert build_kb(tmp_path, tmp_path / "gnd.ttl", vectors=False).kb.language == "de"
