"""Augment labelled texts with the ways in which people write names: inflected, shortened, misspelt or recased."""

import re
from collections.abc import Iterator, Sequence
from random import Random

from topiclink.kb.language_stats.stats import LanguageStats
from topiclink.records import EntityRecord, Span
from topiclink.text.hashing import hash_name, to_key_array
from topiclink.text.words import fold_word
from topiclink.training.custom_scorer import NIL, LabelledText

# A word of 3 to 12 letters that is not part of a hyphenated compound and does not follow an apostrophe.
PLAIN_WORD = re.compile(r"(?<![\w'’-])[^\W\d_]{3,12}(?![\w-])")
_INNER_WORD_SUFFIX = re.compile(r"(?<=[a-z]{3})[esy](?= )")
_PRODUCT_CODE = re.compile(r"([A-Z]{1,3})[- ]?(\d+)")
_FULL_NAME = re.compile(r"[^,]+ [^,]+")
_UMLAUT_TRANSLITERATION = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_MAX_SENTENCE_LENGTH = 200  # In characters. A shorter text is treated as a single sentence.
_MAX_RECASED_LENGTH = 400  # In characters.


class TextAugmenter:
    """Applies random changes to texts and keeps their labels aligned.

    `words` are capitalised words of the corpus, which may be appended to a name.
    """

    def __init__(self, language_stats: LanguageStats, words: Sequence[str], rng: Random) -> None:
        self._language_stats = language_stats
        self._words = words
        self._rng = rng

    def vary_mentions(
        self,
        text: LabelledText,
        records: dict[str, EntityRecord],
        new_names: dict[str, str],
        person_ids: set[str],
        life_dates: dict[str, str],
        inflects_names: bool,
    ) -> LabelledText:
        """Substitute `new_names` for their entities' mentions, and vary the mentions of `records`.

        All three dictionaries are keyed by entity id. A mention that no longer refers to its entity becomes `NIL`.
        """
        output = ""
        labels = {}
        input_offset = 0
        for (start, end), entity_id in sorted(text.labels.items()):
            if start < input_offset:
                continue
            name = text.text[start:end]
            suffix = ""
            is_person = entity_id in person_ids
            is_other_entity = False
            if entity_id in new_names:
                is_last_name = is_person and " " not in name
                name = new_names[entity_id].split()[-1] if is_last_name else new_names[entity_id]
            if entity_id in records:
                name, is_other_entity = self._vary_name(name, is_person)
                if is_person and entity_id in life_dates and " " in name and self._rng.random() < 0.3:
                    is_other_entity = is_other_entity or self._rng.random() < 0.3
                    dates = self.sample_life_dates() if is_other_entity else life_dates[entity_id]
                    suffix = f" (b. {dates[:4]})" if dates.endswith("-") else f" ({dates})"
                elif inflects_names and text.text[end : end + 3] in ("'s ", "’s "):
                    name += "s"
                    end += len("'s")
                elif inflects_names and self._rng.random() < 0.45:
                    name, suffix = self._inflect_name(name)
            output += text.text[input_offset:start]
            labels[Span(len(output), len(output) + len(name))] = NIL if is_other_entity else entity_id
            output += name + suffix
            input_offset = end
        return LabelledText(output + text.text[input_offset:], labels, has_fixed_spans=False)

    def _inflect_name(self, name: str) -> tuple[str, str]:
        """Return the mention and the text after it, for a case ending, a compound, a particle or a genitive."""
        word = self._rng.choice(self._words)
        if (suffix := _INNER_WORD_SUFFIX.search(name)) and self._rng.random() < 0.4:
            new_suffix = self._rng.choice(("", "s" if suffix[0] == "e" else "e"))
            return name[: suffix.start()] + new_suffix + name[suffix.end() :], ""
        if " " in name and self._rng.random() < 0.4:
            return name.replace(" ", "s ", 1), ""
        if self._rng.random() < 0.3:
            return name, self._rng.choice((f"-{word}", f"-{word.lower()}", f"'{word[-2:]}"))
        return f"{name}s", f" {word}" if self._rng.random() < 0.3 else ""

    def _vary_name(self, name: str, is_person: bool) -> tuple[str, bool]:
        """Return `name` or a variant of it, and whether the variant refers to another entity."""
        words = name.split()
        if code := _PRODUCT_CODE.match(name):
            return self._vary_product_code(code)
        if is_person and len(words) > 1:
            if self._rng.random() < 0.2:
                return self._shorten_person_name(words), False
            if self._rng.random() < 0.1 and (similar_names := self._find_similar_names(words[0])):
                return " ".join([self._rng.choice(similar_names), *words[1:]]), True
            if self._rng.random() < 0.06:
                return " ".join([*words[:-1], self._toggle_double_letter(words[-1])]), False
        if len(words) > 1 and self._rng.random() < 0.04:
            return self._rng.choice((name.lower(), name.upper())), False
        if not name.isascii() and self._rng.random() < 0.4:
            if self._rng.random() < 0.5:
                name = name.translate(_UMLAUT_TRANSLITERATION)
            return "".join(map(_remove_diacritics, name)), False
        if len(name) > 7 and self._rng.random() < 0.04:
            return self._add_typo(name), False
        return name, False

    def _vary_product_code(self, code: re.Match[str]) -> tuple[str, bool]:
        """Return the name that starts with `code` in another format, and whether its number was changed."""
        changes_number = self._rng.random() < 0.3
        letters = code[1].lower() if self._rng.random() < 0.1 else code[1]
        increment = self._rng.randint(1, 9)
        number = int(code[2]) + (increment if changes_number else 0)
        separator = self._rng.choice(("", "-", " "))
        return f"{letters}{separator}{number}{code.string[code.end() :]}", changes_number

    def _shorten_person_name(self, words: list[str]) -> str:
        first_name = words[0]
        last_name = words[-1]
        initials = " ".join(f"{word[0]}." for word in words[:-1])
        variants = (first_name, first_name, last_name, f"{initials} {last_name}", f"{last_name}, {first_name}")
        return self._rng.choice(variants)

    def _find_similar_names(self, first_name: str) -> list[str]:
        """Return real names that differ from `first_name` only in the last letter, and so look like typos of it."""
        stems = (first_name, first_name[:-1])
        variants = sorted({stem + vowel for stem in stems for vowel in ("", *"aeioy")} - {first_name})
        usage = self._language_stats.get_word_usage(to_key_array(map(hash_name, variants)), variants)
        name_mask = (usage.total > 2) & (usage.proper_noun_fraction > 0.8)
        return [variant for variant, is_name in zip(variants, name_mask, strict=True) if is_name]

    def _toggle_double_letter(self, name: str) -> str:
        """Make the first double letter single or, if there is none, double a random letter."""
        index = self._rng.randrange(len(name))
        undoubled_name = re.sub(r"([a-z])\1", r"\1", name, count=1)
        if undoubled_name != name:
            return undoubled_name
        return name[: index + 1] + name[index].lower() + name[index + 1 :]

    def _add_typo(self, name: str) -> str:
        """Delete, double or replace a random character, provided that it is a lower-case letter."""
        index = self._rng.randrange(2, len(name))
        if not name[index].islower():
            return name
        other_letter = self._rng.choice("aeinrst")
        replacement = self._rng.choice(("", name[index] * 2, other_letter))
        return name[:index] + replacement + name[index + 1 :]

    def sample_life_dates(self) -> str:
        """Return years of birth and death, as "1815-1852", or as "1950-" for a living person."""
        birth_year = self._rng.randint(1500, 1990)
        if birth_year >= 1930:
            return f"{birth_year}-"
        return f"{birth_year}-{birth_year + self._rng.randint(25, 90)}"

    def generate_sentence_initial_mentions(
        self, text: LabelledText, lower_case_names: set[str]
    ) -> Iterator[LabelledText]:
        """Yield sentence fragments that start with one of `lower_case_names`, capitalised.

        Few of a wiki's sentences start with a common noun or a verb, where the capital says nothing.
        """
        for match in PLAIN_WORD.finditer(text.text):
            word = match[0]
            is_labelled = Span(*match.span()) in text.labels
            if word.lower() in lower_case_names and (is_labelled or word.islower()) and self._rng.random() < 0.3:
                start = match.start()
                period_offset = text.text.find(". ", start)
                end = period_offset + 1 if period_offset >= 0 else len(text.text)
                if not _splits_label(text, start, end):
                    fragment = _capitalise_first_letter(text.text[start:end])
                    yield LabelledText(fragment, slice_labels(text.labels, start, end), has_fixed_spans=False)

    def generate_coreferences(self, texts: Sequence[LabelledText], person_ids: set[str]) -> Iterator[LabelledText]:
        """Yield pairs of sentences: one has a person's full name, and the next refers to them by the last name."""
        full_name_mentions = [
            (text, span)
            for text in texts
            if len(text.text) < _MAX_SENTENCE_LENGTH
            for span, entity_id in text.labels.items()
            if entity_id in person_ids and _FULL_NAME.fullmatch(text.text[span.start : span.end])
        ]
        for first_text, full_name_span in full_name_mentions:
            second_text, replaced_span = self._rng.choice(full_name_mentions)
            if second_text is first_text or self._rng.random() < 0.5:
                continue
            last_name = first_text.text[full_name_span.start : full_name_span.end].split()[-1]
            second_text = _replace_mention(second_text, replaced_span, last_name, first_text.labels[full_name_span])
            offset = len(first_text.text) + 1
            shifted_labels = {
                Span(start + offset, end + offset): entity_id for (start, end), entity_id in second_text.labels.items()
            }
            yield LabelledText(
                f"{first_text.text} {second_text.text}", first_text.labels | shifted_labels, has_fixed_spans=False
            )

    def crop_to_mention(self, text: LabelledText) -> LabelledText:
        """Return one mention with few or no context words, as in a title or a table cell.

        If the boundaries would split another mention, `text` is returned unchanged.
        """
        start, end = self._rng.choice(sorted(text.labels))
        if self._rng.random() < 0.6:
            words_before = text.text[:start].split(" ")[-self._rng.randint(1, 4) :]
            words_after = text.text[end:].split(" ")[: self._rng.randint(1, 4)]
            start -= len(" ".join(words_before))
            end += len(" ".join(words_after))
        fragment = text.text[start:end]
        if self._rng.random() < 0.5:
            fragment = _capitalise_first_letter(fragment)
        if _splits_label(text, start, end):
            return text
        return text._replace(text=fragment, labels=slice_labels(text.labels, start, end))

    def change_case(self, text: LabelledText, probability: float) -> LabelledText:
        """With `probability`, convert a short text to lower, title or upper case, as in a query or a headline."""
        if self._rng.random() >= probability or len(text.text) > _MAX_RECASED_LENGTH:
            return text
        convert_case = self._rng.choice([str.lower] * 4 + [_to_title_case] * 2 + [str.upper])
        converted_text = convert_case(text.text)
        # A change of length, as from ß to SS, would invalidate the labels' offsets.
        return text._replace(text=converted_text) if len(converted_text) == len(text.text) else text


