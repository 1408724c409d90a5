"""The options of a linker."""

from dataclasses import dataclass

from topiclink.errors import InputError, check_known_names

DEFAULT_THRESHOLD = 0.4


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `Linker.open` and `Linker.using`.

    Attributes:
        strategy: The name of a built-in strategy, or `module:function`.
        threshold: The minimum confidence of a link.
        top: The number of candidates that each mention of a result lists.
        concepts: True also detects a wiki's concepts, and False does not even detect custom subjects.
        spotter: `names` detects mentions with the network, and `dictionary` with the aliases alone.
        attested: Whether the vector strategies penalise unreliable vectors and entities that never had the name.
    """

    strategy: str = "ranker"
    threshold: float = DEFAULT_THRESHOLD
    top: int = 0
    concepts: bool | None = None
    spotter: str = "names"
    attested: bool = True

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1 or self.top < 0:
            raise InputError("The threshold is a probability from 0 to 1, and top is 0 or more.")
        check_known_names([self.spotter], ["names", "dictionary"], "spotter")
