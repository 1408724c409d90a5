"""The inputs that several benchmarks share: data sets, synthetic entities and copies of KBs."""

import os
import shutil
from pathlib import Path
from random import Random

from benchmarks.measure import measure_process
from topiclink.formats.gold import read_gold
from topiclink.records import Document
from topiclink.text.sentences import split_sentences

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_SENTENCE_COUNT = 3000


def get_tibkat_path(data_directory: Path, language: str, split: str) -> Path:
    """Return the file of TIBKAT's library records for `split`, which is "train" or "dev"."""
    return data_directory / "ddc" / f"tibkat-{language}-{split}.jsonl.xz"


def list_wikipedia_parts(data_directory: Path) -> list[Path]:
    """Return the article files of the English Wikipedia sample, without its file of redirects."""
    return sorted((data_directory / "wikipedia").glob("enwiki-sample-[0-9].xml.xz"))


def read_wned_documents(data_directory: Path) -> list[Document]:
    return [document for gold_set in read_gold(data_directory / "gold" / "wned") for document in gold_set.documents]


def sample_sentences(texts: list[str]) -> list[str]:
    """Return 3,000 evenly spaced sentences of `texts`, so that few share a name. Each third covers all of `texts`."""
    sentences = [
        text[start:end].strip() for text in texts for start, end in split_sentences(text) if 40 < end - start < 300
    ]
    step = len(sentences) // _SENTENCE_COUNT
    sample = sentences[::step][:_SENTENCE_COUNT]
    return [*sample[::3], *sample[1::3], *sample[2::3]]


def write_synthetic_entities(path: Path, entity_count: int) -> Path:
    """Write a CSV of entities with random names. The stem of `path` is the seed and the prefix of the ids."""
    rng = Random(path.stem)

    def generate_words(word_count: int) -> str:
        return " ".join("".join(rng.choices(SYLLABLES, k=3)) for _ in range(word_count))

    lines = (f"{path.stem}{index},{generate_words(2).title()},{generate_words(6)}\n" for index in range(entity_count))
    path.write_text("id,name,description\n" + "".join(lines))
    return path


def create_empty_directory(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir()
    return path


def copy_kb(kb: Path, target: Path) -> Path:
    """Copy a KB. Only its artifacts are hard-linked, because a hard-linked lock file would lock both KBs."""
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(kb, target, ignore=lambda directory, _: ["parts", "scratch"] if Path(directory) == kb else [])
    shutil.copytree(kb / "parts", target / "parts", copy_function=os.link)
    return target


def copy_kb_with_topics(executable: Path, kb: Path) -> Path:
    """Return a copy of `kb` on which `executable` has run `ddc apply`. It is reused until `kb` is rebuilt."""
    generation_name = (kb / "CURRENT").read_text().strip()
    target = kb.with_name(f"{kb.name}-topics-{generation_name}")
    if not target.exists():
        temporary_kb = copy_kb(kb, kb.with_name("draft"))
        measure_process(executable, "ddc", "apply", "--kb", temporary_kb)
        temporary_kb.rename(target)
    return target
