"""A synthetic wiki of homonyms. Scored cases use it, so changing it to make a case pass is easing that case."""

import random

from tests.support.kbs import build_wiki_kb

HOMONYMS = [
    f"{prefix}{suffix}"
    for prefix in ("Nor", "Sud", "Val", "Kel", "Bru", "Tam", "Ros")
    for suffix in ("vik", "ria", "dal", "mon", "tek", "lin")
]
HOMONYM_TEMPLATES = (
    "The writer [[Anna {0}]] was born there. Later {0} wrote a novel.",
    "A poem by [[Anna {0}|{0}]] won the prize.",
    "They sailed to [[{0}]] in the spring.",
    "Rain fell across [[{0}]] for a week.",
    "She visited [[{0}]] and its coast.",
    "He founded [[{0} Motors|{0}]] with a loan.",
    "Shares of [[{0} Motors|{0}]] rose again.",
    "Then [[{0} Rovers|{0}]] beat the champions.",
    "Her cat [[{0} (cat {1})|{0}]] slept on the sofa.",
)


def build_homonyms_wiki(directory, page_count):
    """Build a synthetic wiki in which every name is a person's, a country's, a company's, a team's and a pet's."""
    rng = random.Random(0)
    pages = {}
    for number in range(page_count):
        names = rng.choices(HOMONYMS, k=12)
        pages[f"Page {number}"] = " ".join(rng.choice(HOMONYM_TEMPLATES).format(name, number) for name in names)
    return build_wiki_kb(directory, pages, held_out=300, complete=False, vectors=False)
