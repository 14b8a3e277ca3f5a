"""Draft a spec from what a commit's tests showed before it. A commit's body explains the fix, so it is left out."""

import difflib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from evals.mining.history import Commit
from guardrails.integrity.paths import is_source
from guardrails.verdict import FileChange
from pipeline.text.markdown import fenced

NEUTRAL_TITLE = "Mend the behaviour described below"
TOPICS = 4
SYMPTOMS = 6  # Lines. More would hand over the held-out tests.

_REFERENCE = re.compile(
    r"(?i)\(?(?:\b(?:fix|close|resolve|see)\w*:? +)?(?:#|\bgh-|\bissue ?#?)\d+\)?"
)
_PREFIX = re.compile(r"^[\w./-]+(?:\([^)]*\))?!?: *")
_ASKS = re.compile(
    r"(?i)(?:fix|add|support|allow|stop|prevent|handle|accept|recogni[sz]e)"
)  # Other verbs tell how.
_METHOD = re.compile(
    r"(?i),? (?:by \w+ing|using|via|instead of|so that)\b.*|(?:\S+ typo|typo|off.by.one( \w+)?) in "
)
_COMMENT = re.compile(r'(?s)""".*?"""|/\*.*?\*/|(?<!\S)(?:#|//)[^\n]*')
_ERROR = re.compile(
    r"^(?:E {3,}|\s*(?=[\w.]*(?:Error|Exception)\b.*:)|\s*error: |\s+\w+_test\.go:\d+: )(?P<text>\S.*)"
)
_STATEMENT = re.compile(r"^> {3,}(?P<text>\S.*)")  # Pytest marks the line that failed.
_NOISE = re.compile(r"^(?:[-+?|]|Use -v|Full diff|At index|Left contains|Right contains)|^\W*$")


@dataclass(frozen=True)
class Draft:
    title: str
    spec: str


def draft(commit: Commit, failing: Iterable[str], before: str, after: str) -> Draft:
    """`before` and `after` are the tests' output without the fix and with it."""
    symptoms = [
        line for line in _symptoms(commit, before, after) if not quotes_the_fix(commit, line)
    ]
    title, topics = _title(commit), list(dict.fromkeys(map(_topic, failing)))
    parts = [
        f"{title}.",
        "These cases go wrong today:\n" + "\n".join(f"- {topic}" for topic in topics[:TOPICS]),
    ]
    if symptoms:
        parts += ["What was seen:", fenced("\n".join(symptoms[:SYMPTOMS]))]
    return Draft(
        title,
        "\n\n".join(
            [*parts, "Make them work, keep all other behaviour as it is, and add tests.\n"]
        ),
    )


def quotes_the_fix(commit: Commit, text: str) -> bool:
    """Whether `text` holds a line that the fix adds, or a name in code style that only the fix brings in."""
    names = {name for name in _new_words(commit) if "_" in name}
    return bool(names & _words(text)) or any(
        len(line) >= 15 and line in text for line in _added_code(commit)
    )


def _added_code(commit: Commit) -> list[str]:
    added = "\n".join(
        line for change in commit.fix if is_source(change.path) for line in added_lines(change)
    )
    return [line.strip() for line in _COMMENT.sub("", added).splitlines()]


def _new_words(commit: Commit) -> set[str]:
    """Those that the tests use are the interface, which a spec has to name."""
    known = [
        *(_text(change.before) for change in commit.fix),
        *(_text(change.after) for change in commit.tests),
    ]
    return _words("\n".join(_added_code(commit))) - _words("\n".join(known))


def added_lines(change: FileChange) -> list[str]:
    lines = difflib.unified_diff(
        _text(change.before).splitlines(), _text(change.after).splitlines(), n=0
    )
    return [line[1:] for line in list(lines)[2:] if line.startswith("+")]


def _title(commit: Commit) -> str:
    title = _METHOD.sub("", _PREFIX.sub("", _REFERENCE.sub("", commit.subject))).strip(" .,:;-")
    telling = (
        not _ASKS.match(title)
        or _new_words(commit) & _words(title)
        or quotes_the_fix(commit, title)
    )
    return NEUTRAL_TITLE if telling else title[0].upper() + title[1:]


def _topic(test: str) -> str:
    name = re.sub(r"\[.*", "", test, flags=re.DOTALL).rpartition("::")[2]
    return re.sub(r"(?i)^test[_ ]?", "", name).replace("_", " ")


def _symptoms(commit: Commit, before: str, after: str) -> Iterator[str]:
    """A failing statement is quoted only from a new test: one in the code would point at the place to change."""
    tests, told = (
        "\n".join(line for change in commit.tests for line in added_lines(change)),
        set(after.splitlines()),
    )
    for line in before.splitlines():
        error, statement = _ERROR.match(line), _STATEMENT.match(line)
        found = error or (statement if statement and statement["text"] in tests else None)
        if found and line not in told and not _NOISE.search(found["text"]):
            told.add(line)
            text = found["text"].replace("/sandbox/work/", "")
            yield (f"    {text}" if error else _with_body(text, tests))[:240]


def _with_body(statement: str, tests: str) -> str:
    """`with raises(...):` says nothing without the call inside it."""
    bodies = re.findall(rf"{re.escape(statement)}\s*(.*)", tests) if statement.endswith(":") else []
    return f"{statement} {bodies[0]}" if len(bodies) == 1 else statement


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z_]\w{3,}", text.lower()))


def _text(content: bytes | None) -> str:
    return (content or b"").decode("utf-8-sig", "replace")
