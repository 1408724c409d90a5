"""The visible text of documents, with one module for each format. Nothing is fetched or executed."""

from importlib import import_module

from topiclink.errors import InputError, TopiclinkError
from topiclink.formats.detection import Format
from topiclink.formats.inputs import InputFile

# Each module has `extract_text(file)`. It is imported on first use, together with its libraries.
_MODULE_NAMES = {
    Format.HTML: "html",
    Format.MARKDOWN: "markdown",
    Format.EMAIL: "mail",
    Format.PDF: "pdf",
    Format.DOCX: "docx",
    Format.TEI: "tei",
    Format.ALTO: "alto",
}
SINGLE_DOCUMENT_FORMATS = frozenset(_MODULE_NAMES)


def extract_text(file: InputFile) -> str:
    """Extract the text of a file that holds one document.

    Args:
        file: An unread file in one of `SINGLE_DOCUMENT_FORMATS`.

    Returns:
        The visible text, with a blank line between paragraphs where the format marks them.

    Raises:
        InputError: If the file is damaged, needs a password, cannot be decoded or exceeds a limit.
    """
    module = import_module(f"{__name__}.{_MODULE_NAMES[file.format]}")
    try:
        return module.extract_text(file)
    except (TopiclinkError, OSError):
        raise
    except Exception as error:  # The parsers raise exceptions of many types for a damaged file.
        raise InputError(f"This cannot be read as {file.format.value} ({error}). Save it again.", file.name) from error
