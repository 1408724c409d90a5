"""The time to build and to edit a KB of synthetic custom entities."""

from pathlib import Path

from benchmarks.environments import install_release
from benchmarks.inputs import create_empty_directory, write_synthetic_entities
from benchmarks.measure import TOPICLINK_EXECUTABLE, Cost, build_row, measure_process


def run(data_directory: Path, work_directory: Path) -> list[dict]:
    directory = create_empty_directory(work_directory / "edits")

    def measure_command(executable: Path, command: str, kb_name: str, file_name: str, entity_count: int) -> Cost:
        entity_file = write_synthetic_entities(directory / f"{file_name}.csv", entity_count)
        return measure_process(executable, command, entity_file, "--kb", directory / kb_name)

    release_executable = install_release(work_directory)
    build = measure_command(TOPICLINK_EXECUTABLE, "index", "medium", "many", 50_000)
    release_build = measure_command(release_executable, "index", "release", "many", 50_000)
    large_build = measure_command(TOPICLINK_EXECUTABLE, "index", "large", "most", 500_000)

    measure_command(TOPICLINK_EXECUTABLE, "index", "edited", "few", 100)
    first_add = measure_command(TOPICLINK_EXECUTABLE, "add", "edited", "first", 1)
    measure_command(TOPICLINK_EXECUTABLE, "add", "edited", "added", 20_000)
    last_add = measure_command(TOPICLINK_EXECUTABLE, "add", "edited", "later", 1)
    return [
        build_row(
            "`index` of 50,000 own entities",
            "the last release",
            build.seconds,
            release_build.seconds,
            "s",
            build.peak_mb,
        ),
        build_row("`index` of 500,000", "50,000", large_build.seconds, build.seconds, "s", large_build.peak_mb),
        build_row(
            "`add` of one row after 20,000", "on a fresh KB", last_add.seconds, first_add.seconds, "s", last_add.peak_mb
        ),
    ]
