"""Small made-up files of the kinds that users have."""

from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "samples"


def write_file(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
