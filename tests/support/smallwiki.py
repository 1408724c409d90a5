"""A small German wiki whose export, tables, Wikidata and GND files agree, with the labels that they must give."""

import json

from tests.support.wiki import write_dump

PARENTS = {
    "Wissenschaft": ["!Hauptkategorie"],
    "Astronomie": ["Wissenschaft"],
    "Planet": ["Astronomie", "Gasplanet"],  # A cycle.
    "Gasplanet": ["Planet"],
    "Chemie": ["Wissenschaft"],
    "Metall": ["Chemie"],
    "Musik": ["!Hauptkategorie"],
    "Oper": ["Musik"],
    "Einzelsprache als Thema": ["!Hauptkategorie"],
    "Englische Sprache": ["Einzelsprache als Thema"],
    "Baskische Sprache": ["Einzelsprache als Thema"],
    "Wartung": [],
}
ARTICLES = {
    "Mars (Planet)": ["Planet"],
    "Venus": ["Planet"],
    "Eisen": ["Metall"],
    "Aïda": ["Oper"],
    "Berlin": [],
    "Erde": ["Planet"],
    "Jupiter": ["Gasplanet"],
    "Sternkunde": ["Astronomie"],
    "Zinn": ["Metall"],
    "Die Planeten": ["Planet", "Oper", "Musik"],
    "Euskara": ["Baskische Sprache"],
    "Cockney": ["Englische Sprache"],
}
QIDS = {title: f"Q{number}" for number, title in enumerate([*ARTICLES, "Algebra"], 1)}
STATEMENTS = [
    ("Q1", "P1036", "523.43", "preferred"),
    ("Q1", "P1036", "919.923", "normal"),
    ("Q2", "P227", "4000002-3", "normal"),
    ("Q4", "P1036", "782.1", "normal"),
    ("Q4", "P1036", "641.5", "deprecated"),
    ("Q5", "P1036", "2--43155", "normal"),
    ("Q6", "P227", "4000002-3", "deprecated"),
    ("Q7", "P227", "4999999-9", "normal"),
    ("Q13", "P1036", "512", "normal"),  # It has no article.
]
# Venus is tied to its record by Wikidata, and Eisen by its article's {{Normdaten}}.
GND = [("4000002-3", "523.42", 4), ("4000002-3", "292.2", 1), ("4000003-1", "546.621", 3), ("4000003-1", "669.1", 2)]
LABELS = {
    "Mars (Planet)": ["523.43", "919.923"],
    "Venus": ["523.42", "292.2"],
    "Eisen": ["546.621", "669.1"],
    "Aïda": ["782.1"],
}


def write_table(directory, name, columns, rows):
    header = "".join(f"  `{column}` varbinary(255),\n" for column in columns.split())
    values = ",".join(f"({','.join(repr(value) for value in row)})" for row in rows)
    path = directory / f"{name}.sql"
    path.write_text(f"CREATE TABLE `{name}` (\n{header});\nINSERT INTO `{name}` VALUES {values};\n", encoding="utf-8")
    return path


def write_export(directory):
    def text(title, categories):
        authority = "{{Normdaten|TYP=s|GND=4000003-1}}" if title == "Eisen" else ""
        return f"Hier steht etwas über {title}.\n{authority}" + "".join(f"[[Kategorie:{c}]]" for c in categories)

    pages = ARTICLES | {f"Kategorie:{name}": parents for name, parents in PARENTS.items()}
    return write_dump(
        directory / "dewiki.xml", {title: text(title, item) for title, item in pages.items()}, language="de"
    )


def write_tables(directory, schema):
    """Only the tables show the hidden category Wartung, which every article is in."""
    pages = [(0, title, [*item, "Wartung"]) for title, item in ARTICLES.items()]
    pages += [(14, name, parents) for name, parents in PARENTS.items()] + [(6, "Mars.jpg", ["Planet"])]
    links = [(page, name.replace(" ", "_")) for page, (*_, names) in enumerate(pages, 1) for name in names]
    links.append((999, "Planet"))  # Made after the page table was dumped.
    targets = {name: number for number, name in enumerate(sorted({name for _, name in links}), 1)}
    columns, rows = {
        "old": ("cl_from cl_to", links),
        "new": ("cl_from cl_target_id", [(page, targets[name]) for page, name in links]),
        "both": ("cl_from cl_to cl_target_id", [(p, *((n, 0) if p % 2 else ("", targets[n]))) for p, n in links]),
    }[schema]
    page_rows = [(page, space, title.replace(" ", "_"), 0) for page, (space, title, _) in enumerate(pages, 1)]
    properties = [(page, "wikibase_item", QIDS[title]) for page, title in enumerate(ARTICLES, 1)]
    properties.append((len(pages) - 1, "hiddencat", ""))
    target_rows = [(number, 14, name) for name, number in targets.items()] + [(99, 0, "Planet")]
    return [
        write_table(directory, "categorylinks", columns, rows),
        write_table(directory, "page", "page_id page_namespace page_title page_is_redirect", page_rows),
        write_table(directory, "page_props", "pp_page pp_propname pp_value", properties),
        *(
            []
            if schema == "old"
            else [write_table(directory, "linktarget", "lt_id lt_namespace lt_title", target_rows)]
        ),
    ]


def write_wikidata_json(directory):
    lines = []
    for title, qid in QIDS.items():
        claims = {}
        for _, name, value, rank in (item for item in STATEMENTS if item[0] == qid):
            claims.setdefault(name, []).append({"mainsnak": {"datavalue": {"value": value}}, "rank": rank})
        lines.append(json.dumps({"id": qid, "claims": claims, "sitelinks": {"dewiki": {"title": title}}}))
    return _write(directory / "wikidata.json", "[", ",\n".join(lines), "]")


def write_wikidata_triples(directory):
    root, lines = "http://www.wikidata.org/", []
    for number, (qid, name, value, rank) in enumerate(STATEMENTS):
        item, statement = f"<{root}entity/{qid}>", f"<{root}entity/statement/{qid}-{number}>"
        lines += [
            f"{item} <{root}prop/{name}> {statement} .",
            f'{statement} <{root}prop/statement/{name}> "{value}" .',
            f"{statement} <http://wikiba.se/ontology#rank> <http://wikiba.se/ontology#{rank.title()}Rank> .",
        ]
        if rank != "deprecated" and value != "919.923":
            lines.append(f'{item} <{root}prop/direct/{name}> "{value}" .')
    for title, qid in QIDS.items():
        for wiki, name in (("de", title.replace(" ", "_").replace("ï", "%C3%AF")), ("fr", f"Autre_{qid}")):
            site = f"https://{wiki}.wikipedia.org/"
            lines.append(f"<{site}wiki/{name}> <http://schema.org/about> <{root}entity/{qid}> .")
            lines.append(f"<{site}wiki/{name}> <http://schema.org/isPartOf> <{site}> .")
    return _write(directory / "wikidata.nt", *lines)


def write_gnd(directory, name="gnd.nt"):
    term = "https://d-nb.info/standards/elementset/gnd#relatedDdcWithDegreeOfDeterminacy"
    lines = (f"<https://d-nb.info/gnd/{i}> <{term}{d}> <http://dewey.info/class/{n}/> ." for i, n, d in GND)
    return _write(directory / name, *lines)


def write_crisscross(directory):
    types = {4: "exact", 3: "close", 2: "broad", 1: "related"}
    return _write(
        directory / "crisscross.csv", "fromNotation;toNotation;type", *(f"{i};{n};{types[d]}" for i, n, d in GND)
    )


def _write(path, *lines):
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path
