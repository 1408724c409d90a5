"""Invented catalogue records, for a classifier to learn from."""

import random
from itertools import cycle

from pymarc import Field, Indicators, Record, Subfield

from topiclink.records import LabelledRecord

WORDS = {
    "004.6": "network router protocol packet bandwidth server firewall ethernet",
    "005.1": "programming compiler debugging refactoring algorithm syntax variables testing",
    "512.7": "prime integers congruence divisor theorem factorisation modular polynomial",
    "523.4": "planets orbit jupiter saturn asteroid moons crater comet",
    "641.5": "cooking recipes baking sauce crème oven dough gemüse",
    "650": "management leadership marketing staff strategy budget customers office",
}
FILLER = "the of and a new introduction to with modern guide handbook notes studies in"


def make_records(count=180, *, seed=0, noise=0.0):
    """`noise` is the fraction of a record's subject words that come from any subject."""
    rng = random.Random(seed)
    all_words = " ".join(WORDS.values()).split()

    def make_text(number, length):
        words = (rng.choice(all_words if rng.random() < noise else WORDS[number].split()) for _ in range(length))
        return " ".join(f"{rng.choice(FILLER.split())} {word}" for word in words)

    return [
        LabelledRecord(make_text(number, 10), (number,), f"r{index}", make_text(number, 3))
        for index, number in zip(range(count), cycle(WORDS), strict=False)
    ]


def make_field(tag, indicators, *pairs):
    """`make_field("082", "04", "a523.4", "223")`: each subfield starts with its code."""
    return Field(tag, Indicators(*indicators), [Subfield(pair[0], pair[1:]) for pair in pairs])


def make_marc_record(identifier, title, *fields):
    record = Record(force_utf8=True, leader="00000nam a2200000 c 4500")
    record.add_field(Field("001", data=identifier))
    record.add_ordered_field(make_field("245", "10", "a" + title), *fields)
    return record


def write_iso2709(path, *marc_records):
    path.write_bytes(b"".join(record.as_marc() for record in marc_records))
    return path
