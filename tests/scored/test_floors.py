"""The scored suite: cases whose result depends on learnt weights, in groups that each have a floor.

A floor is the number of cases that must pass, and it only rises. Never reword or remove a case to fit a model, and
never train on the cases. To print the scores and the failing cases, run `pytest tests/scored/test_floors.py -s`.
"""

from pathlib import Path
from typing import NamedTuple

import pytest

from tests.scored.kbs import KBCache
from tests.scored.runner import read_cases, run_case

CASE_DIRECTORY = Path(__file__).with_name("cases")


class Group(NamedTuple):
    case_file: str
    floor: int
    # For cases that have neither `kb` nor `entities`.
    default_kb: str | None = None


# Every floor is the measured score, with no margin.
GROUPS = {
    "custom-entities": Group("custom-entities.jsonl", floor=9),
    "synthetic-wikis": Group("synthetic-wikis.jsonl", floor=1),
    "gnd-subjects": Group("gnd-subjects.jsonl", floor=2, default_kb="gnd-subjects"),
    "english-part": Group("english-wikipedia.jsonl", floor=6, default_kb="english-part"),
    "french-part": Group("french-wikipedia.jsonl", floor=2, default_kb="french-part"),
    # These two run only with the environment variables in `PREBUILT_KBS`.
    "english-full": Group("english-wikipedia.jsonl", floor=9, default_kb="english-full"),
    "french-full": Group("french-wikipedia.jsonl", floor=4, default_kb="french-full"),
}


@pytest.fixture(scope="module")
def kb_cache(request):
    cache = KBCache(request)
    yield cache
    cache.close()


@pytest.mark.parametrize("group_name", GROUPS)
def test_score_reaches_floor(kb_cache, group_name):
    group = GROUPS[group_name]
    cases = read_cases(CASE_DIRECTORY / group.case_file)
    failures = []
    for line_number, case in enumerate(cases, 1):
        if case.entities:
            linker = kb_cache.get_inline_linker(case.entities)
        else:
            linker = kb_cache.get_linker(case.kb or group.default_kb)
        failure = run_case(case, linker)
        if failure:
            failures.append(f"  {group.case_file}:{line_number} {failure}")

    score = len(cases) - len(failures)
    summary = f"{group_name}: {score} of {len(cases)} cases pass, and the floor is {group.floor}."
    if score > group.floor:
        summary += " Raise the floor."
    report = "\n".join([summary, *failures])
    if score < group.floor:
        pytest.fail(report, pytrace=False)
    print(f"\n{report}")
