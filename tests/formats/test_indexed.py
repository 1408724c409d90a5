import pytest

from tests.support.samples import write_file
from topiclink.errors import InputError
from topiclink.formats.indexed import is_annif_corpus, read_indexed

SUBJECTS = ("urn:1", "urn:2")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"text": "Old ferries", "subjects": ["urn:1", "urn:2"]}'),
        ("a.jsonl", '{"text": "Old ferries", "categories": ["urn:1", "urn:2"]}'),
        ("a.csv", "text;Subjects\nOld ferries;urn:1|urn:2\n"),
        ("annif.tsv", "Old ferries\t<urn:1> <urn:2>\n\n"),
        ("annif.csv", "document_id,text,subject_uris\nd1,Old ferries,<urn:1> urn:2\n"),
        ("annif.jsonl", '{"text": "Old ferries", "subjects": [{"uri": "urn:1", "label": "a"}, {"label": "urn:2"}]}'),
    ],
)
def test_each_format_gives_the_same_record(tmp_path, name, content):
    assert [(record.text, record.categories) for record in read_indexed(write_file(tmp_path / name, content))] == [
        ("Old ferries", SUBJECTS)
    ]


def test_annif_full_text_directory(tmp_path):
    files = {"a.txt": "Ferries", "a.tsv": "<urn:1>\tferries\n<urn:2>\tships\n", "b.txt": "Oars", "b.key": "oars\n"}
    for name, content in files.items():
        write_file(tmp_path / name, content)
    assert is_annif_corpus(tmp_path)
    assert [(record.id, record.categories) for record in read_indexed(tmp_path)] == [
        ("a.txt", SUBJECTS),
        ("b.txt", ("oars",)),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "Ferries\t<urn:1>\nOars\n", "line 2: Expected a text, a tab"),
        ("a.jsonl", '{"text": "Ferries"}', "line 1: .*subjects"),
        ("a.jsonl", '{"body": "Ferries", "subjects": []}', "line 1: There is no field 'text'"),
        ("a.jsonl", '{"text": "Ferries", "subjects": [{"x": 1}]}', "line 1: .*an object"),
    ],
)
def test_invalid_record_is_reported_with_its_line(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        list(read_indexed(write_file(tmp_path / name, content)))
