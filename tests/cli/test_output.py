"""How results are written to stdout."""

import subprocess
import sys

import pytest
import typer

from topiclink.cli.output import print_links, print_rows
from topiclink.records import Document, Entity, Failure, LinkedDocument, Mention


def test_table_interprets_no_markup_or_control_characters(capsys):
    entity = Entity("Q1", "[bold]Oslo[/bold]", description="red \x1b[31m\u202e")
    mentions = (Mention(0, 4, "Oslo", 0.5, entity), Mention(5, 8, "Bob", None, None))
    print_links([LinkedDocument(Document("Oslo Bob"), (), mentions)], "table")
    header, _, oslo, bob = (line.split() for line in capsys.readouterr().out.splitlines())
    assert header == ["span", "mention", "confidence", "entity", "description"]
    assert oslo == ["0-4", "Oslo", "0.500", "[bold]Oslo[/bold]", "[Q1]", "red", "\ufffd[31m\ufffd"]
    assert bob == ["5-8", "Bob", "NIL"]


def test_failure_is_written_in_order_and_sets_the_exit_status(capsys, caplog):
    with pytest.raises(typer.Exit) as exit_info:
        print_rows([Failure(1, "line 1: bad"), {"id": 2}])
    assert capsys.readouterr().out == '{"id": 1, "error": "line 1: bad"}\n{"id": 2}\n'
    assert exit_info.value.exit_code == 1
    assert "line 1: bad" in caplog.text


def test_output_is_utf8_in_any_locale_and_a_closed_pipe_is_no_error():
    script = (
        "import itertools; from topiclink.cli import output; output.print_rows(itertools.repeat({'id': chr(0x141)}))"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env={"PYTHONIOENCODING": "cp1252"}, **pipes) as process:
        assert process.stdout.readline().decode() == '{"id": "Ł"}\n'
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
