"""Text that crosses a trust boundary, on its way in or out."""

import re

from guardrails.secrets import redact

_CODE = r"^[ ]{0,3}(?P<fence>`{3,}(?=[^`\n]*$)|~{3,}).*?(?:^[ ]{0,3}(?P=fence)[`~]*[ \t]*$|\Z)|(?<![\\`])`[^`\n]+`(?!`)"
_HIDDEN = r"<!--.*?(?:-->|\Z)|<\?[^?]{0,5000}\?>|<!\[CDATA\[[^\]]{0,5000}\]\]>"
_DEFINITION = (
    r"^[ ]{0,3}\[(?P<label>[^\]\n]{1,999})\]:[ \t]*(?P<target>\S+)(?:[ \t]+[(\"'][^\n]*)?$"
)
_ATTRIBUTES = r"<(?P<tag>a|b|i|p|div|span|img|details|summary|sub|sup)\s[^<>]{0,5000}>"
_CODE_OR_HIDDEN = re.compile(
    f"(?P<code>{_CODE})|{_HIDDEN}|{_DEFINITION}|{_ATTRIBUTES}", re.DOTALL | re.MULTILINE
)
_ESCAPES = re.compile(
    r"\x1b\[[0-9;?]*[ -/]*[@-~]|\x1b[()][A-Z0-9]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
)
_INVISIBLE = re.compile(
    f"{_ESCAPES.pattern}|[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    "\ud800-\udfff\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]"
)
_SKIP_CI = re.compile(
    r"(?im)\[(skip[ -]ci|ci[ -]skip|no ci|skip actions|actions skip)\]|^skip-checks:.*$"
)
_MENTION = re.compile(r"(?<!\w)@+(?=\w)")
_CLOSING = re.compile(
    r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?=([\w./-]*#|GH-)\d|https?://)"
)
_SPAN_OR_MARKUP = re.compile(
    r"(?P<span>(?<!\S)\(?`[^`\n]+`(?!`))|[\\`*_~\[\]<>|#&$!]|@|(?<=frankie)-|(?<=(?i:gh))-(?=\d)"
    r"|:(?=//)|(?<=(?i:www))\."  # A bare link would swallow the backslash of a tag right after it.
    r"|^[-=](?=[-= ]*$)"  # A rule, or the underline of a heading.
)


def strip_hidden(markdown: str) -> str:
    """What a reader of the rendered text can see, which is all that its approver has approved."""
    plain = _INVISIBLE.sub("", markdown.replace("\r\n", "\n").replace("\r", "\n"))
    used = set(re.findall(r"\[([^\[\]\n]+)\](?!:)", plain))

    def shown(found: re.Match[str]) -> str:
        if found["label"] in used:
            return f"[{found['label']}]: {found['target']}"
        return f"<{found['tag']}>" if found["tag"] else found["code"] or ""

    return redact(_CODE_OR_HIDDEN.sub(shown, plain)).strip()


def without_escapes(text: str) -> str:
    """Without a terminal's codes for colours, moves and links."""
    return _ESCAPES.sub("", text)


def escape_markdown(text: str, limit: int = 2000) -> str:
    """One line of Markdown in which only code spans take effect: no mention, command, link, image or HTML."""
    line = clip(" ".join(_INVISIBLE.sub("", text).split()), limit).replace("\n", " ")
    escaped = _SPAN_OR_MARKUP.sub(lambda found: found["span"] or _escape(found[0]), line)
    return re.sub("^/", r"\\/", escaped)


def _escape(mark: str) -> str:
    """GitHub looks for mentions and issue numbers in the rendered text, so a backslash does not stop those."""
    return f"\\{mark}" + "\u200b" * (mark in "@#-")


def inert_paragraphs(text: str, limit: int = 6000) -> str:
    """As `inert`, but keeps lines and code blocks apart."""
    parts = re.split(r"(?m)^[ \t]*```.*$", clip(text, limit))
    blocks = (
        fenced(part)
        if index % 2
        else "\n".join(escape_markdown(line, limit) for line in part.splitlines())
        for index, part in enumerate(parts)
    )
    return "\n\n".join(block.strip() for block in blocks if block.strip())


def fenced(text: str, limit: int = 6000) -> str:
    # Other bots take a line such as /approve for a command even in a code block.
    body = re.sub(r"(?m)^(?=/[\w-]+(\s|$))", " ", clip(text.replace("\r", "").strip("\n"), limit))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}\n{body}\n{fence}"


def code(text: str) -> str:
    return "`" + clip(" ".join(text.replace("`", "'").split()), 200).replace("\n", " ") + "`"


def clip(text: str, limit: int) -> str:
    """Keep both ends, and say how much is missing."""
    if len(text) <= limit:
        return text
    head = limit // 2
    return f"{text[:head]}\n[{len(text) - limit:,} characters cut]\n{text[head - limit :]}"


def commit_message(text: str) -> str:
    """A message that closes no issue, mentions nobody and cannot switch CI off."""
    text, before = _INVISIBLE.sub("", text), ""
    while text != before:  # Taking one thing out can close up another around it.
        before, text = text, _CLOSING.sub("See ", _SKIP_CI.sub("", _MENTION.sub("", text)))
    return (redact(text).strip()[:5000] or "Apply the spec") + "\n"
