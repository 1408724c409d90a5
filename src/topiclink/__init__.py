"""Link names in text to a knowledge base, and classify by Dewey number."""

from importlib import import_module
from typing import Any

_EXPORTS = {
    "Classifier": "topiclink.ddc.model.classifier",
    "Document": "topiclink.records",
    "Finder": "topiclink.search.finding.finder",
    "Linker": "topiclink.linker.linker",
    "Scored": "topiclink.linker.scored",
    "Suggester": "topiclink.subjects.suggester",
    "TopiclinkError": "topiclink.errors",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    # Lazy, so that importing the package loads no heavy library.
    if name not in _EXPORTS:
        raise AttributeError(f"module 'topiclink' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)
