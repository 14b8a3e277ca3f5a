"""Tell a check's new complaints from output that merely varies, for checks that name no tests."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import and_, or_

LINE_LIMIT = 300

_COMPLAINT = re.compile(
    r"(?i)error|fail|warn|would reformat|:\d+[:)]|^[A-Z]+\d{3,} |^[\w./-]+\.\w+$|^not ok|[✖✗✘]"
)
_NO_COMPLAINT = re.compile(
    r"""(?ix) ^[\s>\d]*[|│]  # Quoted source.
    | ^\W*(ok|pass(ed)?)\b | ^\s*[✓✔√] | \b(ok|passed)\s*$  # A passing test with such a word.
    """
)
_TOTAL = re.compile(r"(?i)\b\d+ (error|problem|warning|file|fail|offense|issue)")
_LOCATED = re.compile(r"\w\.[a-zA-Z]\w*[:(]\d+|^\s+\d+:\d+\s")
_INCIDENTAL = re.compile(r"/tmp/\S+|\b0x[0-9a-f]+|\b(?=[a-f]*\d)[0-9a-f]{7,}\b|\d+|(?<=\d)\s?m?s\b")


def complaints(output: str) -> list[str]:
    """The lines that may be complaints. Totals are none, as a fix changes them too."""
    found = []
    for whole_line in output.splitlines():
        line = whole_line[:LINE_LIMIT]
        is_total = _TOTAL.search(line) and not _LOCATED.search(line)
        if _COMPLAINT.search(line) and not _NO_COMPLAINT.search(line) and not is_total:
            found.append(line)
    return found


def new_complaints(runs: Sequence[list[str]], base_runs: Sequence[list[str]]) -> list[str]:
    """The complaints that every run makes more often than any run on the base does.

    A complaint with a random word in it differs in each run. Those that name a place in a file
    still count, by their number.
    """
    always = reduce(and_, map(_counted, runs))
    ever_on_base = reduce(or_, map(_counted, base_runs))
    new = always - ever_on_base
    least_located = min(map(_count_located, runs))
    if not new and least_located > max(map(_count_located, base_runs)):
        new = _counted(list(filter(_LOCATED.search, runs[0]))) - ever_on_base
    # Of several alike, name those that the base does not have word for word.
    lines = [line for line in runs[0] if _essence(line) in new]
    known = set(base_runs[0])
    return [line for line in lines if line not in known] or lines


def _counted(lines: list[str]) -> Counter[str]:
    return Counter(map(_essence, lines))


def _count_located(lines: list[str]) -> int:
    return sum(1 for line in lines if _LOCATED.search(line))


def _essence(line: str) -> str:
    """A line's words, without its numbers, as an edit moves the lines below it.

    They are sorted, as tools print sets in any order.
    """
    words = re.findall(r"\w+", _INCIDENTAL.sub(" ", line))
    return " ".join(sorted(words))
