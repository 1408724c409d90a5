"""Provides the linker for the newest generation of a KB, so that the server picks up changes without a restart."""

from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request

from topiclink.linker.linker import Linker

if TYPE_CHECKING:
    from topiclink.subjects.suggester import Suggester


class LinkerProvider:
    """A thread-safe holder of the linker and the subject suggester, which reopens them when the KB changes."""

    def __init__(self, kb: Path | str, subjects_directory: Path | None = None) -> None:
        self._linker = Linker.open(kb)
        self._linker_lock = Lock()
        self._subjects_directory = subjects_directory
        self._suggester: Suggester | None = None
        # A separate lock, since opening a suggester takes seconds and must not block the other routes.
        self._suggester_lock = Lock()
        if subjects_directory:
            self.get_suggester()  # An invalid model fails at startup.

    def get_linker(self) -> Linker:
        """Return the current linker. A request calls this once, so that it sees a single generation throughout."""
        with self._linker_lock:
            if not self._linker.kb.is_current():
                self._linker = Linker.open(self._linker.kb.generation.root)
            return self._linker

    def get_suggester(self) -> "Suggester":
        from topiclink.subjects.suggester import Suggester

        with self._suggester_lock:
            kb = self.get_linker().kb
            if self._suggester is None or self._suggester.kb is not kb:
                self._suggester = Suggester(kb, self._subjects_directory)
            return self._suggester


def _get_current_linker(request: Request) -> Linker:
    return request.app.state.linker_provider.get_linker()


CurrentLinker = Annotated[Linker, Depends(_get_current_linker)]
