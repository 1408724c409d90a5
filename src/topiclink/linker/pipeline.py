"""The steps from a text to its links, in order.

    texts -tokenize_passages-> PassageBatch -detect_mentions-> MentionBatch
          -generate_candidates-> CandidateBatch -score_candidates-> MentionScores    (once for each candidate source)
          -merge_scores-> -apply_corrections-> MentionScores -rank_candidates-> RankedCandidates
          -select_links-> LinkBatch -assign_types-> rankings -assign_topics-> results

There are two candidate sources, each with its scorer: the entities with link statistics (`wiki`, scored by `Ranker`),
and those of the user's entity files (`custom`). A `row` is an entity's index in the KB, and NIL means no entity.
No step changes its input, and the result for a text does not depend on the other texts of its batch.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from topiclink.filters import EntityFilter
from topiclink.kb.kb import KB
from topiclink.linker.batches import MentionBatch, MentionScores, PassageInput, tokenize_passages
from topiclink.linker.candidates.source import CandidateRequest
from topiclink.linker.corrections import Corrections
from topiclink.linker.detection.detector import detect_mentions
from topiclink.linker.detection.merging import add_custom_mentions
from topiclink.linker.options import Options
from topiclink.linker.passage import batch_by_text_length, join_passage_rankings, split_document
from topiclink.linker.results import build_candidates, build_mentions
from topiclink.linker.scoring.custom_scorer import CustomEntityScorer
from topiclink.linker.scoring.merging import merge_scores
from topiclink.linker.scoring.ranker import Ranker
from topiclink.linker.selection import Ranking, build_rankings, rank_candidates, select_links
from topiclink.linker.strategies import Strategy, get_search_strategy, run_strategy, search_text_index
from topiclink.linker.topics import assign_topics
from topiclink.linker.type_assignment import assign_types
from topiclink.records import Candidate, Document, LinkedDocument, Span

if TYPE_CHECKING:
    from topiclink.ddc.model.classifier import Classifier

# Search omits custom entities whose names share only a few character n-grams with the query.
_MIN_SEARCH_COSINE = 0.15


@dataclass(frozen=True)
class Pipeline:
    """The models of one KB and the options that they run with.

    Attributes:
        ranker: Scores the entities that have link statistics.
        custom_scorer: Scores custom entities. None if the KB has none.
        strategy: Replaces the scores of both. None for the default strategy, `ranker`.
    """

    kb: KB
    ranker: Ranker
    custom_scorer: CustomEntityScorer | None
    corrections: Corrections
    options: Options
    strategy: Strategy | None

    def link_documents(
        self, documents: Sequence[Document], entity_filter: EntityFilter | None, classifier: "Classifier | None"
    ) -> list[LinkedDocument]:
        """Link a batch of documents, and predict their topics."""
        rankings = list(self.rank_documents(documents, entity_filter))
        mentions = build_mentions(self.kb, documents, rankings, self.options.top)
        # Entities that a filter selected would only repeat the filter's topic.
        voting_mentions = [()] * len(documents) if entity_filter else mentions
        topics = assign_topics([document.text for document in documents], voting_mentions, classifier, self.kb.language)
        return list(map(LinkedDocument, documents, topics, mentions))

    def rank_documents(
        self, documents: Sequence[Document], entity_filter: EntityFilter | None
    ) -> Iterator[list[Ranking]]:
        """Split `documents` into passages, link those in batches, and yield each document's rankings."""
        passages_by_document = [split_document(document) for document in documents]
        batches = batch_by_text_length(passage for passages in passages_by_document for passage in passages)
        passage_rankings = (rankings for batch in batches for rankings in self.link_passages(batch, entity_filter))
        for document, passages in zip(documents, passages_by_document, strict=True):
            yield join_passage_rankings(document, passages, [next(passage_rankings) for _ in passages])

    def link_passages(self, inputs: Sequence[PassageInput], entity_filter: EntityFilter | None) -> list[list[Ranking]]:
        """Return a ranking for each mention of each passage."""
        request = CandidateRequest(entity_filter)
        passages = tokenize_passages(self.kb, inputs)
        mentions = detect_mentions(
            passages,
            use_dictionary=self.options.spotter == "dictionary",
            include_concepts=bool(self.options.concepts),
            detect_context=self._uses_ranker,
        )

        # Custom entities are scored before the spans are final, since a probable match is itself a mention.
        custom_scores = self._score_custom_entities(mentions, request)
        mentions = add_custom_mentions(mentions, custom_scores)
        mentions = self.corrections.add_forced_mentions(mentions, custom_scores)
        if not any(mentions.spans):
            return [[] for _ in inputs]

        if self.strategy:
            scores = run_strategy(self.strategy, mentions, entity_filter)
        else:
            scores = merge_scores(mentions, custom_scores, self._score_wiki_entities(mentions, request))
        scores = self.corrections.apply_corrections(mentions, scores)
        ranked = rank_candidates(mentions, scores, entity_filter)
        links = select_links(ranked, self.options.threshold, entity_filter)
        return build_rankings(links, assign_types(links))

    def search(self, query: str, entity_filter: EntityFilter | None, limit: int) -> list[Candidate]:
        """Return the best `limit` candidates for `query` as one mention. No link is selected and no type assigned."""
        request = CandidateRequest(entity_filter, min_candidates=limit)
        passages = tokenize_passages(self.kb, [PassageInput(query, [Span(0, len(query))])])
        mentions = detect_mentions(passages, detect_context=self._uses_ranker)
        if self.strategy:
            scores = run_strategy(get_search_strategy(self.strategy, limit), mentions, entity_filter)
        else:
            custom_scores = self._score_custom_entities(mentions, request, _MIN_SEARCH_COSINE)
            if self.kb.has_links:
                other_scores = self._score_wiki_entities(mentions, request)
            else:
                other_scores = search_text_index(mentions, entity_filter, limit)
            scores = merge_scores(mentions, custom_scores, other_scores)
        scores = self.corrections.apply_corrections(mentions, scores)
        ranked = rank_candidates(mentions, scores, entity_filter)
        return build_candidates(self.kb, ranked.candidate_lists[0], limit)

    @property
    def _uses_ranker(self) -> bool:
        return self.strategy is None and self.kb.has_links

    def _score_custom_entities(
        self, mentions: MentionBatch, request: CandidateRequest, min_cosine: float = 0
    ) -> MentionScores:
        # Another strategy needs these scores only to find mentions.
        if self.custom_scorer is None or (self.strategy and all(mentions.is_fixed)):
            return mentions.create_empty_scores()
        candidates = self.custom_scorer.source.generate_candidates(mentions, request)
        if candidates is None:
            return mentions.create_empty_scores()
        include_subjects = self.options.concepts is not False
        return self.custom_scorer.score_candidates(candidates, include_subjects=include_subjects, min_cosine=min_cosine)

    def _score_wiki_entities(self, mentions: MentionBatch, request: CandidateRequest) -> MentionScores:
        if not self.kb.has_links:
            return mentions.create_empty_scores()
        candidates = self.ranker.source.generate_candidates(mentions, request)
        return self.ranker.score_candidates(candidates)
