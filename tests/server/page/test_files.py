"""Importing files, and exporting files that the CLI can read."""

import csv
import io
import json
import shutil

import lxml.html

from tests.support.kbs import get_linked_ids
from topiclink import Linker
from topiclink.formats.gold import read_gold
from topiclink.indexer import operations

TEXT = "🦉 Ada Lovelace left Oslo.\nThe boss met Marie Curie."


def open_file(page, path, content):
    path.write_bytes(content)
    page.set_input_file("#file", path)
    page.expect_substring("#notice", path.name)


def make_choices(page):
    page.set_text(TEXT)
    page.link_text("The boss", "Analytical Engine")
    for name, button in (("Oslo", "#remove"), ("Marie Curie", "#unknown")):
        page.select_text(name)
        page.click(button)


def test_gold_export_is_readable_by_eval_and_by_the_page(page, tmp_path):
    make_choices(page)
    exported = page.download_export("gold")
    page.set_text("Another text")
    open_file(page, tmp_path / "work.jsonl", exported)
    names = ["Ada Lovelace", "Oslo", "The boss", "Marie Curie"]
    page.expect_links(*zip(names, ["Ada Lovelace", "removed", "Analytical Engine", "not in the KB"], strict=True))

    (gold,) = read_gold(tmp_path / "work.jsonl")
    (document,) = gold.documents
    assert [TEXT[start:end] for start, end in document.mentions] == ["Ada Lovelace", "The boss", "Marie Curie"]
    assert (document.text, document.gold, gold.notes) == (TEXT, ("ada", "engine", None), {})


def test_corrections_export_reproduces_the_choices(page, page_server, tmp_path):
    make_choices(page)
    page.press("Escape")
    page.press("Control+End")
    page.type(" Our ship Ada Lovelace sank. So =SUM(A1) did.")
    page.link_text("=SUM(A1)", "Oslo")
    page.expect_texts("#links tr:first-child th[scope=row]", "Ada Lovelace ×2")
    page.select_text("Ada Lovelace")
    page.click("#links td button", "Ada Lovelace")  # Moves to the second occurrence.
    page.click("#remove")
    exported = page.download_export("corrections")
    (tmp_path / "rules.csv").write_bytes(exported)
    rules = list(csv.reader(io.StringIO(exported.decode("utf-8-sig"))))
    assert ["'=SUM(A1)", "oslo", "always", ""] in rules and ["Ada Lovelace", "", "never", "ship|sank|our"] in rules

    kb = shutil.copytree(page_server.kb, tmp_path / "kb")
    operations.correct(tmp_path / "rules.csv", kb)
    assert [entity for _, entity in get_linked_ids(Linker.open(kb), page.get_text()) if entity] == [
        "ada",
        "engine",
        "oslo",
    ]


def test_html_export_has_links_and_escapes_markup(page, entity_with_markup):
    text = "<script>alert(1)</script> Ada Lovelace &amp;\nZorblatt Quux </p>"
    page.set_text(text)
    (paragraph,) = lxml.html.document_fromstring(page.download_export("html").decode()).body
    assert paragraph.text_content() == text
    assert [(element.tag, element.text, element.get("href"), element.get("data-entity")) for element in paragraph] == [
        ("a", "Ada Lovelace", "https://people.example/ada", "ada"),
        ("span", "Zorblatt Quux", None, entity_with_markup["id"]),
    ]


def test_opened_file_replaces_the_text(page, tmp_path):
    gold = {"text": "a\r\nb\r\n🦉 boss", "mentions": [{"start": 8, "end": 12, "gold": "Oslo"}]}
    html = b"<style>p {}</style><h1>Oslo</h1><script>x()</script><p>is <b>cold</b>"
    for name, content, text in [
        ("windows.txt", "Köln\r\nOslo".encode("cp1252"), "Köln\nOslo"),
        ("notepad.txt", "Köln 🦉".encode("utf-16"), "Köln 🦉"),
        ("page.html", html, "Oslo\n\nis cold"),
        ("gold.jsonl", json.dumps(gold).encode(), "a\nb\n🦉 boss"),
    ]:
        open_file(page, tmp_path / name, content)
        assert page.get_text() == text
    page.expect_texts("mark.chosen", "boss")
    page.click("#undo")
    assert page.get_text() == "Oslo\n\nis cold"


def test_invalid_file_is_rejected_and_the_text_is_unchanged(page, tmp_path):
    page.set_text(TEXT)
    for name, content, message_part in [
        ("paper.pdf", b"%PDF-1.7", "topiclink link --input"),
        ("cut.jsonl", b'\n{"text": "a', "Line 2 is no document"),
        ("far.jsonl", b'{"text": "a", "mentions": [{"start": 0, "end": 9, "gold": null}]}', "outside its text"),
    ]:
        open_file(page, tmp_path / name, content)
        page.expect_substring("#notice.error", message_part)
    assert page.get_text() == TEXT
