from tests.support import smallwiki
from tests.support.kbs import build_entity_kb
from tests.support.sparql import serve_endpoint
from topiclink.indexer.ingest.labels import merge_labels


def test_a_failed_endpoint_loses_neither_stored_labels_nor_those_of_a_table(tmp_path):
    items = str(smallwiki.write_wikidata_triples(tmp_path))
    table = tmp_path / "table.csv"
    table.write_text("id,ddc\nQ1,292.2\n")
    generation = build_entity_kb(tmp_path, [("Q1", "Mars")], labels=[str(table)], vectors=False).kb.generation
    table.write_text("id,ddc\nQ7,004.6\n")
    assert merge_labels(generation, [items])["Q1"] == ("52343", "919923")
    with serve_endpoint(tamper=lambda body: (403, b"")) as broken_url:
        assert merge_labels(generation, [broken_url, items])["Q1"] == ("2922", "52343", "919923")
        assert merge_labels(generation, [broken_url, str(table)]) == {"Q1": ["2922"], "Q7": ("0046",)}
