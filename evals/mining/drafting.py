"""Draft a spec from what a commit's tests showed before it.

The commit's body explains the fix, so it is left out.
"""

import difflib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from evals.mining.history import Commit
from guardrails.integrity.paths import is_source
from guardrails.verdict import FileChange
from pipeline.text.markdown import fenced

NEUTRAL_TITLE = "Fix the behaviour described below"
TOPICS = 4
SYMPTOMS = 6  # Lines. More would hand over the held-out tests.

_REFERENCE = re.compile(
    r"(?i)\(?(?:\b(?:fix|close|resolve|see)\w*:? +)?(?:#|\bgh-|\bissue ?#?)\d+\)?"
)
_PREFIX = re.compile(r"^[\w./-]+(?:\([^)]*\))?!?: *")
# Other verbs tell how it was done.
_ASKS = re.compile(r"(?i)(?:fix|add|support|allow|stop|prevent|handle|accept|recogni[sz]e)")
_METHOD = re.compile(
    r"(?i),? (?:by \w+ing|using|via|instead of|so that)\b.*|(?:\S+ typo|typo|off.by.one( \w+)?) in "
)
_COMMENT = re.compile(r'(?s)""".*?"""|/\*.*?\*/|(?<!\S)(?:#|//)[^\n]*')
_ERROR = re.compile(
    r"^(?:E {3,}|\s*(?=[\w.]*(?:Error|Exception)\b.*:)"
    r"|\s*error: |\s+\w+_test\.go:\d+: )(?P<text>\S.*)"
)
_STATEMENT = re.compile(r"^> {3,}(?P<text>\S.*)")  # Pytest marks the line that failed.
_NOISE = re.compile(r"^(?:[-+?|]|Use -v|Full diff|At index|Left contains|Right contains)|^\W*$")


@dataclass(frozen=True)
class Draft:
    title: str
    spec: str


def draft(commit: Commit, failing: Iterable[str], before: str, after: str) -> Draft:
    """`before` and `after` are the tests' output without the fix and with it."""
    title = _title(commit)
    topics = list(dict.fromkeys(map(_topic, failing)))
    bullets = "\n".join(f"- {topic}" for topic in topics[:TOPICS])
    parts = [f"{title}.", f"These cases go wrong today:\n{bullets}"]

    seen = _symptoms(commit, before, after)
    symptoms = [line for line in seen if not quotes_the_fix(commit, line)]
    if symptoms:
        parts += ["What was seen:", fenced("\n".join(symptoms[:SYMPTOMS]))]
    parts.append("Make them work, keep all other behaviour as it is, and add tests.\n")
    return Draft(title, "\n\n".join(parts))


def quotes_the_fix(commit: Commit, text: str) -> bool:
    """Whether `text` holds a line that the fix adds, or a snake_case name that only it has."""
    names = {name for name in _new_words(commit) if "_" in name}
    if names & _words(text):
        return True
    return any(len(line) >= 15 and line in text for line in _added_code(commit))


def _added_code(commit: Commit) -> list[str]:
    added = added_text(change for change in commit.fix if is_source(change.path))
    return [line.strip() for line in _COMMENT.sub("", added).splitlines()]


def _new_words(commit: Commit) -> set[str]:
    """The words that only the fix has. Those that the tests use are its interface."""
    known = [
        *(_text(change.before) for change in commit.fix),
        *(_text(change.after) for change in commit.tests),
    ]
    return _words("\n".join(_added_code(commit))) - _words("\n".join(known))


def added_text(changes: Iterable[FileChange]) -> str:
    """The lines that the changes add."""
    added = []
    for change in changes:
        before = _text(change.before).splitlines()
        after = _text(change.after).splitlines()
        body = list(difflib.unified_diff(before, after, n=0))[2:]
        added += [line[1:] for line in body if line.startswith("+")]
    return "\n".join(added)


def _title(commit: Commit) -> str:
    """The commit's subject, unless it gives the fix away."""
    title = commit.subject
    for pattern in (_REFERENCE, _PREFIX, _METHOD):
        title = pattern.sub("", title)
    title = title.strip(" .,:;-")

    names_the_fix = bool(_new_words(commit) & _words(title)) or quotes_the_fix(commit, title)
    if names_the_fix or not _ASKS.match(title):
        return NEUTRAL_TITLE
    return title[0].upper() + title[1:]


def _topic(test: str) -> str:
    name = re.sub(r"\[.*", "", test, flags=re.DOTALL).rpartition("::")[2]
    return re.sub(r"(?i)^test[_ ]?", "", name).replace("_", " ")


def _symptoms(commit: Commit, before: str, after: str) -> Iterator[str]:
    """The errors that only the run without the fix shows, with the statements that failed.

    A statement is quoted only from a new test: one in the code would show the place to change.
    """
    tests = added_text(commit.tests)
    seen = set(after.splitlines())
    for line in before.splitlines():
        error = _ERROR.match(line)
        found = error or _STATEMENT.match(line)
        if not found or line in seen or _NOISE.search(found["text"]):
            continue
        if not error and found["text"] not in tests:
            continue
        seen.add(line)
        text = found["text"].replace("/sandbox/work/", "")
        quoted = f"    {text}" if error else _with_body(text, tests)
        yield quoted[:240]


def _with_body(statement: str, tests: str) -> str:
    """`with raises(...):` says nothing without the call inside it."""
    bodies = re.findall(rf"{re.escape(statement)}\s*(.*)", tests) if statement.endswith(":") else []
    return f"{statement} {bodies[0]}" if len(bodies) == 1 else statement


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z_]\w{3,}", text.lower()))


def _text(content: bytes | None) -> str:
    return (content or b"").decode("utf-8-sig", "replace")
