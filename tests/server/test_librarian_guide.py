import csv
import json
import socket

import pymarc

from tests.support import dewey, headings
from tests.support.guides import DOCS, run_guide
from tests.support.kbs import write_entities

# Simulates the guide's manual step: filling in the review sheet.
FILL_SHEET_COMMAND = """python -c '
import csv
rows = list(csv.DictReader(open("unsure.csv", encoding="utf-8-sig")))
decided = ({**row, "decision": "398.2; 641", "headings": "a"}.values() for row in rows)
with open("unsure.csv", "w", encoding="utf-8") as sheet:
    csv.writer(sheet).writerows([rows[0], *decided])
'
"""


def test_librarian_guide_runs_end_to_end(tmp_path):
    headings.write_records(tmp_path / "catalogue.jsonl", headings.make_indexed_records())
    new_records = [
        dewey.make_marc_record("sure", dewey.WORDS["523.4"]),
        dewey.make_marc_record("unsure", "Märchen", dewey.make_field("520", "  ", "aVom Kochen")),
    ]
    (tmp_path / "new.xml").write_bytes(
        b"<collection>%b</collection>" % b"".join(map(pymarc.record_to_xml, new_records))
    )
    write_entities(tmp_path / "gnd-subjects.csv", [(entry["id"], entry["name"]) for entry in headings.VOCABULARY])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    guide = (DOCS / "guides" / "librarian.md").read_text("utf-8").replace("8000", str(port))
    (tmp_path / "guide.md").write_text(
        guide.replace("topiclink ddc review", f"{FILL_SHEET_COMMAND}topiclink ddc review"), "utf-8"
    )

    output = run_guide(tmp_path / "guide.md", tmp_path, {"no_proxy": "127.0.0.1"})

    with (tmp_path / "unsure.csv").open(encoding="utf-8-sig") as sheet:
        assert [row["id"] for row in csv.DictReader(sheet)] == ["unsure"]
    confident_record, reviewed_record = pymarc.parse_xml_to_array(str(tmp_path / "final.xml"))
    assert {field["a"] for field in confident_record.get_fields("082", "650")} == {"523", "Planet", "Astronomie"}
    assert [field["a"] for field in reviewed_record.get_fields("082", "083", "650")] == ["398.2", "641", "Kochen"]
    assert (reviewed_record["082"]["2"], reviewed_record["650"]["0"], reviewed_record["650"]["2"]) == (
        "23/ger",
        "(DE-588)4031445-5",
        "gnd",
    )
    assert {
        field["q"] for record in (confident_record, reviewed_record) for field in record.get_fields("082", "883")
    } == {"DE-89"}
    (top_candidate,) = json.loads(output.splitlines()[-1])["q0"]["result"]
    assert (top_candidate["id"], top_candidate["match"]) == ("4043793-0", True)