def slice_labels(labels: dict[Span, str], start: int, end: int) -> dict[Span, str]:
    """Return the `labels` that lie between the offsets `start` and `end`, with offsets relative to `start`."""
    return {
        Span(span.start - start, span.end - start): entity_id
        for span, entity_id in labels.items()
        if start <= span.start < span.end <= end
    }


def _splits_label(text: LabelledText, start: int, end: int) -> bool:
    return any(span.start < start < span.end or span.start < end < span.end for span in text.labels)


def _replace_mention(text: LabelledText, span: Span, name: str, entity_id: str) -> LabelledText:
    length_change = len(name) - (span.end - span.start)

    def shift_offset(offset: int) -> int:
        return offset + length_change if offset >= span.end else offset

    labels = text.labels | {span: entity_id}
    return text._replace(
        text=text.text[: span.start] + name + text.text[span.end :],
        labels={Span(shift_offset(start), shift_offset(end)): label for (start, end), label in labels.items()},
    )


def _remove_diacritics(character: str) -> str:
    if character.isascii():
        return character
    return fold_word(character).upper() if character.isupper() else fold_word(character)


def _capitalise_first_letter(text: str) -> str:
    """The length is preserved, even where the capital has two characters."""
    return text[0].upper()[0] + text[1:]


def _to_title_case(text: str) -> str:
    """Capitalise the words of four or more characters."""
    return re.sub(r"(?<![\w'’])\w(?=\w{3})", lambda initial: initial[0].upper(), text)
