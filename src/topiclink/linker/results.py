"""Converts rankings, which hold KB rows, to the public records, which hold entities."""

from collections.abc import Sequence

from topiclink.kb.kb import KB
from topiclink.linker.selection import CandidateList, Ranking
from topiclink.records import Candidate, Document, Mention


def build_mentions(
    kb: KB, documents: Sequence[Document], document_rankings: Sequence[Sequence[Ranking]], candidate_limit: int
) -> list[tuple[Mention, ...]]:
    """Return the mentions of each document. They list candidates only if `candidate_limit` is positive."""
    linked_rows = [ranking.row for rankings in document_rankings for ranking in rankings if ranking.row is not None]
    entities = iter(kb.entities(linked_rows))

    def build_mention(text: str, ranking: Ranking) -> Mention:
        start, end = ranking.span
        entity = None if ranking.row is None else next(entities)
        candidates = tuple(build_candidates(kb, ranking.candidates, candidate_limit)) if candidate_limit else None
        return Mention(start, end, text[start:end], ranking.confidence, entity, candidates, ranking.type)

    return [
        tuple(build_mention(document.text, ranking) for ranking in rankings)
        for document, rankings in zip(documents, document_rankings, strict=True)
    ]


def build_candidates(kb: KB, candidates: CandidateList, limit: int) -> list[Candidate]:
    return [
        Candidate(entity, round(float(candidates.scores[rank]), 4), candidates.get_features(rank))
        for rank, entity in enumerate(kb.entities(candidates.rows[:limit]))
    ]
