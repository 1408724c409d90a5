"""Measure the time and memory of commands and functions, and build the rows of the results table."""

import contextlib
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, TypeVar

import psutil

from topiclink import workers

T = TypeVar("T")

TOPICLINK_EXECUTABLE = Path(sys.executable).with_name("topiclink")
# Rayon is the thread pool of Rust libraries, such as Annif's Omikuji.
SINGLE_THREAD_ENVIRON = os.environ | workers.SINGLE_THREAD_ENVIRONMENT | {"RAYON_NUM_THREADS": "1"}
ROUND_COUNT = 3


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def run_job(name: str, data_directory: Path, work_directory: Path) -> list[dict]:
    return import_module(f"benchmarks.{name}").run(data_directory, work_directory)


def measure_process(*command: object, **popen_options: Any) -> Cost:
    """Run `command`, and return its wall time and the peak total of its processes' private memory."""
    start_time = time.perf_counter()
    peak_bytes = 0
    process = psutil.Popen(list(map(str, command)), **{"stdout": subprocess.DEVNULL, **popen_options})
    while True:
        with contextlib.suppress(psutil.NoSuchProcess):
            usages = [member.memory_info() for member in (process, *process.children(recursive=True))]
            peak_bytes = max(peak_bytes, sum(usage.rss - getattr(usage, "shared", 0) for usage in usages))
        # The interval grows to one second, because sampling takes CPU time from the command.
        sampling_interval = min(0.02 + (time.perf_counter() - start_time) / 20, 1)
        with contextlib.suppress(psutil.TimeoutExpired):
            exit_status = process.wait(sampling_interval)
            if exit_status:
                raise SystemExit(f"Failed: {command}")
            return Cost(time.perf_counter() - start_time, peak_bytes / 1e6)


def compute_medians(rounds: Iterable[Sequence[float]]) -> list[float]:
    """Return the median of each measurement. Each item of `rounds` has the same measurements in the same order."""
    return [median(values) for values in zip(*rounds, strict=True)]


def measure_interleaved(*jobs: Callable[[], Cost], round_count: int = ROUND_COUNT) -> list[Cost]:
    """Return each job's median time and maximum memory. The jobs are interleaved, since a machine's speed drifts."""
    costs_by_round = [[job() for job in jobs] for _ in range(round_count)]
    median_seconds = compute_medians([cost.seconds for cost in costs] for costs in costs_by_round)
    peaks = [max(cost.peak_mb for cost in costs) for costs in zip(*costs_by_round, strict=True)]
    return list(map(Cost, median_seconds, peaks))


def call_with_cpu_time(function: Callable[[], T]) -> tuple[T, float]:
    """Call `function`, and return its result and the CPU seconds that this process spent on it."""
    start_time = time.process_time()
    result = function()
    return result, time.process_time() - start_time


def measure_cpu_cost(function: Callable[[], object]) -> Cost:
    """Call `function`, and return its CPU seconds and the peak memory of this process since it started."""
    _, seconds = call_with_cpu_time(function)
    return Cost(seconds, get_process_peak_mb())


def get_process_peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def build_row(
    job: str, peer: str | None, ours: float, theirs: float | None, unit: str, peak_mb: float | None = None
) -> dict:
    """Build a row of the results table. `ours` is topiclink's value, and `theirs` that of the peer or baseline."""
    ratio = theirs and ours / theirs
    return {"job": job, "peer": peer, "ours": ours, "theirs": theirs, "unit": unit, "ratio": ratio, "peak_mb": peak_mb}
