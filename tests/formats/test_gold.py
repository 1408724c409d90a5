import pytest

from topiclink.errors import InputError
from topiclink.formats.gold import read_gold
from topiclink.records import Document, Span


def build_annotation(mention, title, offset):
    fields = {"mention": mention, "wikiName": title, "offset": offset, "length": len(mention)}
    return "<annotation>" + "".join(f"<{tag}>{value}</{tag}>" for tag, value in fields.items()) + "</annotation>"


def count_mentions(gold):
    """Return the number of linked mentions and the number of NIL mentions."""
    names = [name for document in gold.documents for name in document.gold]
    return len(names) - names.count(None), names.count(None)


def test_every_wned_annotation_is_kept_or_counted(tmp_path):
    (tmp_path / "RawText").mkdir()
    (tmp_path / "RawText" / "a").write_bytes("\ufeffOslo\r\nAT&amp;T, Bob, Eve".encode())
    (tmp_path / "RawText" / "unlisted").write_text("Bonn")
    oslo = build_annotation("Oslo", "Oslo", 1)
    others = [("AT&amp;T", "AT&amp;T", 7), ("Bob", "NIL", 14), ("Eve", "", 22), ("Rome", "Rome", 1), ("Oslo", "X", "?")]
    entries = [
        ("a", oslo),
        ("a", oslo + "".join(build_annotation(*fields) for fields in others)),
        ("missing", oslo * 2),
    ]
    xml = "".join(f'<document docName="{name}">{body}</document>' for name, body in entries)
    (tmp_path / "tiny.xml").write_text(f"<tiny>{xml}</tiny>")
    (gold,) = read_gold(tmp_path)
    (document,) = gold.documents
    assert [document.text[start:end] for start, end in document.mentions] == ["Oslo", "AT&amp;T", "Bob", "Eve"]
    assert (gold.name, document.gold) == ("tiny", ("Oslo", "AT&T", None, None))
    assert gold.notes == {
        "repeated: counted once": 1,
        "repaired: span moved onto the mention": 1,
        "dropped: the mention is not at its offsets": 2,
        "dropped: the text is missing": 2,
    }


def test_every_nif_annotation_is_kept_or_counted(tmp_path):
    (tmp_path / "a.ttl").write_text("""
        @prefix nif: <http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#> .
        @prefix its: <http://www.w3.org/2005/11/its/rdf#> .
        <urn:d> nif:isString "Oslo Bob" .
        <urn:1> nif:referenceContext <urn:d> ; nif:beginIndex 0 ; nif:endIndex 4 ;
            its:taIdentRef <http://dbpedia.org/resource/Oslo>, <http://www.wikidata.org/entity/Q585> .
        <urn:2> nif:referenceContext <urn:d> ; nif:beginIndex 5 ; nif:endIndex 8 .
        <urn:3> nif:referenceContext <urn:missing> ; its:taIdentRef <urn:x> .
        <urn:4> nif:referenceContext <urn:d> ; its:taIdentRef <urn:x> .
    """)
    (gold,) = read_gold(tmp_path / "a.ttl")
    assert gold.documents == [Document("Oslo Bob", "urn:d", (Span(0, 4),), ("Oslo",))]
    assert gold.notes == {
        "repaired: the first of several entities taken": 1,
        "dropped: no itsrdf:taIdentRef": 1,
        "dropped: the text is missing": 1,
        "dropped: the mention is not at its offsets": 1,
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"id": "d", "text": "Oslo"}', "'d' lacks gold"),
        ("a.jsonl", '{"text": "Oslo", "mentions": [{"start": 0, "end": 4}]}', "lacks gold"),
        ("a.jsonl", '\n{"text": "Oslo", "mentions": [{"start": 0, "end": 9, "gold": "A"}]}', "line 2: Mention 1"),
        ("a.jsonl", '{"text": "Oslo", "mentions": []}', "no gold mentions"),
        ("a.xml", "<a>\n<b></a>", "line 2: Not valid XML"),
        ("a.xml", "<a/>", "no RawText directory"),
    ],
)
def test_invalid_gold_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_gold(tmp_path / name)


def test_directory_without_gold_is_refused(tmp_path):
    with pytest.raises(InputError, match="No gold here"):
        read_gold(tmp_path)


def test_mention_counts_of_the_wned_sets(data):
    sets = {gold.name: gold for gold in read_gold(data / "gold" / "wned")}
    assert {name: count_mentions(gold) for name, gold in sets.items()} == {
        "ace2004": (257, 49),
        "aquaint": (727, 0),
        "clueweb": (11_154, 0),
        "msnbc": (656, 83),
        "wikipedia": (6_793, 0),
    }
    assert sets["wikipedia"].notes == {"repeated: counted once": 6_821 - 6_793}


def test_document_and_mention_counts_of_the_tuning_sets(data):
    sets = [*read_gold(data / "gold" / "nif"), *read_gold(data / "gold" / "news-2025.jsonl")]
    assert {gold.name: (len(gold.documents), *count_mentions(gold)) for gold in sets} == {
        "RSS-500": (500, 524, 476),
        "Reuters-128": (128, 650, 230),
        "news-2025": (975, 4_796, 0),
    }
