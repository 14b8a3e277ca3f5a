"""Programs that only start another: `uv run pytest` is a call of pytest."""

import re

_LAUNCHER = re.compile(
    r"""(?:
        (?:uv|poetry|pipenv|rye|pipx|uv\ tool|coverage)\ run | uvx
        | python[\d.]*(?:\ -[WX]\ ?\S+|\ -[a-zA-Z]+)*?\ -[A-Z]*m
        | npx | pnpx | bunx | (?:npm|pnpm|yarn)\ (?:exec|dlx) | nyc(?!\ report|\ check) | c8(?!\ report) | cross-env
        | \S*ruby\ -S | bundle\ exec | go\ tool(?!\ cover) | go\ run(?=\ \S+\.\S+/) | rustup\ run\ \S+
        | env | time | exec | xargs | xvfb-run | timeout\ \d\w*
    )\ """,
    re.VERBOSE,
)
_TAKES_A_VALUE = re.compile(
    r"--(with(-\w+)?|(only-|no-)?group|extra|python|from|spec|package|project|directory|resolution|env-file"
    r"|source|rcfile|omit|include|exclude|reporter|concurrency|context|lines|require)|-[prxnIP]"
)


def launcher_length(words: list[str]) -> int:
    """How many of the words come before the program."""
    at = 0
    while at < len(words):
        if re.match(r"[A-Za-z_]\w*=", words[at]):
            at += 1
        elif found := _LAUNCHER.match(" ".join([words[at].rpartition("/")[2], *words[at + 1 :]])):
            at = _past_options(words, at + found[0].count(" "))
        else:
            break
    return at


def _past_options(words: list[str], at: int) -> int:
    while at < len(words) and words[at].startswith("-"):
        takes_a_value = _TAKES_A_VALUE.fullmatch(words[at]) and words[at + 1 : at + 2] != ["-m"]
        at += 2 if takes_a_value else 1
    return at
