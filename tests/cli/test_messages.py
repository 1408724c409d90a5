"""The translation of parameter names in library messages to flags."""

import json

import pytest

import topiclink.cli.main  # noqa: F401  It registers the commands.
from topiclink.cli.messages import replace_parameters_with_flags


@pytest.mark.parametrize(
    ("library_text", "expected"),
    [
        ("`drop_sources`", "--drop-sources"),
        ("`public_columns`", "--public-column"),
        ("`keep_edits=True` or `keep_edits=False`", "--keep-edits or --drop-edits"),
        ("`text_fields`", "--text-field"),
        ("`vectors=False`", "--no-vectors"),
        ('`encoding="cp1252"`', "--encoding cp1252"),
        ("`topiclink upgrade --kb kb`", "`topiclink upgrade --kb kb`"),
        ("`former_ids`", "`former_ids`"),
        ("`subjects`", "`subjects`"),
    ],
)
def test_parameter_in_a_library_message_becomes_its_flag(library_text, expected):
    assert replace_parameters_with_flags(f"Set {library_text}.") == f"Set {expected}."


def test_a_failed_record_names_the_flag_in_the_results(demo_kb, cli, tmp_path):
    (tmp_path / "texts.csv").write_bytes(b"id,text\n1,it\x92s\n")
    result = cli("link", "--input", tmp_path / "texts.csv", "--encoding", "utf-8", "--kb", demo_kb, status=1)
    assert "--encoding" in json.loads(result.stdout)["error"]
