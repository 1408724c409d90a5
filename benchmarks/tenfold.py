"""Build a KB from ten renamed copies of the sample: `python -m benchmarks.tenfold DATA WORK [INDEX_OPTION...]`.

It takes an hour and 40 GB of disk. It prints the CPU seconds of each stage, from which larger wikis are estimated.
"""

import lzma
import re
import subprocess
import sys
from pathlib import Path

import psutil

from benchmarks.measure import TOPICLINK_EXECUTABLE

COPY_COUNT = 10
# A title or link target without a namespace, up to its qualifier.
_TITLE_PATTERN = re.compile(rb'((?:\[\[|<title>|<redirect title=")[^\[\]|#:(<"]*[^\[\]|#:(<"\s;])(?= \(|[\]|#<"])')


def write_copies(sample_directory: Path, output_directory: Path) -> Path:
    """Each copy but the first appends its suffix to all titles and link targets, so piped anchors get ten meanings."""
    output_directory.mkdir(parents=True, exist_ok=True)
    for part in sorted(sample_directory.iterdir()):
        # A NUL byte marks the position of each suffix.
        template = _TITLE_PATTERN.sub(b"\\1\0", lzma.decompress(part.read_bytes()))
        for copy_index in range(COPY_COUNT):
            title_suffix = b"q%c" % (ord("a") + copy_index) if copy_index else b""
            xml = template.replace(b"\0", title_suffix).replace(b"<id>", b"<id>%d" % (copy_index + 10))
            (output_directory / f"{copy_index}-{part.stem}").write_bytes(xml)
    return output_directory


def print_stage_times(source: Path, kb: Path, *options: str) -> None:
    """Run `topiclink index`. Each unindented line on its stderr marks the start of a stage."""
    command = [TOPICLINK_EXECUTABLE, "index", source, "--kb", kb, "--partial", *options]
    process = psutil.Popen(command, stderr=subprocess.PIPE, text=True)
    stage = "Starting"
    stage_start_seconds = 0.0
    for line in process.stderr:
        # The lines of all sources count as one stage.
        next_stage = "Reading" if line.startswith("Reading") else line.strip()
        if next_stage == stage or line.startswith(" "):
            continue
        # The first four times are user and system time, of a process and of its terminated children.
        cpu_seconds = sum(sum(member.cpu_times()[:4]) for member in (process, *process.children(recursive=True)))
        print(f"| {stage} | {cpu_seconds - stage_start_seconds:,.0f} |", flush=True)
        stage = next_stage
        stage_start_seconds = cpu_seconds
    if process.wait():
        raise SystemExit(f"Failed: {command}")


def main(data_directory: Path, work_directory: Path, *options: str) -> None:
    source = write_copies(data_directory / "wikipedia", work_directory / "copies")
    print_stage_times(source, work_directory / "kb-tenfold", *options)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
