"""Read a command from a comment, as people really type it."""

import difflib
import re
from dataclasses import dataclass
from enum import StrEnum

from pipeline.text.markdown import strip_hidden


class Verb(StrEnum):
    START = "start"
    CANCEL = "cancel"
    PAUSE = "pause"
    RESUME = "resume"
    STATUS = "status"
    HELP = "help"
    ALLOW = "allow"
    BUDGET = "budget"
    SKILL_ADD = "skill add"
    SKILL_LIST = "skill list"
    SKILL_CLEAR = "skill clear"
    MISTYPED = "mistyped"


@dataclass(frozen=True)
class Command:
    verb: Verb
    text: str = ""  # The instruction, or the verb's arguments.
    force: bool = False


_CALL = re.compile(r"(?i) {0,3}(/[a-z][\w-]*|frankie[_-]cancel)[:,.!]?(?:\s+(.*))?")
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})")
_DASHES = r"(?:--?|[\u2013\u2014]-?)"  # Phones and word processors turn two hyphens into a dash.
_FORCE = re.compile(rf"(?i)^{_DASHES}force(?!\S)|\s{_DASHES}force$")
_QUOTED = re.compile(r"(?is)<(pre|code|blockquote)>.*?</\1>")
_BARE_VERBS = (Verb.PAUSE, Verb.RESUME, Verb.STATUS, Verb.HELP, Verb.SKILL_LIST, Verb.SKILL_CLEAR)
_WITH_ARGUMENTS = {
    Verb.ALLOW: re.compile(r"(?i)allow\s+((?:`?G-[0-9a-f]{8}`?[\s,.]*)+)"),
    Verb.BUDGET: re.compile(r"(?i)budget\s+\$?(\d{1,6}(?:\.\d+)?)(?:\s*(?:\$|usd|dollars))?"),
    Verb.SKILL_ADD: re.compile(r"(?i)skill\s+add\s+([\w.-]+(?: --once)?)"),
}


def parse(comment: str) -> Command | None:
    lines = _QUOTED.sub("", strip_hidden(comment)).split("\n")
    if comment.lstrip("\r\n").startswith(("    ", "\t")):  # An indented code block.
        lines[0] = ""
    fence = ""
    for index, line in enumerate(lines):
        if mark := _FENCE.match(line):
            fence = "" if fence and mark[1].startswith(fence) else fence or mark[1]
        elif not fence and (call := _CALL.fullmatch(line.rstrip())):
            name = call[1].lower().lstrip("/").replace("-", "_")
            if command := _command(name, call[2] or "", "\n".join(lines[index + 1 :])):
                return command
    return None


def without_commands(comment: str) -> str:
    return "\n".join(line for line in comment.split("\n") if not parse(line)).strip()


def _command(name: str, line: str, following: str) -> Command | None:
    if name == "frankie_cancel":
        return Command(Verb.CANCEL)
    if name != "frankie":
        return (
            Command(Verb.MISTYPED)
            if name.startswith("frankie") or _resembles(name, ["frankie"])
            else None
        )
    words = " ".join(line.lower().rstrip(".!?").split())
    if re.match(r"cancel\b|(stop|abort)$", words):
        return Command(Verb.CANCEL)
    if words in _BARE_VERBS:
        return Command(Verb(words))
    for verb, pattern in _WITH_ARGUMENTS.items():
        if found := pattern.fullmatch(
            re.sub(rf"(?i)\s+{_DASHES}once$", " --once", line.rstrip("."))
        ):
            return Command(verb, found[1])
    instruction, forced = _FORCE.subn("", line)
    if _looks_mistyped(instruction.strip().lower()):
        return Command(Verb.MISTYPED)
    return Command(Verb.START, f"{instruction}\n{following}".strip(), force=bool(forced))


def _looks_mistyped(instruction: str) -> bool:
    if re.match(rf"{_DASHES}\w|(budget|skill)\b|allow\s+`?g-", instruction):
        return True
    return " " not in instruction and _resembles(
        instruction, ["cancel", "allow", "force", *_BARE_VERBS]
    )


def _resembles(word: str, names: list[str]) -> bool:
    return bool(difflib.get_close_matches(word, names, cutoff=0.75))
