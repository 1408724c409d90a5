import shutil

from tests.support.server import serve_kb
from topiclink.indexer.operations import add


def test_a_served_model_answers_a_batch_and_reflects_kb_edits(kb, model, tmp_path):
    kb_copy = shutil.copytree(kb, tmp_path / "kb")
    with serve_kb(kb_copy, "--subjects", model) as client:

        def post_document(document, **options):
            return client.post("/subjects", json=document, params={"top": 1, **options}).json()

        failure, result = post_document([{"text": 1}, {"id": 7, "title": "prime integers"}])
        assert "error" in failure and (result["id"], [item["title"] for item in result["subjects"]]) == (
            7,
            ["Zahlentheorie"],
        )
        responses = (post_document({"text": "Stern", "ddc": number}, use_ddc=True) for number in ("523.8", "053"))
        assert [item["subjects"][0]["id"] for item in responses] == ["star", "magazine"]
        assert post_document({"text": "Fähren"})["subjects"] == []
        add([{"id": "ferry", "name": "Fähre"}], kb_copy)
        assert post_document({"text": "Fähren"})["subjects"][0]["id"] == "ferry"
        assert post_document({"text": "Fähren"}, top=0)["status"] == 400
