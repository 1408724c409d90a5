from collections import Counter
from configparser import ConfigParser
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from topiclink.ddc.rules.lexicon import tokenize_phrase
from topiclink.ddc.rules.word_rules import infer_topic_by_rules
from topiclink.notation import load_topic_labels


def infer_confident_topic(*arguments, **options):
    vote = infer_topic_by_rules(*arguments, **options)
    return vote[0] if vote and vote[1] >= 0.5 else None


TITLES = {
    "Mercury (planet)": "52",
    "Mercury (element)": "54",
    "Battle of Britain (1969 film)": "79",
    "Bob Hope Airport": "38",
    "University of Oslo": "37",
    "Leeds United F.C.": "79",
    "Boring, Oregon": "91",
    "Norway": "91",
    "History of Japan": "95",
    "Battle of Nowhere": "9",
    "French language": "44",
    "Covariance matrix": "51",
    "Roe v. Wade": "34",
    "AMC V8 engine": "62",
    "Stephen King": None,
    "Mercury": None,
    "Mercury (disambiguation)": None,
}
CATEGORIES = {
    "1984 births": None,
    "People from Rugby": None,
    "Deaths from cancer": None,
    "English footballers": "79",
    "Rivers of France": "91",
    "Films about music": "79",
    "Video game companies": "79",
    "American novelists": "81",
    "Kings of Portugal": "94",
    "Fungi of Europe": "57",
}
DEFINITIONS = {
    "X is an American rock band.": "78",
    "X (born 1950; football fan) was a Polish physicist and writer.": "53",
    "X is a species of moth in the family Y.": "59",
    "X is a river flowing into a lake.": "91",
    "X is located in a city.": None,
    "Irish poet": "82",
}


@pytest.mark.parametrize(("title", "topic"), TITLES.items())
def test_titles(title, topic):
    assert infer_confident_topic(title) == topic


@pytest.mark.parametrize(("category", "topic"), CATEGORIES.items())
def test_categories(category, topic):
    assert infer_confident_topic("X", categories=[category]) == topic


@pytest.mark.parametrize(("description", "topic"), DEFINITIONS.items())
def test_definitions(description, topic):
    assert infer_confident_topic("X", description) == topic


def test_the_article_outvotes_a_misleading_title():
    assert infer_confident_topic("Charlotte Church", "Charlotte Church is a Welsh singer.", ["Welsh sopranos"]) == "78"
    assert infer_confident_topic("X", "X is a chemist.", ["Painters", "Dutch painters", "Fresco painters"]) is None


def test_a_battle_gets_the_division_of_its_war():
    assert (
        infer_confident_topic("Battle of Midway", "", ["Battles involving Japan", "World War II naval operations"])
        == "94"
    )


def test_german_compounds_and_other_languages():
    assert infer_confident_topic("X", "X ist ein deutscher Fußballspieler.", ["Geboren 1984"], "de") == "79"
    assert infer_confident_topic("X", "", ["Fluss in Europa"], "de") == "91"
    assert infer_confident_topic("X", "X war eine französische Schriftstellerin.", language="de") == "84"
    assert infer_topic_by_rules("Mercury (planet)", language="fr") is None


@pytest.mark.parametrize("language", ["de", "en"])
def test_no_phrase_is_listed_twice(language):
    config = ConfigParser()
    config.read_string((files("topiclink.ddc.rules") / "data" / f"words-{language}.ini").read_text(encoding="utf-8"))
    phrase_lists = [phrase_list for kind in ("field", "head", "vague", "none") for phrase_list in config[kind].values()]
    counts = Counter(tokenize_phrase(phrase) for phrase_list in phrase_lists for phrase in phrase_list.split(","))
    assert [phrase for phrase, count in counts.items() if count > 1] == []


WORDS = st.lists(st.sampled_from([*"(),;:.", "", "is", "a", "of", "war", "novel", "French", "Park", "ß"])).map(" ".join)


@given(WORDS, WORDS, st.lists(WORDS), st.sampled_from(["de", "en"]))
def test_any_words_give_a_valid_topic_or_none(title, description, categories, language):
    vote = infer_topic_by_rules(title, description, categories, language)
    assert vote is None or (vote[0] in load_topic_labels() and 0 < vote[1] < 1)
