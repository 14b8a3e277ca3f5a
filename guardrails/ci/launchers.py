"""Programs that only start another: `uv run pytest` is a call of pytest."""

import re

_LAUNCHER = re.compile(
    r"""(?:
        (?:uv|poetry|pipenv|rye|pipx|uv\ tool|coverage)\ run | uvx
        | (?:python[\d.]*|\$\{?\w+\}?)(?:\ -[WX]\ ?\S+|\ -[a-zA-Z]+)*?\ -[A-Z]*m
        | npx | pnpx | bunx | (?:npm|pnpm|yarn)\ (?:exec|dlx) | cross-env
        | nyc(?!\ report|\ check) | c8(?!\ report|\ check)
        | \S*ruby\ -S | bundle\ exec
        | go\ tool(?!\ cover) | go\ run(?=\ \S+\.\S+/) | rustup\ run\ \S+
        | env | time | exec | sudo | xargs | xvfb-run | timeout\ \d\w*
    )\ """,
    re.VERBOSE,
)
_TAKES_A_VALUE = re.compile(
    r"--(with(-\w+)?|(only-|no-)?group|extra|python|from|spec|package|project|directory"
    r"|resolution|env-file|source|rcfile|omit|include|exclude|reporter|concurrency|context"
    r"|lines|require)|-[prxnIP]"
)


def launcher_length(words: list[str]) -> int:
    """How many of the words come before the program."""
    at = 0
    while at < len(words):
        if re.match(r"[A-Za-z_]\w*=", words[at]):
            at += 1
            continue
        program = words[at].rpartition("/")[2]
        launcher = _LAUNCHER.match(" ".join([program, *words[at + 1 :]]))
        if not launcher:
            break
        at = _past_options(words, at + launcher[0].count(" "))
    return at


def _past_options(words: list[str], at: int) -> int:
    while at < len(words) and words[at].startswith("-"):
        module_follows = words[at + 1 : at + 2] == ["-m"]
        takes_a_value = _TAKES_A_VALUE.fullmatch(words[at]) and not module_follows
        at += 2 if takes_a_value else 1
    return at
