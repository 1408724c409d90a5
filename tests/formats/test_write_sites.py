"""Code that writes a user's file must go through the data loss check. A new writer fails here until it does."""

import ast
from pathlib import Path

import pytest

import topiclink

SOURCE_ROOT = Path(topiclink.__file__).parent
# These write only a KB's new artifacts and scratch files, downloads, or topiclink's state files.
INTERNAL_WRITERS = (
    "indexer/",
    "training/paragraphs.py",
    "kb/",
    "storage/",
    "linker/scoring/ranker_weights.py",
    "ml/mlp.py",
    "downloads/",
    "servers.py",
    "search/polling.py",
    "ddc/model/fasttext.py",
)
WRITE_FUNCTIONS = {"write_atomically", "write_text", "write_bytes", "savefig", "savez", "tofile", "copyfile", "rmtree"}


def is_unchecked_writer(source):
    names = set()
    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        modes = [argument.value for argument in arguments if isinstance(argument, ast.Constant)]
        names.add("write_bytes" if name == "open" and {"w", "wb", "wt", "w+", "w+b"}.intersection(modes) else name)
    return bool(names & WRITE_FUNCTIONS) and "check_data_loss" not in names


@pytest.mark.parametrize("source", ["write_atomically(path)", "path.write_text('')", "open(path, mode='wb')"])
def test_an_unchecked_write_is_detected(source):
    assert is_unchecked_writer(source)
    assert not is_unchecked_writer(f"check_data_loss(losses); {source}")


def test_every_writer_uses_write_output_or_checks_for_data_loss():
    modules = (path.relative_to(SOURCE_ROOT).as_posix() for path in SOURCE_ROOT.rglob("*.py"))
    external_modules = (module for module in modules if not module.startswith(INTERNAL_WRITERS))
    assert [module for module in external_modules if is_unchecked_writer((SOURCE_ROOT / module).read_text())] == []
