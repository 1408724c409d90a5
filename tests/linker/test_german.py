from tests.support.kbs import build_kb, get_linked_ids
from tests.support.wiki import write_dump

PROSE = (
    "Die Regierung plant eine Brücke über den Fluss, und der Bau einer Straße beginnt im Winter. "
    "Ein Lehrer fährt mit dem Zug nach [[Hamburg]] und trifft dort [[Hannah Arendt]] in der [[Schweiz]]. "
)


def test_nouns_are_no_names_for_all_their_capitals(tmp_path):
    pages = {f"Seite {number}": PROSE * 100 for number in range(32)}
    linker = build_kb(tmp_path, write_dump(tmp_path / "wiki.xml", pages, language="de"), vectors=False)
    text = "Die Regierung lädt Hannah Arendt zum Bau der Brücke in die Schweiz ein. "
    text += "Für die Hängebrücke warb Arendt mit Egon Quast."
    expected = [("Hannah Arendt",) * 2, ("Schweiz",) * 2, ("Arendt", "Hannah Arendt"), ("Egon Quast", None)]
    assert get_linked_ids(linker, text) == expected
