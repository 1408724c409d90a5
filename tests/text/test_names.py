import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from topiclink.text.acronyms import find_acronym_definitions
from topiclink.text.ngrams import extract_ngrams
from topiclink.text.stemming import hash_stem_prefixes, hash_stems
from topiclink.text.titles import parse_life_years, remove_life_dates
from topiclink.text.words import split_words


@pytest.mark.parametrize(
    ("language", "one", "other", "same"),
    [
        ("en", "A-320", "a320", True),
        ("en", "A-320", "A321", False),
        ("en", "C# SDK", "C++ SDK", False),
        ("en", "viruses", "Virus", True),
        ("en", "Daniela", "Daniel", False),
        ("de", "Bayerischen Wald", "Bayerischer Wald", True),
        ("de", "Koelns", "Köln", True),
        ("fr", "journaux locaux", "journal local", True),
        ("en", "Газпромом", "Газпром", True),
        ("en", "서울에서", "서울", True),
    ],
)
def test_the_forms_of_a_name_share_a_key(language, one, other, same):
    assert (hash_stems(split_words(one), language) == hash_stems(split_words(other), language)) == same


@given(st.text(min_size=1))
def test_hashing_by_words_equals_hashing_by_segments(name):
    assert hash_stems(split_words(name), "de") == [0, *hash_stem_prefixes(split_words(name), "de")][-1]


@given(st.lists(st.from_regex(r"[a-d]{2,6}( [a-d]{2,6}){0,2}", fullmatch=True), min_size=1, max_size=4))
def test_ngrams_are_those_of_scikit_learn(names):
    analyse = CountVectorizer(analyzer="char_wb", ngram_range=(2, 4)).build_analyzer()
    ngrams = extract_ngrams(names)
    assert ngrams.group_indices.tolist() == [index for index, name in enumerate(names) for _ in set(analyse(name))]
    assert len(set(ngrams.keys.tolist())) == len({gram for name in names for gram in analyse(name)})


@pytest.mark.parametrize(
    ("text", "long"),
    [
        ("We saw Duchenne muscular dystrophy (DMD) twice.", "Duchenne muscular dystrophy"),
        ("It is in myotonic dystrophy (DM; see below).", "myotonic dystrophy"),
        ("Of hereditary hemochromatosis (HH)", "hereditary hemochromatosis"),
        ("They met in Paris (USA).", None),
        ("It rose (again).", None),
    ],
)
def test_an_acronym_is_defined_by_the_words_before_it(text, long):
    assert [text[slice(*definition.long)] for definition in find_acronym_definitions(text)] == ([long] if long else [])


@pytest.mark.parametrize(
    ("heading", "name", "years"),
    [
        ("Reed, Tomas, 1702-1768", "Reed, Tomas", (1702, 1768)),
        ("Strauss, Johann (1804–1849)", "Strauss, Johann", (1804, 1849)),
        ("Holm, Petra, 1950-", "Holm, Petra", (1950,)),
        ("Robert Koch (geb. 1986)", "Robert Koch", (1986,)),
        ("Expo 2000", "Expo 2000", ()),
    ],
)
def test_life_dates_are_told_from_other_numbers(heading, name, years):
    assert (remove_life_dates(heading), parse_life_years(heading)) == (name, years)
