"""`train vectors`, `train ranker` and `ddc apply`: retrain one component of a built KB."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from topiclink.cli import options, vector_options
from topiclink.cli.index import log_build_summary


def train_vectors(
    context: Context,
    kb: options.Kb,
    dimensions: vector_options.Dimensions = None,
    window: vector_options.Window = None,
    epochs: vector_options.Epochs = None,
    iterations: vector_options.Iterations = None,
    preprocessor: vector_options.Preprocessor = None,
    neighbours: vector_options.Neighbours = None,
    trigrams: vector_options.Trigrams = None,
    pairs: Annotated[
        Path | None,
        Option(metavar="FILE", help="Train on these id<TAB>sentence lines. The KB stores them for later builds."),
    ] = None,
    drop_pairs: Annotated[bool, Option("--drop-pairs", help="Drop the pairs that an earlier --pairs stored.")] = False,
    encoding: options.Encoding = None,
    workers: options.Workers = None,
) -> None:
    """Retrain the entity vectors, without parsing the sources.

    The KB stores the settings, and reuses those that are not set again.

    \b
    Example:
      topiclink train vectors --dimensions 300 --kb kb
    """
    from topiclink.indexer import operations
    from topiclink.resources import Resources

    settings = vector_options.get_vector_settings(context)
    operations.train_vectors(kb, pairs=pairs, drop_pairs=drop_pairs, resources=Resources(workers), **settings)
    log_build_summary(kb)


def train_ranker(
    kb: options.Kb,
    gold: Annotated[list[Path] | None, Argument(help="Gold files to add to the KB's stored gold documents.")] = None,
    drop_gold: Annotated[bool, Option("--drop-gold", help="Drop the stored gold documents first.")] = False,
    replace: Annotated[
        bool, Option("--replace", help="Let a document lack mentions of the stored one with its text.")
    ] = False,
    encoding: options.Encoding = None,
    workers: options.Workers = None,
) -> None:
    """Retrain the ranker with additional gold documents.

    The KB stores the documents, and a rebuild trains on them too.

    \b
    Example:
      topiclink train ranker gold.jsonl --kb kb
    """
    from topiclink.indexer import operations
    from topiclink.resources import Resources

    operations.train_ranker(gold or (), kb, drop_gold=drop_gold, replace=replace, resources=Resources(workers))
    log_build_summary(kb)


def apply_topics(
    kb: options.Kb,
    model: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="A classifier to copy into the KB. Default for a new KB: one is trained on its articles.",
        ),
    ] = None,
    labels: options.Labels = None,
    encoding: options.Encoding = None,
    workers: options.Workers = None,
) -> None:
    """Assign Dewey numbers to a KB's entities.

    An entity gets its known number if it has one, otherwise one from its categories, otherwise a predicted one.

    \b
    Example:
      topiclink ddc apply --kb kb --model model
    """
    from topiclink.indexer import operations
    from topiclink.resources import Resources

    operations.apply_topics(kb, model=model, labels=labels or (), resources=Resources(workers))
    log_build_summary(kb)
