"""Read from its message why a test or a check failed."""

import re
from enum import StrEnum


class FailureKind(StrEnum):
    ASSERTION = "assertion"
    MISSING_NAME = "missing name"  # A module, function, attribute or keyword that does not exist.
    SET_UP = "set-up"  # In a fixture or a hook, before the test's own code.
    HANG = "hang"
    ERROR = "error"


_ASSERTION = re.compile(
    r"""\A\W*( assert\b | [\w.]*Assertion\w* | Failed:\ DID\ NOT | (Error:\ )?expect[(.]
        | RSpec::Expectations | Minitest::Assertion )
    | \bassertion\ .*failed | ^\s+\w+_test\.go:\d+:\ """,
    re.VERBOSE | re.MULTILINE,
)
_MISSING_NAME = re.compile(
    r"""\b(NameError|ImportError|ModuleNotFoundError|ReferenceError|NoMethodError|LoadError)\b
    | AttributeError:\ (?!'NoneType') | unexpected\ keyword\ argument
    | is\ not\ a\ (function|constructor) | Cannot\ find\ (module|package)
    | does\ not\ provide\ an\ export | Failed\ to\ (resolve\ import|load\ url)
    | has\ no\ exported\ member | \bundefined:\ \w | \bcannot\ find\ (symbol|function|value)
    | unresolved\ import""",
    re.VERBOSE,
)
_TIME_OUT = re.compile(r"(?i)time[d -]*out|deadline exceeded|execution expired")

# What the sandbox may lack, each with the words in which programs say so.
_LACKS = {
    "a browser": (
        r"Executable doesn't exist at|playwright install|Could not find (Chrom|Firefox|browser)"
        r"|Failed to launch the browser|No binary for \w+ browser|Cypress binary is missing"
        r"|(chrome|gecko)driver\S* (executable )?needs to be|Unable to (obtain|locate) driver"
        r"|cannot find Chrome binary|Host system is missing dependencies"
    ),
    "a display": r"cannot (open|connect to) (X )?(display|server)|no \$DISPLAY|Missing X server",
    "Docker": (
        r"Cannot connect to the Docker daemon|docker\.sock|DockerException"
        r"|Could not find a (valid Docker|working container runtime)"
    ),
    "the network": (
        r"failure in name resolution|Name or service not known|Network is unreachable"
        r"|\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH)\b|Could not resolve host|UnknownHostException"
        r"|dial tcp: lookup|could not translate host name"
    ),
    "a service": (
        r"Connection refused|ConnectionRefusedError|ECONNREFUSED|Connect call failed"
        r"|Can't (connect to (local )?(MySQL )?|reach database )server"
        r"|connection to server .* failed"
    ),
}
_LACK_PATTERNS = {lack: re.compile(words, re.IGNORECASE) for lack, words in _LACKS.items()}

_MISSING_TOOL = re.compile(
    r"""^.{0,200}?( :\ (command\ )?not\ found$ | python[\d.]*:\ No\ module\ named\ \S+
    | Failed\ to\ spawn:\ \S+ | Executable\ \S+\ not\ found | [Cc]ommand\ "?\S+\ not\ found
    | make(\[\d+\])?:\ \S+:\ No\ such\ file\ or\ directory | Missing\ script:\ \S+
    | could\ not\ determine\ executable | npx\ canceled\ due\ to\ missing | \bENOTCACHED\b
    | ESLint\ couldn't\ find\ the\ (plugin|config) | Error\ importing\ plugin
    | no\ such\ (sub)?command:\ \S+ | is\ not\ installed\ for\ the\ toolchain
    | InterpreterNotFound | error:\ unrecognized\ arguments:\ -- ).*""",
    re.VERBOSE | re.MULTILINE,
)


def kind_of(message: str, in_set_up: bool = False) -> FailureKind:
    if _ASSERTION.search(message) and not in_set_up:
        return FailureKind.ASSERTION
    if _MISSING_NAME.search(message):
        return FailureKind.MISSING_NAME
    return FailureKind.SET_UP if in_set_up else FailureKind.ERROR


def symptom(kind: FailureKind | None, message: str) -> str:
    """What two failures of a test share if they have one cause.

    A time-out strikes wherever the test happens to be, and times and addresses differ in each run.
    """
    first_line = message.strip().partition("\n")[0]
    if kind is FailureKind.HANG or _TIME_OUT.search(first_line):
        return "a time-out"
    return re.sub(r"0x[\da-f]+|\d+", "0", first_line)


def lacks(text: str) -> set[str]:
    """What the text says is not there, such as "a browser" or "the network"."""
    return {lack for lack, pattern in _LACK_PATTERNS.items() if pattern.search(text)}


def missing_tool(output: str) -> str:
    """The line in which a check says that a program it needs is not installed, if there is one."""
    found = _MISSING_TOOL.search(output)
    return found[0].strip()[:300] if found else ""
