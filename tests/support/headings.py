"""A small vocabulary, and invented records in which a cataloguer used it."""

import json
from dataclasses import replace

from tests.support import dewey

VOCABULARY = [
    {"id": "4046212-2", "name": "Planet", "ddc": "523.4", "broader": "4003311-9"},
    {"id": "4003311-9", "name": "Astronomie", "name_en": "Astronomy", "ddc": "520"},
    {"id": "4031445-5", "name": "Kochen", "name_en": "Cooking", "ddc": "641.5"},
    {"id": "4067277-3", "name": "Zahlentheorie", "ddc": "512.7"},
    {"id": "4070085-9", "name": "Rechnernetz", "aliases": ["Computernetz"], "ddc": "004.6"},
    {"id": "4076370-5", "name": "Programmierung", "ddc": "005.1"},
    {"id": "4037278-9", "name": "Management", "ddc": "658"},
    {"id": "4043793-0", "name": "Organische Chemie", "ddc": "547"},
    {"id": "lighthouse", "name": "Leuchtturm", "name_en": "Lighthouse"},
    {"id": "star", "name": "Stern (Himmelskörper)", "ddc": "523.8"},
    {"id": "magazine", "name": "Stern (Zeitschrift)", "ddc": "053"},
]
HEADINGS_BY_NUMBER = {
    "004.6": ("4070085-9",),
    "005.1": ("4076370-5",),
    "512.7": ("4067277-3",),
    "523.4": ("4046212-2", "4003311-9"),
    "641.5": ("4031445-5",),
    "650": ("4037278-9",),
}


def make_indexed_records(count=180, **options):
    return [
        replace(record, categories=HEADINGS_BY_NUMBER[record.ddc[0]]) for record in dewey.make_records(count, **options)
    ]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_records(path, records):
    rows = ({"id": r.id, "title": r.title, "text": r.text, "ddc": r.ddc, "subjects": r.categories} for r in records)
    return write_jsonl(path, rows)
