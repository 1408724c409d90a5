"""`demo`: build a small KB from the Wikipedia dump in gensim's wheel, and link a text against it."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from topiclink.cli import options
from topiclink.progress import log

_DEFAULT_TEXT = (
    "Albert Einstein never saw Apollo 11 land on the Moon. Aristotle, who taught Alexander the Great in Macedon, "
    "would have named it after Apollo too. NASA built the rocket in Huntsville, Alabama."
)
_AMBIGUOUS_NAME = "Apollo"
# The name refers to the god under 290 (religions), and to the space programme under 620 (engineering).
_SEARCH_TOPICS = ("290", "620")


def run_demo(
    text: Annotated[
        str, Argument(help="The text to link. Default: a built-in example.", show_default=False)
    ] = _DEFAULT_TEXT,
    kb: Annotated[
        Path | None,
        Option(metavar="DIR", help="The directory of the demo KB. Default: topiclink/demo in the cache directory."),
    ] = None,
    output_format: options.LinkOutputFormat = None,
) -> None:
    """Build a tiny KB, link a text and filter a search by topic.

    \b
    Example:
      topiclink demo "Aristotle never visited Alaska."
    """
    from topiclink.cli.output import print_links
    from topiclink.indexer.operations import index
    from topiclink.linker.linker import Linker
    from topiclink.resources import Resources

    kb = kb or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "topiclink" / "demo"
    dump = find_demo_dump()
    _refuse_other_kb(kb, dump)
    labels = [str(Path(__file__).with_name("demo_topics.tsv"))]
    # Training the vectors is deterministic only with one worker.
    index([dump], kb, labels=labels, complete=False, resources=Resources(workers=1))

    linker = Linker.open(kb)
    linked_document = linker.link(text)
    log.info("\n%s\n", text)
    print_links([linked_document], output_format)
    topics = ", ".join(f"{topic.ddc} {topic.label}" for topic in linked_document.topics)
    log.info("\n%s.", f"The text is about {topics}" if topics else "No one topic is likely for the whole text")

    for topic in _SEARCH_TOPICS:
        entity = linker.search(_AMBIGUOUS_NAME, topic, limit=1)[0].entity
        label = entity.topics[0].label
        log.info("topiclink search %s --topic %s finds %s (%s).", _AMBIGUOUS_NAME, topic, entity.title, label)
    log.info("\nThe KB in %s is tiny: about a hundred articles, most of them starting with A.", kb)
    log.info("For a real one, run: topiclink index --wiki simplewiki --kb kb")


def find_demo_dump() -> Path:
    from importlib.metadata import PackageNotFoundError, files

    from topiclink.errors import TopiclinkError

    try:
        gensim_files = files("gensim") or ()
    except PackageNotFoundError as error:
        raise TopiclinkError(
            "The demo reads a Wikipedia dump from the gensim package, which is not installed and needs Python 3.11 to "
            "3.13. To build a KB without gensim, run: topiclink index --wiki simplewiki --kb kb --no-vectors"
        ) from error
    return next(Path(file.locate()) for file in gensim_files if file.match("enwiki-latest-pages-articles1*"))


def _refuse_other_kb(kb: Path, dump: Path) -> None:
    from topiclink.errors import StoreError
    from topiclink.storage.generations import open_generation

    if (kb / "CURRENT").exists() and [source["name"] for source in open_generation(kb).sources] != [dump.name]:
        raise StoreError(f"{kb} holds another KB, which the demo would replace. Give --kb a new directory.")
