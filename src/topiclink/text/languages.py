"""Word lists and rules for particular languages. The lists are mostly English and German, and in lower case."""

import regex


def _parse_word_list(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARTICLES = _parse_word_list("the a an der die das")

# Dates and forms of address.
NON_NAME_WORDS = _parse_word_list("""
    monday tuesday wednesday thursday friday saturday sunday mondays fridays saturdays sundays
    january february march april may june july august september october november december
    feb apr aug sep sept oct nov dec
    montag dienstag mittwoch donnerstag freitag samstag sonntag januar februar märz mai juni juli oktober dezember
    mr mrs ms miss dr prof professor sir president vice minister prime secretary chancellor chairman ceo senator sen rep
    gov governor executive director commissioner ambassador spokesman spokeswoman coach officer
    mayor judge gen col lt capt sgt maj adm rev
    herr frau präsident präsidentin kanzler kanzlerin bundeskanzler bundeskanzlerin ministerin
""")

# Lower-case words inside a person's name.
NAME_PARTICLES = _parse_word_list("de da di del della du la le van von der den ter bin ibn al el")
# Lower-case words inside the name of an organisation or a place.
NAME_CONNECTORS = NAME_PARTICLES | _parse_word_list("of the for des d l do dos sur zu")

# Words that end a name.
NAME_SUFFIXES = _parse_word_list("inc corp co ltd plc llc jr sr gmbh ag")

# Common in news, but rare in a wiki's links, so training adds them to names.
COMPANY_SUFFIXES = ("Inc", "Inc.", "Corp", "Corp.", "Co", "Co.", "Ltd", "Ltd.")
FORMS_OF_ADDRESS = ("Mr.", "Mrs.", "Dr.", "President", "Sen.", "Gov.", "Judge")


# German capitalises every noun, so only the preceding determiner or adjective marks a common noun.
DETERMINERS = {
    "de": regex.compile(
        r"(?i:d(?:er|ie|as|e[mns])|(?:k?ein|[msd]ein|ihr|unser)(?:e[mnrs]?)?|(?:dies|jed|jen|all|viel)e[mnrs]?"
        r"|[aiz]u?m|beim|vom|zur|ins)|\p{Ll}{2,}(?:ig|lich|isch|al|iv|bar|end|ß|eu|ell|är)e[mnrs]?"
    )
}
_DICTIONARY_CODES = {"sh": "hbs", "hr": "hbs", "sr": "hbs", "bs": "hbs", "no": "nb"}


def capitalises_nouns(language: str) -> bool:
    return language in DETERMINERS


def get_dictionary_code(language: str) -> str:
    """Return simplemma's code for `language`."""
    return _DICTIONARY_CODES.get(language, language)
