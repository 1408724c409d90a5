"""Inference of an entity's division from the words of its title, its definition and its categories' names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, groupby

from topiclink.ddc.rules.lexicon import TITLE_END, TITLE_START, Lexicon, Words, load_lexicon, tokenize_phrase
from topiclink.text.titles import split_qualifier

Vote = tuple[str, float]
"""A topic and a weight."""

_GEOGRAPHY_DIVISION = "91"
_FIRST_HISTORY_DIVISION = "93"
_OTHER_LANGUAGES_DIVISION = "49"
_REGIONAL_CLASSES = {"4", "8", "9"}  # Language, literature and history, whose divisions are regions.
_NO_TOPIC = "-"  # The topic of the [none] section.

# The weight of each source of votes.
_QUALIFIER_WEIGHT = 3.0
_DEFINITION_WEIGHT = 3.0
_MAX_CATEGORY_WEIGHT = 3.0  # For all categories together, since their votes are correlated.
_TITLE_WEIGHT = 1.5
_COMMON_NOUN_WEIGHT = 1.2
_SCORE_SMOOTHING = 0.7

# The weight of a word by its role. A specific head of the first noun phrase has the weight 1.
_MODIFIER_WEIGHT = 0.7
_LATER_PHRASE_WEIGHT = 0.5
_VAGUE_WEIGHT = 0.35

_MAX_NOUN_PHRASES = 3
_MAX_DEFINITION_WORDS = 25
_MAX_TEXT_LENGTH = 1000
_PARENTHESES_PATTERN = re.compile(r"\([^()]*\)")


def infer_topic_by_rules(
    title: str, description: str = "", categories: Iterable[str] = (), language: str = "en"
) -> Vote | None:
    """Return the division with the most votes and a score from 0 to 1, which is reliable from 0.5.

    Literature or history of no known region gives its class, "8" or "9". The result is None if there is no vote, or
    no lexicon for `language`.
    """
    lexicon = load_lexicon(language)
    if not lexicon:
        return None
    title = title[:_MAX_TEXT_LENGTH]
    description = description[:_MAX_TEXT_LENGTH]
    categories = tuple(categories)
    votes = chain(
        _get_title_votes(title, lexicon),
        _get_definition_votes(description, lexicon),
        _get_category_votes(categories, lexicon),
    )
    totals: dict[str, float] = defaultdict(float)
    for topic, weight in votes:
        totals[topic] += weight
    for main_class in sorted(totals.keys() & _REGIONAL_CLASSES):
        division = _find_regional_division(main_class, (title, description, *categories), lexicon)
        weight = totals.pop(main_class)
        totals[division] += weight
    if not totals:
        return None
    best_topic = max(totals, key=totals.__getitem__)
    # With the Euclidean norm, votes that are spread over many divisions lower the score less than one strong rival.
    other_norm = sum(weight**2 for topic, weight in totals.items() if topic != best_topic) ** 0.5
    return best_topic, totals[best_topic] / (totals[best_topic] + other_norm + _SCORE_SMOOTHING)


def _get_title_votes(title: str, lexicon: Lexicon) -> Iterable[Vote]:
    name, qualifier = split_qualifier(title)
    if qualifier and (votes := _get_name_votes(qualifier, lexicon)):
        # A qualifier overrides the name, which is ambiguous: "Battle of Britain (film)".
        return _scale_votes(votes, _QUALIFIER_WEIGHT)
    words = tokenize_phrase(name)
    if not qualifier and words in lexicon.place_names:
        return [(_GEOGRAPHY_DIVISION, _QUALIFIER_WEIGHT)]
    if not qualifier and (rule := lexicon.nouns.get_value(words)) and rule.kind == "field":
        return [(rule.topic, _TITLE_WEIGHT)]
    words_before_comma = words[: words.index(",")] if "," in words else words
    if topic := _match_title_pattern(words_before_comma, lexicon):
        return [(topic, _TITLE_WEIGHT)]
    # "Boring, Oregon" is a place, but "Army of the Northwest (United States)" is only located in one.
    if qualifier:
        is_located = tokenize_phrase(qualifier) in lexicon.place_names
        return [(_GEOGRAPHY_DIVISION, _TITLE_WEIGHT * _VAGUE_WEIGHT)] if is_located else []
    if "," in words:
        is_place = tokenize_phrase(name.rpartition(",")[2]) in lexicon.place_names
        topic = _GEOGRAPHY_DIVISION if is_place else _match_title_pattern(words, lexicon)
        return [(topic, _TITLE_WEIGHT)] if topic else []
    # Titles are in sentence case, so a lowercase last word is no proper noun.
    is_common_noun = " " not in name or name.rpartition(" ")[2].islower() or name.startswith("List of ")
    return _scale_votes(_get_name_votes(name, lexicon), _COMMON_NOUN_WEIGHT) if is_common_noun else []


def _match_title_pattern(words: Words, lexicon: Lexicon) -> str | None:
    """Return the topic of the longest matching pattern."""
    matches = lexicon.titles.find_phrases((TITLE_START, *words, TITLE_END))
    _, _, topic = max(matches, key=lambda match: match[1], default=(0, 0, None))
    return topic


def _get_definition_votes(description: str, lexicon: Lexicon) -> Iterator[Vote]:
    """The definition follows the first copula. Without one, it is the whole `description`: "American rock band"."""
    words = tokenize_phrase(_PARENTHESES_PATTERN.sub("", description))
    verb_index = next((index for index, word in enumerate(words) if word in lexicon.verbs), None)
    if verb_index is not None:
        words = words[verb_index + 1 :]
        if words and words[0] in lexicon.articles:
            words = words[1:]
    return _scale_votes(_get_phrase_votes(words[:_MAX_DEFINITION_WORDS], lexicon), _DEFINITION_WEIGHT)


def _get_category_votes(categories: Iterable[str], lexicon: Lexicon) -> Iterable[Vote]:
    votes = [vote for category in categories for vote in _get_name_votes(category, lexicon)]
    if not votes:
        return []
    return _scale_votes(votes, min(1.0, _MAX_CATEGORY_WEIGHT / sum(weight for _, weight in votes)))


@lru_cache(maxsize=1 << 18)
def _get_name_votes(name: str, lexicon: Lexicon) -> tuple[Vote, ...]:
    """`name` is a category's name, a qualifier or a common noun. A parenthesis starts a new noun phrase."""
    return tuple(_get_phrase_votes(tokenize_phrase(name.replace("(", ";")), lexicon))


