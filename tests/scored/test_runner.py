"""The checks of the scored suite, on fixed mentions. A check that always passed would inflate every score."""

from types import SimpleNamespace

import pytest

from tests.scored.runner import Case, run_case

TEXT = "Ada Byron met Bob in Oslo. Ada left."
ADA_FULL_NAME = (0, 9, "ada")
BOB_NIL = (14, 17, None)
OSLO = (21, 25, "Oslo")
ADA_FIRST_NAME = (27, 30, "ada")


class StubLinker:
    """Detects `detected_links`, a list of (start, end, entity id), and links every given span to NIL."""

    def __init__(self, detected_links):
        self.detected_links = detected_links

    def using(self):
        return self

    def link(self, text, spans=None, topic=None):
        links = self.detected_links
        if spans is not None:
            offsets = [span if isinstance(span, tuple) else (span.start, span.end) for span in spans]
            links = [(start, end, None) for start, end in offsets]
        mentions = []
        for start, end, entity_id in links:
            entity = entity_id and SimpleNamespace(id=entity_id, title=entity_id)
            mentions.append(SimpleNamespace(start=start, end=end, text=text[start:end], entity=entity, confidence=0.9))
        return SimpleNamespace(mentions=mentions)


@pytest.mark.parametrize(
    ("check", "expected", "passing_links", "failing_links"),
    [
        ("spans", [["Ada", "ada"]], [ADA_FULL_NAME, OSLO, ADA_FIRST_NAME], [ADA_FULL_NAME]),
        ("spans", [["Oslo", "Oslo"]], [OSLO], [(21, 25, "ada")]),
        ("spans", [["Byron met Bob", None]], [BOB_NIL, OSLO], [ADA_FULL_NAME]),
        ("mentions", [["Oslo", "Oslo"]], [OSLO], [BOB_NIL, OSLO]),
        ("links", [["Oslo", "Oslo"]], [BOB_NIL, OSLO], [ADA_FULL_NAME, OSLO]),
        ("excludes", [["Oslo", "Oslo"]], [ADA_FULL_NAME], [ADA_FULL_NAME, OSLO]),
        ("no_confident_title_match", [], [ADA_FULL_NAME, BOB_NIL], [ADA_FULL_NAME, OSLO]),
        ("no_confident_title_match", [["Oslo"]], [ADA_FULL_NAME, OSLO], [OSLO]),
        ("same_with_given_spans", [], [BOB_NIL], [OSLO]),
    ],
)
def test_check_accepts_and_rejects(check, expected, passing_links, failing_links):
    case = Case(TEXT, expected, check)
    assert run_case(case, StubLinker(passing_links)) is None
    assert TEXT in run_case(case, StubLinker(failing_links))


@pytest.mark.parametrize("given", [True, ["Ada"]])
def test_given_passes_every_occurrence_as_a_span(given):
    case = Case(TEXT, [["Ada", None]], given=given)
    assert [mention.start for mention in case.link_text(StubLinker([OSLO]))] == [0, 27]


def test_expected_span_missing_from_text_is_an_error():
    with pytest.raises(ValueError, match="'Eve' does not occur"):
        run_case(Case(TEXT, [["Eve", None]]), StubLinker([]))
