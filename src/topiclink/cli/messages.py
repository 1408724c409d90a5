"""Rewrite the library's messages for the command line: a parameter name in backticks becomes its flag."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import typer

from topiclink.cli.application import app

_PARAMETER_PATTERN = re.compile(r"`([a-z_]+)(?:=([^`]+))?`")
# In library messages these names are fields of a record, although some command has an option of the same name.
_RECORD_FIELD_NAMES = frozenset({"subjects"})


def replace_parameters_with_flags(message: str) -> str:
    """Rewrite `drop_sources` as --drop-sources, `vectors=False` as --no-vectors and `level=1` as --level 1.

    Text in backticks that is no option of any command is left unchanged.
    """

    def format_flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        if name in _RECORD_FIELD_NAMES:
            return match[0]
        flags = _collect_flags()
        if value in (None, "True", "False"):
            return flags.get((name, value != "False"), match[0])
        unquoted_value = value.strip("\"'")
        return f"{flags[name, True]} {unquoted_value}" if (name, True) in flags else match[0]

    return _PARAMETER_PATTERN.sub(format_flag, message)


@cache
def _collect_flags() -> dict[tuple[str, bool], str]:
    """Map (parameter name, is_enabled) to a flag, for the options of all commands.

    An option is listed under the name of the command's Python parameter, and under that of the flag with underscores.
    """
    flags = {}
    for option in _iterate_options(typer.main.get_command(app)):
        flag = option.opts[0]
        flag_name = flag.removeprefix("--").replace("-", "_")
        flags[option.name, True] = flag
        flags[flag_name, True] = flag
        if option.secondary_opts:
            flags[option.name, False] = option.secondary_opts[0]
        elif flag_name.startswith("no_"):
            flags[flag_name.removeprefix("no_"), False] = flag
    return flags


def _iterate_options(command: Any) -> Iterator[Any]:
    yield from (parameter for parameter in command.params if parameter.opts[0].startswith("--"))
    for subcommand in getattr(command, "commands", {}).values():
        yield from _iterate_options(subcommand)
