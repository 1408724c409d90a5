import pytest

from tests.support.kbs import build_wiki_kb
from topiclink.kb.pages import Page
from topiclink.training.ranker_examples import build_ranker_examples


def test_examples_label_the_repetitions_and_short_forms_of_linked_names(tmp_path):
    kb = build_wiki_kb(tmp_path, dict.fromkeys(("Henry Ford", "Detroit", "Ford Motor Company"), "A stub.")).kb
    text = "We met Henry Ford in Detroit, and later Ford left Detroit."
    page = Page(1, "article", "Cars", "", text, [7, 21], [17, 28], ["Henry Ford", "Detroit"])
    (example,) = build_ranker_examples(kb, [page])
    person_row, city_row = kb.resolve(page.targets)
    row_by_start = {span.start: row for span, row in zip(example.spans, example.rows, strict=True)}
    assert row_by_start == {7: person_row, 21: city_row, 40: person_row, 50: city_row}
    assert sum(example.weights) == pytest.approx(2 + 2**0.5)
