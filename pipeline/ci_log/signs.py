"""What one line says, in the words that build tools and test runners share."""

import re
from enum import Enum, auto


class Sign(Enum):
    EXIT = auto()  # A command ended badly. The cause comes before it.
    FAILED_TEST = auto()
    ERROR = auto()
    TROUBLE = auto()
    WARNING = auto()
    FRAME = auto()
    HEADING = auto()  # The job's name, or a step's command.
    ROUTINE = auto()
    PLAIN = auto()


_EXIT = r"""
    ^\#\#\[error\]
    | (?i:exit(?:ed)?\ (?:with\ )?(?:non-zero\ )?(?:exit\ )?(?:code|status)?:?\ ?[1-9])
    | ^g?make(?:\[\d+\])?:\ \*\*\* | \bBUILD\ FAIL
    | ^No\ output\ has\ been\ received | exceeded\ the\ maximum
"""
_HEADING = r"^(?:Complete\ job\ name: | \#\#\[group\]Run\ | \$\ )"
_ROUTINE = r"""
    ^[\s=>-]{0,12}(?:\[?(?:INFO|info)\]?\W+)?(?:
        [✓✔√] | (?:ok|PASS|PASSED|SKIP|RUN|OK|Get|Hit|Ign|remote)\b
        | \[\+\] | travis_ | \#*\[(?:endgroup|command)\]
        | (?:Download|Install|Compil|Fetch|Collect|Resolv|Unpack|Extract|Receiv|Select|Prepar
            |Us|Remov)(?:ing|ed)\b
        | Setting\ up | Requirement\ already
    )
    | \b(?:PASSED|SKIPPED|XFAIL)\b | \.\.\.?\ ?(?:ok|OK|skipped)\b | \ passed\ \( | exited\ with\ 0
"""
_FAILED_TEST = r"""
    (?<![\w/.-])FAIL(?:ED|URE)?\b(?![/.=-]\w)
    | ^\s*(?:not\ ok\b | \d+\)\ \S | [✗✖✕✘●\xd7]\ | \[-\]\ | Failure:)
    | ^_{3,}\ .+\ _{3,}$ | ^----\ .+\ ----$
"""
_ERROR = r"""
    ^(?!\s*except\ ).*(?:Error|Exception|Failure)(?::|$|\ \[|\ in\ )
    | (?<![\w/.=-])(?:ERROR|FATAL|Error|Fatal)\b(?![/.=-]\w)
    | (?<![\w/.=-])(?:error|fatal|panic)(?:[:\]]|\[\w+\]|\ [A-Z]+\d+|\ \ )
    | ^\W*error\  | ^E\ {2,} | Error\)
    | ^Traceback | panicked\ at | Segmentation\ fault | undefined\ reference | ^\s*Caused\ by
    | ^\s*[\w./\\-]+\.\w+(?::\d+:(?:\d+:?)?|\ ?\(\d+,\d+\):)\ (?![Ww]arning|note|in\ |\w+Warning)
"""
_TROUBLE = r"""(?i)
    (?<![\w/.-])(?:fail(?:ed|ures?|ing|s)?|errors?|(?:un)?expected|actual|assert\w*|cannot
    |can't|could\ ?n[o']t|unable|not\ found|no\ such|denied|refused|timed\ out|crash(?:ed)?
    |abort(?:ed|ing)?|killed|invalid|missing|mismatch|exception|undefined|violations?|offenses?)
    \b(?![/.=-]\w)
"""
_WARNING = r"(?i)warn(?:ing)?\b|deprecat"
_FRAME = r"""^(?:\[\w+\])?\s*(?:at\ \S | File\ " | from\ \S+:\d | \#\ \S+:\d | \S+:\d+:in\ )"""
_NOTHING_WRONG = re.compile(
    r"(?i)\b(?:0|no) (?:tests? )?(?:fail|error)\w*|\b(?:fail|error)\w*\s?[:=]\s*0\b"
)
# Some log viewers print the escape character as two.
_SPELLED_ESCAPE = re.compile(r"\^\[\[[\d;]*m")

_PATTERNS = {  # The first that matches decides.
    Sign.HEADING: _HEADING,
    Sign.ROUTINE: _ROUTINE,
    Sign.EXIT: _EXIT,
    Sign.FRAME: _FRAME,
    Sign.FAILED_TEST: _FAILED_TEST,
    Sign.ERROR: _ERROR,
    Sign.WARNING: _WARNING,
    Sign.TROUBLE: _TROUBLE,
}
_SIGNS = [(sign, re.compile(pattern, re.VERBOSE)) for sign, pattern in _PATTERNS.items()]


def sign_of(line: str) -> Sign:
    text = _SPELLED_ESCAPE.sub("", line[:300])
    text = _NOTHING_WRONG.sub("", text)
    for sign, pattern in _SIGNS:
        if pattern.search(text):
            return sign
    return Sign.PLAIN
