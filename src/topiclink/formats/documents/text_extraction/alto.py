"""The recognised text of scanned pages in ALTO."""

from topiclink.formats.documents.text_extraction.layout import Element, get_local_name, join_paragraphs
from topiclink.formats.inputs import InputFile
from topiclink.formats.xml import iter_document_elements
from topiclink.progress import warn_once


def extract_text(file: InputFile) -> str:
    """A text block is a paragraph. A word that is divided between two lines is written whole on the first."""
    paragraphs = []
    divided_word = None  # The whole word, while its second part is still to come.
    for block in iter_document_elements(file, "{*}TextBlock"):
        lines = []
        for line in block.iter("{*}TextLine"):
            text, divided_word = _read_line(line, divided_word)
            lines.append(text)
        paragraphs.append("\n".join(filter(None, lines)))
    text = join_paragraphs(paragraphs)
    if not text:
        warn_once(f"{file.name}: the ALTO file has no recognised text.")
    return text


def _read_line(line: Element, divided_word: str | None) -> tuple[str, str | None]:
    """Return the text of `line`, and the new value of `divided_word`."""
    words: list[str] = []
    for element in line.iter("{*}String", "{*}HYP"):
        if get_local_name(element) == "HYP":
            if words and not divided_word:
                words[-1] = words[-1].removesuffix("-") + "-"
        elif element.get("SUBS_TYPE") == "HypPart2" and divided_word:
            divided_word = None
        else:
            divided_word = element.get("SUBS_CONTENT") if element.get("SUBS_TYPE") == "HypPart1" else None
            words.append(divided_word or element.get("CONTENT", ""))
    return " ".join(filter(None, words)), divided_word
