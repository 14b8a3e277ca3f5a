"""Read a command from a comment, as people really type it."""

import difflib
import re
from dataclasses import dataclass
from enum import StrEnum

from pipeline.text.hidden import code_lines, strip_hidden


class Verb(StrEnum):
    START = "start"
    CANCEL = "cancel"
    UNCLEAR_CANCEL = "unclear cancel"  # It may as well be an instruction.
    PAUSE = "pause"
    RESUME = "resume"
    STATUS = "status"
    HELP = "help"
    ALLOW = "allow"
    BUDGET = "budget"
    SKILL_ADD = "skill add"
    SKILL_LIST = "skill list"
    SKILL_CLEAR = "skill clear"
    ASK = "ask"
    REVIEW = "review"
    REMEMBER = "remember"
    FORGET = "forget"
    MISTYPED = "mistyped"


@dataclass(frozen=True)
class Command:
    verb: Verb
    text: str = ""  # The instruction, or the verb's arguments.
    force: bool = False


_MOST_CALLS = 500  # Lines of one comment that begin like a command. Anyone can post thousands.
_CALL = re.compile(r"(?i) {0,3}(/[a-z][\w-]*|frankie[_-]cancel)[:,.!]?(?:\s+(.*))?")
_DASHES = r"(?:--?|[\u2013\u2014]-?)"  # Phones and word processors turn two hyphens into a dash.
_FORCE = re.compile(rf"(?i)^{_DASHES}force(?!\S)|\s{_DASHES}force$")
_QUOTED_IN_HTML = re.compile(r"(?is)<(pre|code|blockquote)>(?:(?!<\1>).)*?</\1>")
# After a verb, words that only name the run.
_THE_RUN = r"(,? (it|this|that|the|run|build|job|work|pr|now|for now|please|thanks))*"
# Only `cancel` may also have a reason: "stop, and use integers" is an instruction.
_REASON = r"(([,;:.!]| [-(\u2013\u2014]).*)?"
_PLAIN_CANCEL = re.compile(f"(stop|abort){_THE_RUN}|cancel{_THE_RUN}{_REASON}")
_PLAIN_PAUSE = re.compile(f"pause{_THE_RUN}")
_BARE_VERBS = (
    Verb.REVIEW,
    Verb.PAUSE,
    Verb.RESUME,
    Verb.STATUS,
    Verb.HELP,
    Verb.SKILL_LIST,
    Verb.SKILL_CLEAR,
)
# `review` is left out: "revert" and "rename" resemble it, and are instructions.
_MISTYPABLE = [verb for verb in _BARE_VERBS if verb is not Verb.REVIEW]
# What follows these runs on to the end of the comment.
_WITH_TEXT = {
    Verb.ASK: re.compile(r"(?is)ask(?:[:,\s]\s*(.*))?"),
    Verb.REMEMBER: re.compile(r"(?is)remember ?:\s*(.*)"),
}
# One sentence that asks for facts. "Can you...?" and "Why not...?" ask for a change.
_PLAIN_QUESTION = re.compile(
    r"(?i)(?!(why (not|don.t|can.t)|(how|what) (about|if)|is it possible|do you mind"
    r"|are you able)\b)(why|what|how|where|when|which|who|is|are|was|were|does|did)\b"
    r"([^.?!\n]|[.?!](?!\s))*\?"
)
_WITH_ARGUMENTS = {
    Verb.FORGET: re.compile(r"(?i)forget\s+`?L-([0-9a-f]{8})`?"),
    Verb.ALLOW: re.compile(r"(?i)allow\s+((?:`?G-[0-9a-f]{8}`?[\s,.]*)+)"),
    Verb.BUDGET: re.compile(r"(?i)budget\s+\$?(\d{1,6}(?:\.\d+)?)(?:\s*(?:\$|usd|dollars))?"),
    Verb.SKILL_ADD: re.compile(r"(?i)skill\s+add\s+([\w.-]+(?: --once)?)"),
}


