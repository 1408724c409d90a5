"""Train Annif's MLLM and Omikuji back ends on subject headings, unless they are trained, and time their ensemble.

This script runs in Annif's environment, where topiclink is not installed:
`python -m benchmarks.annif_ensemble DIRECTORY VOCABULARY [LANGUAGE TEXTS]`. DIRECTORY has de.tsv and en.tsv in Annif's
corpus format, and TEXTS is a JSON list. The output has the subjects of each text and the CPU seconds.
"""

import json
import sys
import time
from pathlib import Path

from benchmarks.annif_peer import BATCH_SIZE, STEMMERS, configure_environment, train_sentence_splitter

ENSEMBLE_SOURCES = "mllm-{language}:1,omikuji:4"
# MLLM reads records slowly, and needs few of them, because all subjects share its weights.
MAX_MLLM_RECORDS = 8000


def register_analyzer() -> None:
    """Register an analyzer that stems each text by its language, since one Omikuji model covers both languages."""
    from annif import analyzer

    class Bilingual(analyzer.snowball.SnowballAnalyzer):
        name = "bilingual"

        def __init__(self, param: None) -> None:
            super().__init__("german")
            self.english = analyzer.get_analyzer("snowball(english)")

        def tokenize_words(self, text: str, filter: bool = True) -> list[str]:
            english_count = sum(map(text.count, (" the ", " and ", " of ")))
            german_count = sum(map(text.count, (" der ", " und ")))
            if english_count > german_count:
                return self.english.tokenize_words(text, filter)
            return super().tokenize_words(text, filter)

    # Annif pickles its analyzer, so the class must be importable under a module-level name.
    Bilingual.__qualname__ = "Bilingual"
    globals()["Bilingual"] = Bilingual
    analyzer.register_analyzer(Bilingual)


def write_project_settings(directory: Path) -> None:
    projects = {"omikuji": "language=de\nbackend=omikuji\nanalyzer=bilingual"}
    for language, stemmer in STEMMERS.items():
        sources = ENSEMBLE_SOURCES.format(language=language)
        projects[f"mllm-{language}"] = f"language={language}\nbackend=mllm\nanalyzer=snowball({stemmer})"
        projects[language] = f"language={language}\nbackend=ensemble\nsources={sources}"
    sections = (f"[{name}]\nname={name}\nvocab=gnd\n{settings}\n" for name, settings in projects.items())
    (directory / "projects.cfg").write_text("".join(sections))


def train_projects(directory: Path, vocabulary: Path) -> None:
    """Run each training step that has not yet recorded its CPU time in NAME.seconds."""
    from annif.cli import cli

    corpora = {language: directory / f"{language}.tsv" for language in STEMMERS}
    train_sentence_splitter(directory, corpora["en"].read_text(encoding="utf-8").splitlines())
    steps = {"gnd": ["load-vocab", "gnd", vocabulary], "omikuji": ["train", "omikuji", *corpora.values(), "-j", 1]}
    for language, corpus in corpora.items():
        steps[f"mllm-{language}"] = ["train", f"mllm-{language}", corpus, "--docs-limit", MAX_MLLM_RECORDS, "-j", 1]
    for name, command in steps.items():
        seconds_path = directory / f"{name}.seconds"
        if not seconds_path.exists():
            start_time = time.process_time()
            cli.main(list(map(str, command)), standalone_mode=False)
            seconds_path.write_text(str(time.process_time() - start_time))


def suggest_subjects(directory: Path, language: str, texts: list[str]) -> dict:
    from annif.corpus import Document
    from annif.registry import AnnifRegistry

    project = AnnifRegistry(str(directory / "projects.cfg"), str(directory / "data"), False).get_project(language)
    project.suggest([Document("load the model")])
    start_time = time.process_time()
    subjects = []
    for offset in range(0, len(texts), BATCH_SIZE):
        batch = project.suggest([Document(text) for text in texts[offset : offset + BATCH_SIZE]]).filter(20)
        subjects += [[project.subjects[hit.subject_id].uri for hit in hits] for hits in batch]
    return {"subjects": subjects, "seconds": time.process_time() - start_time}


def main(directory: Path, vocabulary: Path, language: str | None = None, texts_path: str = "") -> None:
    configure_environment(directory)
    register_analyzer()
    write_project_settings(directory)
    train_projects(directory, vocabulary)
    if language:
        print(json.dumps(suggest_subjects(directory, language, json.loads(Path(texts_path).read_text()))))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
