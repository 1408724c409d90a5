"""Run the benchmark jobs, and print their results as one Markdown table."""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.measure import run_job

# The order matters: `scale` builds the full sample's KB, which the jobs from `speed` on read.
JOBS = (
    "wikitext", "counting", "classifier", "subjects", "categories", "scale", "edits", "speed", "linking", "commands",
    "cluster", "finding", "packs", "homonyms",
)  # fmt: skip
COLUMN_TITLES = {
    "job": "Job",
    "peer": "Against",
    "ours": "Ours",
    "theirs": "Theirs",
    "unit": "Unit",
    "ratio": "Ratio",
    "peak_mb": "Peak MB",
}


def format_cell(value: object) -> str:
    if isinstance(value, float | int):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return str(value or "")


def main(data_directory: Path, work_directory: Path, *jobs: str) -> None:
    unknown_jobs = set(jobs) - set(JOBS)
    if unknown_jobs:
        raise SystemExit(f"There is no job {', '.join(unknown_jobs)}. Choose from {', '.join(JOBS)}.")
    work_directory.mkdir(parents=True, exist_ok=True)
    print(f"| {' | '.join(COLUMN_TITLES.values())} |\n{'|---' * len(COLUMN_TITLES)}|")
    for job in jobs or JOBS:
        # Each job runs in a new process, because a child process inherits its parent's peak memory.
        with ProcessPoolExecutor(1, get_context("spawn")) as executor:
            rows = executor.submit(run_job, job, data_directory.resolve(), work_directory.resolve()).result()
        for row in rows:
            print(f"| {' | '.join(format_cell(row[column]) for column in COLUMN_TITLES)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
