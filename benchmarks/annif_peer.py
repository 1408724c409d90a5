"""Train Annif's Omikuji back end on Dewey labels, unless it is trained, and time its suggestions.

This script runs in Annif's environment, where topiclink is not installed: annif_peer.py DIRECTORY LANGUAGE TRAIN TEXTS.
TRAIN is JSON Lines with `text` and `labels`, and TEXTS is a JSON object that maps a name to a list of texts. For each
name, the output has the top label of each text and the CPU seconds.
"""

import json
import os
import sys
import time
from pathlib import Path

STEMMERS = {"de": "german", "en": "english"}
# The batch size that Annif itself uses.
BATCH_SIZE = 32


def configure_environment(directory: Path) -> None:
    """Point Annif and NLTK at `directory`. Call this before importing either."""
    os.environ["NLTK_DATA"] = str(directory)
    os.environ["ANNIF_PROJECTS"] = str(directory / "projects.cfg")
    os.environ["ANNIF_DATADIR"] = str(directory / "data")
    import nltk.redos

    # The wall time allowed for one regular expression match. A busy machine exceeds the default of 5 seconds.
    nltk.redos.DEFAULT_TIMEOUT = 600


def train_sentence_splitter(directory: Path, texts: list[str]) -> None:
    """Train the NLTK Punkt model that Annif needs. That takes a second, and avoids a download."""
    from nltk.tokenize.punkt import PunktTrainer, save_punkt_params

    model_directory = directory / "tokenizers" / "punkt_tab" / "english"
    model_directory.mkdir(parents=True, exist_ok=True)
    save_punkt_params(PunktTrainer(" ".join(texts[:2000])).get_params(), dir=str(model_directory))


def format_corpus_line(record: dict) -> str:
    text = " ".join(record["text"].split())
    uris = " ".join(f"<urn:{label}>" for label in record["labels"])
    return f"{text}\t{uris}\n"


def train_project(directory: Path, language: str, records: list[dict]) -> None:
    from annif.cli import cli

    directory.mkdir(parents=True, exist_ok=True)
    train_sentence_splitter(directory, [record["text"] for record in records])
    settings = (
        f"[p]\nname=p\nlanguage={language}\nbackend=omikuji\nanalyzer=snowball({STEMMERS[language]})\nvocab=ddc\n"
    )
    (directory / "projects.cfg").write_text(settings)
    labels = sorted({label for record in records for label in record["labels"]})
    (directory / "ddc.tsv").write_text("".join(f"<urn:{label}>\t{label}\n" for label in labels))
    (directory / "train.tsv").write_text("".join(map(format_corpus_line, records)), encoding="utf-8")
    cli.main(["load-vocab", "ddc", str(directory / "ddc.tsv"), "--language", language], standalone_mode=False)
    cli.main(["train", "p", str(directory / "train.tsv"), "--jobs", "1"], standalone_mode=False)
    (directory / "done").touch()


def main(directory: Path, language: str, training_path: Path, texts_path: Path) -> None:
    configure_environment(directory)
    if not (directory / "done").exists():
        train_project(directory, language, [json.loads(line) for line in training_path.read_text().splitlines()])
    from annif.corpus import Document
    from annif.registry import AnnifRegistry

    project = AnnifRegistry(str(directory / "projects.cfg"), str(directory / "data"), False).get_project("p")
    project.suggest([Document("load the model")])
    results = {}
    for name, texts in json.loads(texts_path.read_text()).items():
        start_time = time.process_time()
        top_labels = []
        for offset in range(0, len(texts), BATCH_SIZE):
            documents = [Document(text) for text in texts[offset : offset + BATCH_SIZE]]
            for hits in project.suggest(documents, {"omikuji": {"limit": 3}}):
                labels = (project.subjects[hit.subject_id].uri.removeprefix("urn:") for hit in hits)
                top_labels.append(next(labels, None))
        results[name] = {"top_labels": top_labels, "seconds": time.process_time() - start_time}
    print(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4]))
