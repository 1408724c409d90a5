"""Read scored cases from JSON Lines, and check a linker's output against them. `Case` documents the format."""

import json
import re
from dataclasses import dataclass, field

HIGH_CONFIDENCE = 0.9
MENTION_FIELDS = {
    "text": lambda mention: mention.text,
    "type": lambda mention: mention.type,
    "id": lambda mention: mention.entity and mention.entity.id,
    "title": lambda mention: mention.entity and mention.entity.title,
    # The id, truncated to the mention's length, which drops a qualifier such as " (film)".
    "id_prefix": lambda mention: mention.entity and mention.entity.id[: len(mention.text)],
}


@dataclass(frozen=True)
class Case:
    """One line of a case file. All cases are model-labelled.

    Attributes:
        text: The text to link.
        expected: Rows that `check` compares with the mentions; by default `[span text, entity id or null]`.
        check: A key of `CHECKS`. The function's docstring states the condition.
        fields: The keys of `MENTION_FIELDS` that make up a row, for `mentions`, `links` and `excludes`.
        kb: A KB name that `KBCache.get_linker` accepts. Without `kb` and `entities`, the group's KB is used.
        entities: Rows of an entity file, as objects, from which the case's KB is built.
        given: Span texts to pass as mentions instead of detecting them, or true for those in `expected`.
        options: Keyword arguments of `Linker.using`.
        topic: The topic filter of `Linker.link`.
        kind: The class of error that the case stands for. It is only printed.
    """

    text: str
    expected: list
    check: str = "spans"
    fields: tuple = ("text", "id")
    kb: str | None = None
    entities: list | None = None
    given: bool | list = False
    options: dict = field(default_factory=dict)
    topic: str | None = None
    kind: str = "unclassified"

    def find_spans(self, span_text):
        """Return (start, end) for every occurrence of `span_text` in the text."""
        spans = [match.span() for match in re.finditer(re.escape(span_text), self.text)]
        if not spans:
            raise ValueError(f"{span_text!r} does not occur in the case's text {self.text!r}.")
        return spans

    def link_text(self, linker):
        """Return the mentions that `linker` outputs for the text."""
        spans = None
        if self.given:
            span_texts = [row[0] for row in self.expected] if self.given is True else self.given
            spans = sorted(span for span_text in span_texts for span in self.find_spans(span_text))
        return linker.link(self.text, spans, topic=self.topic).mentions

    def to_rows(self, mentions):
        return [[MENTION_FIELDS[name](mention) for name in self.fields] for mention in mentions]


def read_cases(path):
    return [Case(**json.loads(line)) for line in path.read_text(encoding="utf-8").splitlines()]


def check_spans(case, mentions, _linker):
    """Every occurrence of an expected span lies within a link to its id; if the id is null, it overlaps no link."""
    links = [mention for mention in mentions if mention.entity]
    expected_spans = [(span, entity_id) for text, entity_id in case.expected for span in case.find_spans(text)]
    for (start, end), entity_id in expected_spans:
        if entity_id is None:
            if any(link.start < end and start < link.end for link in links):
                return False
        elif not any(link.start <= start and end <= link.end and link.entity.id == entity_id for link in links):
            return False
    return True


def check_mentions(case, mentions, _linker):
    """The mentions, including NIL mentions, are exactly the expected rows."""
    return case.to_rows(mentions) == case.expected


def check_links(case, mentions, _linker):
    """The mentions that have an entity are exactly the expected rows."""
    return case.to_rows(mention for mention in mentions if mention.entity) == case.expected


def check_excludes(case, mentions, _linker):
    """No mention equals an expected row."""
    return not any(row in case.expected for row in case.to_rows(mentions))


def check_no_confident_title_match(case, mentions, _linker):
    """There are at least two mentions, and none links with `HIGH_CONFIDENCE` to the entity whose title is its text.

    The expected rows, `[span text]`, are exempt.
    """
    title_matches = [mention for mention in mentions if mention.entity and mention.entity.title == mention.text]
    confident_rows = [[mention.text] for mention in title_matches if mention.confidence >= HIGH_CONFIDENCE]
    return len(mentions) >= 2 and all(row in case.expected for row in confident_rows)


def check_same_with_given_spans(case, mentions, linker):
    """The detected mentions keep their entities when they are passed as spans, all or every second one in reverse."""
    given_mentions = linker.link(case.text, mentions).mentions
    subset_mentions = linker.link(case.text, mentions[::-2]).mentions
    return case.to_rows(given_mentions) == case.to_rows(mentions) and subset_mentions == given_mentions[::-2]


CHECKS = {
    "spans": check_spans,
    "mentions": check_mentions,
    "links": check_links,
    "excludes": check_excludes,
    "no_confident_title_match": check_no_confident_title_match,
    "same_with_given_spans": check_same_with_given_spans,
}


def run_case(case, linker):
    """Return None if `case` passes, and otherwise a description of the failure."""
    linker = linker.using(**case.options)
    mentions = case.link_text(linker)
    if CHECKS[case.check](case, mentions, linker):
        return None
    field_names = dict.fromkeys(["text", "id", *case.fields])
    actual = [(*(MENTION_FIELDS[name](mention) for name in field_names), mention.confidence) for mention in mentions]
    return f"[{case.kind}] {case.text}\n    expected ({case.check}): {case.expected}\n    actual: {actual}"
