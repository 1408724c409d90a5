import unicodedata

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from topiclink.text.hashing import hash_batch_prefixes, hash_prefixes, hash_text, hash_word
from topiclink.text.segmentation import MIN_VECTORIZED_LENGTH
from topiclink.text.tokens import ConcatenatedTokens, Tokens
from topiclink.text.words import WORD, fold_word, split_words

TRICKY = "aZ1²_+#- \n\u0301\u093f\u0915漢ひカé\u200d\U00016ff0😀\ud800\xad\u3099\r"
TEXTS = st.text(st.sampled_from(TRICKY), max_size=12) | st.text(max_size=40)


@settings(max_examples=1500)
@given(text=TEXTS)
@example(text="C++, C#x and C+++ or A+² in 東京++")
@example(text="a\u0301-\r\n b\xad\xadc\xad\nd+ e-\nF \xadg\xad 1-\nh か\u3099")
@example(text="\u0301a \u0301\u0301b\u0301\u0301+")
@pytest.mark.parametrize("ending", ["", " " * MIN_VECTORIZED_LENGTH], ids=["short", "long"])
def test_array_operations_cut_the_words_that_the_pattern_does(ending, text):
    text += ending
    tokens = Tokens(text)
    assert list(zip(tokens.starts, tokens.ends, strict=True)) == [match.span() for match in WORD.finditer(text)]
    assert tokens.keys.tolist() == [hash_text(fold_word(word)) for word in split_words(text)]
    assert tokens.words == split_words(text)
    words = [match[0] for match in WORD.finditer(text)]
    assert "".join(tokens.get_gap_text(index) + word for index, word in enumerate([*words, ""])) == text


@pytest.mark.parametrize(
    ("typeset", "clean"),
    [
        ("Massa-\nchusetts and Cali\xadfornia", "Massachusetts and California"),
        ("Nordrhein-West- \r\n  falen, Baden-\nWürt\xad\ntemberg", "Nordrhein-Westfalen, Baden-Württemberg"),
        ("Stratford-\nupon-Avon", "Stratford-upon-Avon"),
        *((unicodedata.normalize("NFD", text), text) for text in ("É. Zola à Genève", "서울 ながの", "Việt Nam")),
    ],
)
def test_typeset_and_decomposed_text_has_the_tokens_of_clean_text(typeset, clean):
    summaries = [
        (tokens.words, *map(list, (tokens.keys, tokens.shapes, tokens.gaps)))
        for tokens in map(Tokens, (typeset, clean))
    ]
    assert summaries[0] == summaries[1]


def test_a_hyphen_elsewhere_separates_words():
    assert split_words("well-known Ost-\nund West-\n\nend 1-\na") == [
        "well",
        "known",
        "Ost",
        "und",
        "West",
        "end",
        "1",
        "a",
    ]


@given(st.lists(TEXTS, max_size=6))
def test_joined_names_have_the_keys_that_each_has_alone(names):
    tokens = ConcatenatedTokens(names)
    prefix_keys = hash_batch_prefixes(tokens.keys, tokens.positions)
    for text_index, name in enumerate(names):
        assert prefix_keys[tokens.text_indices == text_index].tolist() == hash_prefixes(split_words(name))


def test_a_long_title_keeps_its_last_word():
    tokens, (a, b, c, d) = ConcatenatedTokens(["a b c d", "", "b"]), (hash_word(word) % 2**32 for word in "abcd")
    assert np.array_equal(tokens.get_leading_keys(3), [[a, b, c], [0, 0, 0], [b, 0, 0]])
    assert np.array_equal(tokens.get_leading_keys(3, to_last=True), [[a, b, d], [0, 0, 0], [b, 0, 0]])
