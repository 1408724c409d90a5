"""Parses requests in the syntax of a server's console."""

import json
import re


def parse_console_requests(text):
    """Return the title, path and body of each request. The title is the first word of its comment, if it has one."""
    matches = re.findall(r"^(?:# (\w+).*\n)?GET (\S+)\n(\{\n(?:.*\n)*?\})$", text, re.MULTILINE)
    assert len(matches) == text.count("GET ")
    return [(title, f"/{path}", json.loads(body)) for title, path, body in matches]