def parse(comment: str) -> Command | None:
    """The first command in a comment that is not hidden, quoted or shown as code."""
    commands = _commands_by_line(strip_hidden(comment))
    return next(iter(commands.values()), None)


def with_mentions_as_commands(comment: str, name: str) -> str:
    """The comment with `/frankie` in place of `@name` at the start of a line that is not code."""
    mention = re.compile(rf"(?i)^( {{0,3}})@{re.escape(name)}(?:\[bot\])?(?=[:,.!]?(?:\s|$))")
    lines = comment.split("\n")
    if not name or not any(map(mention.match, lines)):
        return comment
    quoted = _quoted_lines(comment)
    for number, line in enumerate(lines):
        if number not in quoted:
            lines[number] = mention.sub(r"\1/frankie", line)
    return "\n".join(lines)


def without_commands(comment: str) -> str:
    """What a comment says on its other lines."""
    commands = _commands_by_line(comment)
    lines = [line for number, line in enumerate(comment.split("\n")) if number not in commands]
    return "\n".join(lines).strip()


def _commands_by_line(text: str) -> dict[int, Command]:
    lines = text.split("\n")
    commands = {}
    calls = 0
    for number, line in enumerate(lines):
        call = _CALL.fullmatch(line.rstrip())
        if not call:
            continue
        calls += 1
        if calls > _MOST_CALLS:
            break
        name = call[1].lower().lstrip("/").replace("-", "_")
        command = _command(name, call[2] or "", "\n".join(lines[number + 1 :]))
        if command:
            commands[number] = command
    quoted = _quoted_lines(text) if commands else set()
    return {number: command for number, command in commands.items() if number not in quoted}


def _quoted_lines(text: str) -> set[int]:
    lines = set(code_lines(text))
    for found in _QUOTED_IN_HTML.finditer(text):
        first = text.count("\n", 0, found.start()) + 1
        lines.update(range(first, first + found[0].count("\n")))
    return lines


def _command(name: str, line: str, following: str) -> Command | None:
    if name == "frankie_cancel":
        return Command(Verb.CANCEL)
    if name != "frankie":
        is_meant_for_frankie = name.startswith("frankie") or _resembles(name, ["frankie"])
        return Command(Verb.MISTYPED) if is_meant_for_frankie else None
    words = " ".join(line.lower().rstrip(".!?").split())
    if _PLAIN_CANCEL.fullmatch(words):
        return Command(Verb.CANCEL)
    if _PLAIN_PAUSE.fullmatch(words):
        return Command(Verb.PAUSE)
    if re.match(r"cancel\s", words):
        return Command(Verb.UNCLEAR_CANCEL, f"{line}\n{following}".strip())
    if words in _BARE_VERBS:
        return Command(Verb(words))
    arguments = re.sub(rf"(?i)\s+{_DASHES}once$", " --once", line.rstrip("."))
    for verb, pattern in _WITH_ARGUMENTS.items():
        found = pattern.fullmatch(arguments)
        if found:
            return Command(verb, f"L-{found[1].lower()}" if verb is Verb.FORGET else found[1])
    whole = f"{line}\n{following}".strip()
    for verb, pattern in _WITH_TEXT.items():
        found = pattern.fullmatch(whole)
        if found:
            return Command(verb, found[1]) if found[1] else Command(Verb.MISTYPED)
    if _PLAIN_QUESTION.fullmatch(whole):
        return Command(Verb.ASK, whole)
    instruction, forced = _FORCE.subn("", line)
    if _looks_mistyped(instruction.strip().lower()):
        return Command(Verb.MISTYPED)
    return Command(Verb.START, f"{instruction}\n{following}".strip(), force=bool(forced))


def _looks_mistyped(instruction: str) -> bool:
    if re.match(rf"{_DASHES}\w|(budget|skill)\b|allow\s+`?g-", instruction):
        return True
    is_one_word = " " not in instruction
    return is_one_word and _resembles(instruction, ["cancel", "allow", "force", *_MISTYPABLE])


def _resembles(word: str, names: list[str]) -> bool:
    return bool(difflib.get_close_matches(word, names, cutoff=0.75))
