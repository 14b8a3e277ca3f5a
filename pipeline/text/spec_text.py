"""The text of a frozen spec, and which of its sources no longer say the same."""

from collections.abc import Mapping

from pipeline.errors import UserError
from pipeline.facts import Spec
from pipeline.text.documents import as_text, is_utf8
from pipeline.text.hidden import plain_text, strip_hidden

_HEADING = "\n\n## From "
_NOT_MARKDOWN = (".txt", ".rst", ".adoc")


def freeze(texts: Mapping[str, str]) -> str:
    """All the sources as one text, each under a heading with its name."""
    sections = [f"{_HEADING}{name}\n\n{text}" for name, text in texts.items() if text]
    return "".join(sections).lstrip()


def source_text(spec: Spec, name: str) -> str:
    """What the source `name` said when the spec was frozen, or "" if it was no part of it."""
    from_there = f"\n\n{spec.text}".partition(f"{_HEADING}{name}\n\n")[2]
    return from_there.partition(_HEADING)[0]


def of_file(content: bytes, name: str) -> str:
    """What a reader sees of a spec file. Only Markdown can hide text in markup."""
    text = as_text(content)
    if name.lower().endswith(_NOT_MARKDOWN):
        return plain_text(text)
    return strip_hidden(text)


def read_spec_file(name: str, content: bytes) -> str:
    """As `of_file`, but a file that is not UTF-8 is refused, as its words would be garbled."""
    if not is_utf8(content):
        raise UserError(f"The spec {name} is not UTF-8 text. Save it as UTF-8.")
    if b"\0" in content:  # UTF-16 with no byte-order mark can pass for UTF-8.
        raise UserError(f"The spec {name} is not UTF-8 text: it holds NUL bytes. Save it as UTF-8.")
    return of_file(content, name)


def is_edited(spec: Spec | None, name: str, text: str) -> bool:
    """Whether the source `name` now says something other than what was frozen."""
    if not spec:
        return False
    whole = f"\n\n{spec.text}{_HEADING}"
    heading = f"{_HEADING}{name}\n\n"
    if not text:
        return heading in whole
    return f"{heading}{text}{_HEADING}" not in whole
