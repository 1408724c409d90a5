"""Training of a Dewey model on labelled records, with calibration by cross-validation."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from topiclink.data_loss import DataLoss, format_count
from topiclink.ddc.model.calibration import Calibration
from topiclink.ddc.model.classifier import Scorer, create_scorer
from topiclink.ddc.model.examples import Example, ExampleFile, write_examples
from topiclink.ddc.model.keywords import extract_keywords
from topiclink.ddc.model.linear import fit_linear
from topiclink.ddc.model.storage import DEWEY_STORE
from topiclink.ddc.model.taxonomy import Taxonomy
from topiclink.errors import InputError
from topiclink.formats.write_errors import translate_scratch_errors
from topiclink.ml.model_store import Arrays, Metadata, find_lost_examples
from topiclink.notation import format_range
from topiclink.records import LabelledRecord

METHODS = ("linear", "fasttext", "text2ddc")
MIN_RELIABLE_EXAMPLES = 10

_FOLD_COUNT = 10
_TARGET_HELD_OUT_COUNT = 2500  # Cross-validation stops after the fold that reaches this many examples.
_MAX_SAMPLE_SIZE = 60_000  # Calibration and keyword extraction use at most this many examples.
_TRUNCATED_WORD_COUNTS = (2, 4, 8, 16, 32)
_TRUNCATION_INTERVAL = 6  # One in this many titled examples is also scored as its first few words.

_FitFunction = Callable[[ExampleFile, Taxonomy], dict[str, np.ndarray]]


@dataclass(frozen=True, slots=True)
class TrainingSummary:
    """`support` counts examples by topic, and `skipped` the unusable records and notations by reason."""

    record_count: int
    support: Counter[str]
    skipped: Counter[str]

    def list_rare_topics(self, level: int) -> list[str]:
        """Return the topics of `level` with fewer than `MIN_RELIABLE_EXAMPLES` examples."""
        return sorted(
            topic for topic, count in self.support.items() if len(topic) == level and count < MIN_RELIABLE_EXAMPLES
        )


def train_classifier(
    records: Iterable[LabelledRecord],
    directory: Path | str,
    *,
    language: str | Sequence[str] | None = None,
    method: str = "linear",
    vectors: Path | None = None,
    overwrite: bool = False,
) -> TrainingSummary:
    """Train, calibrate and save a model.

    Args:
        records: The training records. They are read once.
        directory: Where the model is saved.
        language: The records' language codes, for lemmas. The first also selects the topics' labels.
        method: One of `METHODS`.
        vectors: A .vec file of pretrained word vectors, for the fastText methods.
        overwrite: Whether to replace a model even if that loses examples or languages.

    Returns:
        The counts of used and skipped records.

    Raises:
        InputError: `method` or `vectors` is invalid, or `records` have fewer than two topics.
        StoreError: `directory` holds other files and no model.
        DataLossError: `directory` has a model with topics or languages that `records` lack, and `overwrite` is false.
    """
    directory = Path(directory)
    language_codes = [language] if isinstance(language, str) else language or ()
    languages = [code.strip().lower() for code in language_codes]
    fit = _get_fit_function(method, languages, vectors)
    DEWEY_STORE.check_writable(directory)
    with translate_scratch_errors(), tempfile.TemporaryFile() as file:
        examples, support, skipped = write_examples(records, file)
        _check_topic_count(len(examples), support, skipped)
        save = DEWEY_STORE.open_writer(directory, partial(_find_losses, support, languages), overwrite=overwrite)
        taxonomy = Taxonomy(support)
        sample = examples.select(slice(_MAX_SAMPLE_SIZE))

        def train_scorer(training_examples: ExampleFile) -> Scorer:
            return create_scorer(method, fit(training_examples, taxonomy), languages)

        calibration = Calibration(taxonomy, support)
        held_out_batches = _cross_validate(sample, taxonomy, train_scorer)
        calibration.fit(*map(np.concatenate, zip(*held_out_batches, strict=True)))
        arrays = {**fit(examples, taxonomy), "calibration": calibration.parameters}
        keywords = extract_keywords(sample.iter_examples())
    metadata = {
        "method": method,
        "languages": languages,
        "records": len(examples),
        "support": {topic: support[topic] for topic in taxonomy.topics},
        "words": keywords,
    }
    save(metadata, arrays)
    return TrainingSummary(len(examples), support, skipped)


def _find_losses(support: Counter[str], languages: list[str], metadata: Metadata, _: Arrays) -> Iterator[DataLoss]:
    """Compare the stored model's `metadata` with the new one's `support` and `languages`."""
    yield from find_lost_examples(_count_examples(metadata["support"]), _count_examples(support), "topic")
    if lost_languages := [code for code in metadata["languages"] if code not in languages]:
        yield DataLoss(f"drop {format_count(len(lost_languages), 'language')} of the model", lost_languages)


def _count_examples(support: Mapping[str, int]) -> Counter[str]:
    """Count each example once, under its deepest topic. `support` counts it at every level, by digit prefix."""
    counts = Counter(support)
    for prefix, count in support.items():
        counts[prefix[:-1]] -= count
    return Counter({format_range(prefix): count for prefix, count in counts.items() if count > 0})


def _get_fit_function(method: str, languages: list[str], vectors: Path | None) -> _FitFunction:
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose one of {', '.join(METHODS)}.")
    if method == "linear":
        if vectors:
            raise InputError('Only fastText starts from word vectors. Set `method="fasttext"`, or omit `vectors`.')
        return fit_linear
    from topiclink.ddc.model.fasttext import fit_fasttext, get_fasttext_settings

    return partial(fit_fasttext, languages=languages, settings=get_fasttext_settings(method, vectors))


def _check_topic_count(example_count: int, support: Counter[str], skipped: Counter[str]) -> None:
    """Raise InputError unless some level has at least two topics."""
    level_count = len({len(topic) for topic in support})
    if level_count == len(support):
        reasons = "".join(f" Left out {count:,} × {reason}." for reason, count in skipped.most_common(3))
        raise InputError(
            f"Found {example_count:,} labelled records, and fewer than two topics to distinguish.{reasons} "
            "Give records with a text and a Dewey number, on several topics."
        )


def _cross_validate(
    examples: ExampleFile, taxonomy: Taxonomy, train_scorer: Callable[[ExampleFile], Scorer]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the arguments of `Calibration.fit` for batches of held-out examples. A large corpus needs only one fold."""
    group_hashes, group_indices = np.unique(examples.group_hashes, return_inverse=True)
    if len(group_hashes) == 1:
        group_indices = np.arange(len(examples))
    folds = group_indices % _FOLD_COUNT
    held_out_count = 0
    for fold in np.unique(folds):
        scorer = train_scorer(examples.select(folds != fold) if len(examples) > 1 else examples)
        for batch in examples.select(folds == fold).iter_batches():
            texts = []
            prefixes_by_text = []
            for example_index, example in enumerate(batch, held_out_count):
                variants = _list_text_variants(example, example_index)
                texts += variants
                prefixes_by_text += [example.prefixes] * len(variants)
            scores, feature_counts = scorer.score_texts(texts)
            yield scores, feature_counts, taxonomy.encode_targets(prefixes_by_text)
            held_out_count += len(batch)
        del scorer  # Free its weights before the next fold is trained.
        if held_out_count >= _TARGET_HELD_OUT_COUNT:
            return


def _list_text_variants(example: Example, example_index: int) -> list[str]:
    """Return texts of the lengths that users classify: the full text, the title and sometimes the first few words."""
    variants = [example.full_text.strip(), example.title]
    if not example.title or example_index % _TRUNCATION_INTERVAL == 0:
        word_count = _TRUNCATED_WORD_COUNTS[example_index % len(_TRUNCATED_WORD_COUNTS)]
        variants.append(" ".join(example.full_text.split()[:word_count]))
    return list(dict.fromkeys(filter(None, variants)))
