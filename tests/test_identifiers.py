import json
import lzma

import pytest

from topiclink.identifiers import GND, get_identifier_variants, identify_scheme


@pytest.mark.parametrize(
    "reference",
    ["4035964-5", "(DE-588)4035964-5", "http://d-nb.info/gnd/4035964-5", "<https://lobid.org/gnd/4035964-5>"],
)
def test_every_way_to_write_a_gnd_number_leads_to_the_others(reference):
    assert set(get_identifier_variants(reference)) >= {
        "4035964-5",
        "(DE-588)4035964-5",
        "https://d-nb.info/gnd/4035964-5",
    }


@pytest.mark.parametrize("reference", ["4035964-6", "118540239", "(DE-101)040359646", "https://example.org/4035964-5"])
def test_a_wrong_check_digit_or_another_agency_is_no_gnd_number(reference):
    assert identify_scheme(reference) == (None, reference)
    assert "4035964-5" not in get_identifier_variants(reference)


def test_all_real_gnd_numbers_are_recognised(data):
    with lzma.open(data / "ddc" / "gnd-vocab.jsonl.xz") as lines:
        assert {identify_scheme(json.loads(line)["id"])[0] for line in lines} == {GND}
