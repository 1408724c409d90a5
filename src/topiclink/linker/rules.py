"""Finds the corrections that hold for a span, through an index by name and by `near` word."""

from bisect import bisect_right
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from topiclink.formats.entities.corrections import ALWAYS_RULE, Correction
from topiclink.records import Span
from topiclink.text.hashing import hash_name
from topiclink.text.punctuation import Punctuation, trim_to_words
from topiclink.text.sentences import split_sentences
from topiclink.text.stemming import stem_word
from topiclink.text.words import MAX_NAME_LENGTH, extract_name, split_words

_MAX_NEAR_CHARACTERS = 1000  # On each side of a name, in a sentence that is longer.

Priority = tuple[bool, int]
"""Whether a rule has `near` words, and its sequence number. The larger value overrules the smaller."""
_NO_PRIORITY: Priority = (False, -1)


class Rule(NamedTuple):
    correction: Correction
    row: int | None
    near_stems: frozenset[str]
    sequence_number: int


class _RuleSet:
    """The combined effect of rules that always hold together. A `never` rule for all entities has the row None."""

    def __init__(self) -> None:
        # The priority and entity row of the last `always` rule.
        self.forced: tuple[Priority, int | None] = _NO_PRIORITY, None
        self.forbidden: dict[int | None, Priority] = {}

    def add_rule(self, rule: Rule) -> None:
        """Add `rule`, which is later than those already added."""
        priority = bool(rule.near_stems), rule.sequence_number
        if rule.correction.rule == ALWAYS_RULE:
            self.forced = priority, rule.row
        else:
            self.forbidden[rule.row] = priority


class Effect(NamedTuple):
    """What the rules do to one span: they replace its candidates by `forced_row`, then remove `forbidden_rows`.

    None among `forbidden_rows` forbids every entity.
    """

    forced_row: int | None
    forbidden_rows: Mapping[int | None, Priority]


class _Pattern:
    """The rules about one name that require the same punctuation and case of a text."""

    def __init__(self, punctuation: Punctuation, required_case: str | None) -> None:
        self.punctuation = punctuation
        self._required_case = required_case
        self.unconditional = _RuleSet()
        self.by_near_stem: dict[str, _RuleSet] = defaultdict(_RuleSet)

    def add_rule(self, rule: Rule) -> None:
        for rule_set in [self.by_near_stem[near_stem] for near_stem in rule.near_stems] or [self.unconditional]:
            rule_set.add_rule(rule)

    def accepts_case(self, name: str) -> bool:
        return name.isupper() if self._required_case == "upper" else not (self._required_case and name.islower())


def _get_required_case(correction: Correction) -> str | None:
    """Case counts only where it tells a name from a word: `IT` is not `it`, nor is `Apple` always `apple`."""
    name = correction.name
    if len(split_words(name)) > 1 or not name.isalpha():
        return None
    if name.isupper():
        return "upper"
    return "not lower" if correction.rule == ALWAYS_RULE and not name.islower() else None


class RuleIndex:
    """`rules_by_key` has the rules for each name key, oldest first. A name is indexed when a text first has it."""

    def __init__(self, rules_by_key: Mapping[int, Sequence[Rule]]) -> None:
        self._rules_by_key = rules_by_key
        self._patterns_by_key: dict[int, list[_Pattern]] = {}

    def __bool__(self) -> bool:
        return bool(self._rules_by_key)

    def get_patterns(self, key: int) -> list[_Pattern]:
        if key in self._rules_by_key and key not in self._patterns_by_key:
            self._patterns_by_key[key] = _build_patterns(self._rules_by_key[key])
        return self._patterns_by_key.get(key, [])


def _build_patterns(rules: Iterable[Rule]) -> list[_Pattern]:
    patterns: dict[object, _Pattern] = {}
    for rule in rules:
        punctuation = Punctuation(rule.correction.name)
        required_case = _get_required_case(rule.correction)
        patterns.setdefault((punctuation.key, required_case), _Pattern(punctuation, required_case)).add_rule(rule)
    return list(patterns.values())


class RuleMatcher:
    """Matches the rules of `index` against the spans of one `text`."""

    def __init__(self, index: RuleIndex, text: str, language: str) -> None:
        self._index = index
        self._text = text
        self._language = language

    def find_forced_spans(self, words_span: Span) -> set[Span]:
        """Return `words_span` with the punctuation of each `always` rule that holds there."""
        return {span for span, rule_set in self._match_rules(words_span) if rule_set.forced[1] is not None}

    def get_effect(self, span: Span) -> Effect:
        """Combine the rules that hold for `span`. An `always` rule overrules the `never` rules of lower priority."""
        rule_sets = [rule_set for _, rule_set in self._match_rules(span)]
        forced = (rule_set.forced for rule_set in rule_sets)
        priority, forced_row = max(forced, key=lambda item: item[0], default=(_NO_PRIORITY, None))
        if forced_row is None:
            return Effect(None, ChainMap(*(rule_set.forbidden for rule_set in rule_sets if rule_set.forbidden)))
        forbidden = {
            row: rule_set.forbidden[row]
            for rule_set in rule_sets
            for row in (forced_row, None)
            if rule_set.forbidden.get(row, _NO_PRIORITY) > priority
        }
        return Effect(forced_row, forbidden)

    def _match_rules(self, span: Span) -> Iterator[tuple[Span, _RuleSet]]:
        """Yield the rule sets that hold for `span`, each with the span of its name including the punctuation."""
        text = self._text
        name = extract_name(text, *span)
        for pattern in self._index.get_patterns(hash_name(name)):
            words_span = trim_to_words(text, Span(span.start, min(span.end, span.start + MAX_NAME_LENGTH)))
            if pattern.accepts_case(name) and (name_span := pattern.punctuation.match(text, words_span)):
                yield name_span, pattern.unconditional
                for near_stem in self._collect_near_stems(span) if pattern.by_near_stem else ():
                    if rule_set := pattern.by_near_stem.get(near_stem):
                        yield name_span, rule_set

    @cached_property
    def _sentences(self) -> list[Span]:
        return split_sentences(self._text)

    def _collect_near_stems(self, span: Span) -> set[str]:
        """Return the stems of the other words in the sentence of `span`."""
        text = self._text
        start, end = self._sentences[bisect_right(self._sentences, (span.start, len(text))) - 1]
        before = text[max(start, span.start - _MAX_NEAR_CHARACTERS) : span.start]
        after = text[span.end : min(end, span.end + _MAX_NEAR_CHARACTERS)]
        return {stem_word(word, self._language) for word in set(split_words(f"{before} {after}"))}
