"""Frankie's own section of a pull request's description, which two comments mark."""

import hashlib
import re

LIMIT = 65_536  # GitHub's, in characters.

_START = re.compile(r"(?m)^<!-- frankie:description (?P<checksum>[0-9a-f]{12}) -->")
_END = "<!-- /frankie:description -->"


def without_section(body: str) -> str:
    """What people wrote. The section is no part of the spec, whoever has edited it."""
    start = _START.search(body)
    end = body.find(_END, start.end()) if start else -1
    if not start or end < 0:
        return body
    parts = (body[: start.start()].rstrip(), body[end + len(_END) :].strip())
    return "\n\n".join(filter(None, parts))


def with_section(body: str, text: str) -> str:
    """The description with `text` as its section, and every other character as it was.

    It stays unchanged if a person has edited the section, or there is no room.
    """
    section = f"<!-- frankie:description {_checksum(text)} -->\n\n{text}\n\n{_END}"
    start = _START.search(body)
    if start:
        end = body.find(_END, start.end())
        if end < 0 or _checksum(body[start.end() : end]) != start["checksum"]:
            return body
        edited = body[: start.start()] + section + body[end + len(_END) :]
    else:
        edited = f"{body}\n\n{section}" if body else section
    return edited if len(edited) <= LIMIT else body


def _checksum(text: str) -> str:
    """GitHub's editor changes the ends of lines, which is no edit."""
    return hashlib.sha256(text.replace("\r\n", "\n").strip().encode()).hexdigest()[:12]
