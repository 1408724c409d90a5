"""The generated reference pages are current and complete."""

from importlib import import_module
from pathlib import Path

import pytest
from typer.main import get_command

import topiclink
from tools import generate_reference
from tools.generate_reference import API_SECTIONS, REFERENCE_DIRECTORY, ApiEntry, render_pages
from topiclink.cli.main import app

API_ENTRIES = [entry for entries in API_SECTIONS.values() for entry in entries]


@pytest.mark.parametrize("file_name", ["cli.md", "python.md"])
def test_committed_page_is_up_to_date(tmp_path, file_name):
    generate_reference.main(tmp_path)
    expected = (tmp_path / file_name).read_text(encoding="utf-8")
    assert (REFERENCE_DIRECTORY / file_name).read_text(encoding="utf-8") == expected, "Run `make reference`."


def test_cli_page_has_every_option_under_its_command():
    page = render_pages()["cli.md"]
    pending_commands = [("topiclink", get_command(app))]
    while pending_commands:
        name, command = pending_commands.pop()
        section = page.split(f"## {name}\n")[1].split("\n##")[0]
        flags = [flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)]
        assert [flag for flag in flags if flag.startswith("--") and flag not in section] == []
        pending_commands += [(f"{name} {key}", value) for key, value in getattr(command, "commands", {}).items()]


def test_python_page_has_every_export_of_the_package():
    assert {f"topiclink.{name}" for name in topiclink.__all__} <= {entry.name for entry in API_ENTRIES}


def test_every_import_path_on_the_python_page_resolves():
    for entry in API_ENTRIES:
        if entry.name.startswith("topiclink."):
            module_name, _, name = entry.name.rpartition(".")
            assert getattr(import_module(module_name), name) is entry.definition


def test_google_style_docstring_becomes_markdown(monkeypatch):
    def count_rows(path: Path, *, limit: int | None = None, **options: str) -> int:
        """Count the id<TAB>text rows.

        Args:
            path: A table,
                in UTF-8.
            **options: Those of `open`.

        Returns:
            The count.
        """

    monkeypatch.setattr(generate_reference, "API_SECTIONS", {"Tables": [ApiEntry("topiclink.count_rows", count_rows)]})
    assert render_pages()["python.md"].endswith(
        "```python\ncount_rows(path: Path, *, limit: int | None = None, **options: str) -> int\n```\n\n"
        "Count the id\\<TAB>text rows.\n\n"
        "**Args:**\n\n- `path`: A table, in UTF-8.\n- `**options`: Those of `open`.\n\n"
        "**Returns:** The count.\n"
    )


def test_missing_member_is_an_error(monkeypatch):
    entry = ApiEntry("topiclink.Linker", topiclink.Linker, ["unknown"])
    monkeypatch.setattr(generate_reference, "API_SECTIONS", {"Linking": [entry]})
    with pytest.raises(AttributeError, match="Linker has no attribute 'unknown'"):
        render_pages()
