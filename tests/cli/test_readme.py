"""The README's first example prints the output that the README shows."""

import re
import shlex
from pathlib import Path

README = Path(__file__).parents[2] / "README.md"


def test_first_example_prints_the_documented_output(cli, tmp_path):
    session = re.search(r"```console\n(.*?)```", README.read_text(encoding="utf-8"), re.DOTALL)[1]
    # Each step is a command line and its output.
    cat_step, index_step, link_step = (step.split("\n", 1) for step in session.split("$ ")[1:])
    _, entity_csv = cat_step
    index_command, _ = index_step
    link_command, expected_output = link_step
    (tmp_path / "library.csv").write_text(entity_csv, encoding="utf-8")
    cli(*shlex.split(index_command)[1:], cwd=tmp_path)
    result = cli(*shlex.split(link_command)[1:], "--format", "table", cwd=tmp_path)
    assert result.stdout.split() == expected_output.split()
