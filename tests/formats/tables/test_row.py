import pytest

from topiclink.formats.tables.row import Row, find_field_key, get_field_value


@pytest.mark.parametrize("other_key", ["year", "x" * 200_000], ids=["cached", "too large to cache"])
def test_field_lookup_prefers_an_exact_key_and_else_ignores_case_and_whitespace(other_key):
    fields = {other_key: 0, " Former IDs": 1, "Name": 2, "name": 3}
    row = Row("a.csv", 2, fields)
    for name, expected_key in [("former_ids", " Former IDs"), ("name", "name"), ("url", None)]:
        assert find_field_key(fields, name) == row.find_key(name) == expected_key
        assert get_field_value(fields, name) == row.get_value(name) == fields.get(expected_key)
