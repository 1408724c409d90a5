"""Mapping between Dewey numbers and the German National Library's subject groups (DDC-Sachgruppen).

Most groups are Dewey divisions. Some merge several divisions, and some split one.
"""

from topiclink.notation import InvalidNotation, format_range, parse_notation

SUBJECT_GROUP_EDITION = "23sdnb"
"""The value of $2 that marks a number as a subject group."""

# Groups that span several divisions, such as 230 for all of 230-289.
_MULTI_DIVISION_GROUPS = ("100", "200", "230", "400", "670")
# The groups that differ from a division, with the Dewey digit prefixes that they contain. The longest match applies.
_PREFIXES_BY_GROUP = {
    "004": "004 005 006", "100": "11 12 14 16 17 18 19", "200": "21", "230": "24 25 26 27 28",
    "333.7": "3337 3338 3339", "355": "355 356 357 358 359", "400": "41", "439": "439", "491.8": "4917 4918",
    "620": "62519 6252", "621.3": "6213 62146 6298", "624": "622 624 625 626 627 628", "670": "68",
    "741.5": "7415", "791": "791", "792": "792", "793": "793 794 795", "796": "796 797 798 799",
    "839": "839", "891.8": "8917 8918", "910": "91436 91437 91438 91439", "914.3": "9143",
    "940": "9436 9437 9438 9439", "943": "943",
}  # fmt: skip
_GROUPS_BY_PREFIX = {prefix: group for group, prefixes in _PREFIXES_BY_GROUP.items() for prefix in prefixes.split()}


def get_group_notation(group: str) -> str:
    """Return the Dewey range of the division or main class of `group`, or `group` itself if it is not a number."""
    digits = parse_notation(group)
    if isinstance(digits, InvalidNotation):
        return group
    level = 1 if digits in _MULTI_DIVISION_GROUPS else 2
    return format_range(digits[:level])


def get_group_for_number(number: str) -> str:
    """Return the subject group of a complete Dewey number."""
    digits = number.replace(".", "")
    longest_prefix = max(filter(digits.startswith, _GROUPS_BY_PREFIX), key=len, default="")
    return _GROUPS_BY_PREFIX.get(longest_prefix, f"{digits[:2]}0")


def find_group_for_prefix(prefix: str) -> str | None:
    """Return the group that contains all numbers with the digit `prefix`, or None if they are in several groups.

    For example, section 621 is split between the groups 620 and 621.3.
    """
    groups = {group for group_prefix, group in _GROUPS_BY_PREFIX.items() if group_prefix.startswith(prefix)}
    groups.add(get_group_for_number(prefix))
    return groups.pop() if len(groups) == 1 and len(prefix) > 1 else None
