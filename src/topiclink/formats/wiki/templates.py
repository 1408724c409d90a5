"""Matching of template calls, and approximate rendering of common inline templates.

Template definitions are not evaluated. A template without a renderer here produces no text.
"""

import re
from collections.abc import Callable
from functools import partial
from operator import itemgetter

# The nesting depth that one match covers. Deeper templates are removed from the inside out, in several passes.
_MAX_NESTING_DEPTH = 8


def _build_balanced_pattern(depth: int) -> str:
    """Return a pattern for the inside of a template, with up to `depth` levels of nested templates.

    The bounded depth and possessive quantifiers keep matching linear when braces are unbalanced.
    """
    nested_template = rf"|\{{\{{{_build_balanced_pattern(depth - 1)}\}}\}}" if depth else ""
    return rf"[^{{}}]*+(?:(?:\{{(?!\{{)|\}}(?!\}}){nested_template})[^{{}}]*+)*+"


_BALANCED_PATTERN = _build_balanced_pattern(_MAX_NESTING_DEPTH)

TEMPLATE_PATTERN = re.compile(rf"\{{\{{([^{{}}|:]*+)({_BALANCED_PATTERN})\}}\}}")
"""Matches a template call. Group 1 is the name, and group 2 the argument text, which starts with | or a colon."""

# One argument. A | inside a link or a nested template does not end it.
_ARGUMENT = re.compile(rf"\|((?:[^|{{\[]++|\[\[[^\[\]]*+\]\]|\{{\{{{_BALANCED_PATTERN}\}}\}}|[{{\[])*+)")
_ARGUMENT_NAME = re.compile(r"([^=\[{<]*+)=")
# {{lang-fr|…}}, and the German Wikipedia's {{frS|…}}.
_LANGUAGE_TEMPLATE_NAME = re.compile(r"lang-[\w-]+|(?:en|fr|la|es|it|ru|el|grc|pl|cs|nl|pt|sv|tr|hu|ja|de)s")
_RANGE_SEPARATORS = {"to", "and", "or", "by", "x", "-", "–", "to(-)", "and(-)", "+/-"}
_UNIT_SYMBOLS = {"C": "°C", "F": "°F", "km2": "km²", "m2": "m²", "m3": "m³", "sqmi": "sq mi", "sqft": "sq ft"}


def parse_template_arguments(argument_text: str) -> tuple[list[str], dict[str, str]]:
    """Return the positional arguments, and the named ones by lower-case name. `1=value` counts as positional."""
    positional_arguments: list[str] = []
    named_arguments: dict[str, str] = {}
    if not argument_text:
        return positional_arguments, named_arguments
    # A parser function such as {{formatnum:1200}} has a colon in place of the first |.
    for argument in _ARGUMENT.findall("|" + argument_text[1:]):
        name_match = _ARGUMENT_NAME.match(argument)
        if not name_match:
            positional_arguments.append(argument.strip())
            continue
        name = name_match[1].strip()
        value = argument[name_match.end() :].strip()
        if name.isdigit():
            positional_arguments.append(value)
        else:
            named_arguments[name.lower()] = value
    return positional_arguments, named_arguments


def render_template(name: str, argument_text: str) -> str | None:
    """Return the wikitext that replaces a template in prose, or None if it has no renderer. `name` is lower case."""
    renderer = _RENDERERS.get(name)
    if renderer is None and _LANGUAGE_TEMPLATE_NAME.fullmatch(name):
        renderer = _render_first
    if renderer:
        arguments, _ = parse_template_arguments(argument_text)
        if arguments:
            return renderer(arguments)
    return _CONSTANT_TEMPLATES.get(name)


# Each renderer takes a non-empty list of positional arguments.
_render_first = itemgetter(0)
_render_last = itemgetter(-1)


def _render_measurement(arguments: list[str]) -> str:
    """Render the value and source unit of {{convert|5|km|mi}} or {{convert|5|to|7|km|mi}}."""
    is_range = len(arguments) > 1 and arguments[1] in _RANGE_SEPARATORS
    rendered_arguments = arguments[:4] if is_range else arguments[:2]
    return " ".join(_UNIT_SYMBOLS.get(argument, argument.removesuffix("(-)")) for argument in rendered_arguments)


def _render_link_label(arguments: list[str]) -> str:
    """Render the label in the second argument, or else the title in the first."""
    return arguments[1] if len(arguments) > 1 and arguments[1] else arguments[0]


def _render_fraction(arguments: list[str]) -> str:
    """Render {{frac|2}} as 1/2, {{frac|3|4}} as 3/4 and {{frac|1|3|4}} as 1 3/4."""
    if len(arguments) == 1:
        return f"1/{arguments[0]}"
    *integer_part, numerator, denominator = arguments
    return " ".join([*integer_part, f"{numerator}/{denominator}"])


def _render_list(arguments: list[str]) -> str:
    return f"\n{arguments[-1]}\n" if "*" in arguments[-1] else ""


def _render_with_prefix(prefix: str, arguments: list[str]) -> str:
    return prefix + arguments[0]


_RENDERERS: dict[str, Callable[[list[str]], str]] = {
    **dict.fromkeys(
        (
            "formatnum", "nowrap", "nobr", "small", "smaller", "big", "smallcaps", "sc", "em", "nihongo", "ill",
            "interlanguage link", "unicode", "polytonic", "math", "mvar", "val", "flag", "flagcountry",
            "citation needed span", "iast", "число", "num", "höhe", "abbr",
        ),
        _render_first,
    ),
    **dict.fromkeys(("lang", "langx", "langue", "transl", "transliteration", "script"), _render_last),
    **dict.fromkeys(("convert", "cvt", "unité", "nombre"), _render_measurement),
    **dict.fromkeys(("date", "date-", "date de naissance", "date de décès"), lambda arguments: " ".join(arguments[:3])),
    **dict.fromkeys(("не переведено", "не переведено 5", "нп5", "нп3", "iw"), _render_link_label),
    **dict.fromkeys(("frac", "fraction", "bruch"), _render_fraction),
    **dict.fromkeys(("quote", "blockquote", "cquote", "zitat", "цитата"), lambda arguments: f"\n:{arguments[0]}\n"),
    **dict.fromkeys(("columns-list", "div col", "plainlist"), _render_list),
    **dict.fromkeys(("circa", "c."), partial(_render_with_prefix, "c. ")),
    **{name: partial(_render_with_prefix, f"{name.upper()} ") for name in ("uss", "hms", "hmas", "sms", "ss", "rms")},
    "ship": lambda arguments: " ".join(arguments[:2]),
    "chem": "".join,
    "as of": partial(_render_with_prefix, "As of "),
    "us$": partial(_render_with_prefix, "US$"),
}  # fmt: skip
# An apostrophe is written as an entity, so that it cannot become part of italic or bold markup.
_CONSTANT_TEMPLATES = {
    "'": "&#39;", "'s": "&#39;s", "' \"": "&#39;\"", "-\"": "\"", "=": "=", "nbsp": " ", "spaces": " ", "ndash": "–",
    "mdash": "—", "snd": " – ", "spnd": " – ", "spaced ndash": " – ", "spaced en dash": " – ", "·": " · ", "•": " • ",
    "dot": " · ", "circa": "c.", "c.": "c.", "--": "—", "-": "\n",
}  # fmt: skip