def _get_phrase_votes(words: Words, lexicon: Lexicon) -> list[Vote]:
    """The first noun phrase decides: "films" in "films about football". Later ones count if it is vague or unknown."""
    runs = groupby(words, key=lambda word: word in lexicon.phrase_delimiters or word in ";:")
    phrases = [tuple(run) for is_delimiter, run in runs if not is_delimiter]
    if words and words[0] in lexicon.phrase_delimiters:  # "X is located in a city" does not say what X is.
        phrases.insert(0, ())
    votes: list[Vote] = []
    for index, phrase in enumerate(phrases[:_MAX_NOUN_PHRASES]):
        is_first = index == 0
        noun_votes = [
            vote
            for conjunct in _split_conjuncts(phrase, lexicon)
            if (vote := _get_noun_vote(conjunct, lexicon, is_first=is_first))
        ]
        topic_votes = [vote for vote in noun_votes if vote[0] != _NO_TOPIC]
        if noun_votes and not topic_votes:
            break
        if topic_votes:
            scale = 1.0 if is_first else _LATER_PHRASE_WEIGHT
            # Earlier conjuncts weigh more: in "singer, actor and model", the first is the main occupation.
            votes = [(topic, weight * scale / rank) for rank, (topic, weight) in enumerate(topic_votes, 1)]
        if any(weight > _VAGUE_WEIGHT for _, weight in topic_votes):
            break
    return votes


def _split_conjuncts(phrase: Words, lexicon: Lexicon) -> Iterator[Words]:
    runs = groupby(phrase, key=lambda word: word in lexicon.conjunctions or word == ",")
    return (tuple(run) for is_conjunction, run in runs if not is_conjunction)


def _get_noun_vote(phrase: Words, lexicon: Lexicon, *, is_first: bool) -> Vote | None:
    """Prefer a specific head, then a modifier from the [field] section, then a vague head."""
    vague_vote = None
    for end, _, rule in lexicon.nouns.find_phrases(phrase):
        is_head = all(word.endswith(lexicon.ignored_suffixes) for word in phrase[end:])
        if not is_head:
            if rule.kind == "field":
                return rule.topic, _MODIFIER_WEIGHT
        elif rule.kind == "vague":
            vague_vote = rule.topic, _VAGUE_WEIGHT
        elif is_first or rule.topic != _GEOGRAPHY_DIVISION:  # A place in a later phrase is only a location.
            return rule.topic, 1.0
    return vague_vote if is_first else None


def _find_regional_division(main_class: str, texts: Iterable[str], lexicon: Lexicon) -> str:
    """Return the division of the most mentioned war or era, or else region, for one of `_REGIONAL_CLASSES`."""
    era_counts: Counter[str] = Counter()
    region_counts: Counter[str] = Counter()
    for words in map(tokenize_phrase, texts):
        if main_class == "9":
            topics = (rule.topic for *_, rule in lexicon.nouns.find_phrases(words))
            era_counts.update(topic for topic in topics if topic >= _FIRST_HISTORY_DIVISION)
        previous_start = len(words)
        for end, length, division_by_class in lexicon.regions.find_phrases(words):
            if end <= previous_start:  # Matches may not overlap: "Latin America" is not also "Latin".
                region_counts[division_by_class[main_class]] += 1
                previous_start = end - length
    if counts := era_counts or region_counts:
        return counts.most_common(1)[0][0]
    return _OTHER_LANGUAGES_DIVISION if main_class == "4" else main_class


def _scale_votes(votes: Iterable[Vote], scale: float) -> Iterator[Vote]:
    return ((topic, weight * scale) for topic, weight in votes)
