"""The text of a frozen spec, and which of its sources no longer say the same."""

from collections.abc import Mapping

from pipeline.facts import Spec
from pipeline.text.documents import as_text
from pipeline.text.markdown import strip_hidden

_NEXT = "\n\n## From "


def freeze(texts: Mapping[str, str]) -> str:
    return "".join(f"{_NEXT}{name}\n\n{text}" for name, text in texts.items() if text).lstrip()


def of_file(content: bytes) -> str:
    return strip_hidden(as_text(content))


def is_edited(spec: Spec | None, name: str, text: str) -> bool:
    if not spec:
        return False
    whole, opening = f"\n\n{spec.text}{_NEXT}", f"{_NEXT}{name}\n\n"
    return f"{opening}{text}{_NEXT}" not in whole if text else opening in whole
