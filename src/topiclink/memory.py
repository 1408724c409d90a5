"""Garbage collector settings for topiclink's own processes. A program that imports topiclink keeps its settings."""

import gc


def raise_gc_threshold() -> None:
    """Batches create many objects and few cycles. At the default threshold, collection takes a tenth of the time."""
    gc.set_threshold(50_000)
