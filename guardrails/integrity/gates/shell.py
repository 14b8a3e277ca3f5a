"""The checks in a shell script, each limited by whatever keeps its failure from being the script's."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from guardrails.integrity.gates.commands import (
    IGNORED,
    Run,
    runs_of_command,
    split,
    variable_limits,
)
from guardrails.integrity.syntax.parsing import parse, text_of
from guardrails.regexes import regex

EXITS = "the script can exit before it or in spite of it"
_FAILS = regex(r"(?m)\bexit ([1-9]|\"?\$)|\b(false|exit)\W*$")
_TAMPERING = regex(
    r"(rm|mv|sed -i|truncate|git (checkout|restore|rm|stash))\b.*"
    r"(\btests?/\S*\.\w{1,3}\b|[_.](test|spec)\.|\btests?/?$)"
)
_GROUPS = ("program", "compound_statement", "subshell", "do_group", "else_clause", "ERROR")
_BRANCHES = ("if_statement", "elif_clause", "while_statement", "case_statement", "case_item")


def runs_in(script: str, *, stops_on_error: bool = True) -> list[Run]:
    return Script(script, stops_on_error=stops_on_error).runs


class Script:
    def __init__(self, text: str, *, stops_on_error: bool, pipefail: bool = False) -> None:
        self.lasting: set[str] = set()  # The limits on whatever runs next.
        text = re.sub(r"\$\{\{.*?\}\}", "$VALUE", text.replace("\\\n", " ")) + "\n"
        self._text = text.encode()
        self._status_read = max(map(self._text.rfind, (b"=$?", b"exit $?")))
        self._last_failure = max((found.start() for found in _FAILS.finditer(text)), default=0)
        self._stops, self._pipefail = stops_on_error, pipefail
        self._functions: dict[str, Node] = {}
        self._entered: set[str] = set()
        self.runs = list(self._runs(parse("bash", text)))

    def _runs(self, node: Node, *limits: str) -> Iterator[Run]:
        parts = [part for part in node.named_children if not part.is_extra]
        if node.type == "function_definition":
            self._functions[text_of(parts[0])] = parts[-1]
        elif node.type in ("command", "declaration_command", "variable_assignment"):
            yield from (run.limited(*limits) for run in self._command(text_of(node)))
        elif node.type in _BRANCHES and parts:
            yield from (
                asked := list(self._runs(parts[0], *limits, *self._unless_failed_after(parts[0])))
            )
            condition = [] if asked else [f"it runs only `if {text_of(parts[0])}`"]
            yield from self._sequence(parts[1:], *limits, *condition)
        elif node.type in _GROUPS:
            yield from self._sequence(parts, *limits)
        elif node.type != "heredoc_body":
            yield from (
                run for part in parts for run in self._runs(part, *limits, *self._joined(part))
            )

    def _sequence(self, parts: list[Node], *limits: str) -> Iterator[Run]:
        for part, following in zip(parts, [*parts[1:], None], strict=False):
            is_last = following is None or following.type in (
                "else_clause",
                "elif_clause",
                "case_item",
            )
            stops = self._stops and text_of(following) != "exit 0"
            is_heeded = is_last or stops or self._status_read > part.end_byte
            yield from self._runs(part, *limits, *self._joined(part), *[IGNORED] * (not is_heeded))

    def _joined(self, node: Node) -> Iterator[str]:
        """What the operators on either side of a command do to it."""
        before, after = (
            side.type if side else "" for side in (node.prev_sibling, node.next_sibling)
        )
        if (
            after == "&"
            or (after in ("|", "|&") and not self._pipefail)
            or text_of(node.next_named_sibling) == "break"
        ):
            yield IGNORED
        if after == "||" or before == "!":
            yield from self._unless_failed_after(node)
        if before == "||":
            yield "it runs only if another command fails"
        if (
            before == "&&"
            and node.parent
            and re.match(r"\[|test ", first := text_of(node.parent.child(0)))
        ):
            yield f"it runs only `if {first}`"

    def _unless_failed_after(self, node: Node) -> list[str]:
        """The rest of the statement must fail, or keep the status for something later that does."""
        statement = node
        while statement.parent and statement.parent.type not in _GROUPS:
            statement = statement.parent
        handler = self._text[node.end_byte : statement.end_byte].decode()
        called = (text_of(body) for title, body in self._functions.items() if title in handler)
        keeps_status = "=" in handler and self._last_failure > node.end_byte
        return [] if keeps_status or any(map(_FAILS.search, (handler, *called))) else [IGNORED]

    def _command(self, command: str) -> Iterator[Run]:
        if body := self._functions.get(title := command.partition(" ")[0]):
            if title not in self._entered:  # Once is enough, and it may call itself.
                self._entered.add(title)
                yield from self._runs(body)
            return
        yield from (run.limited(*self.lasting) for run in runs_of_command(command))
        if switch := re.match(r"set ([-+])\w*e", command):
            self._stops = switch[1] == "-"
        self._pipefail |= title == "set" and "pipefail" in command
        if re.fullmatch(r"exit( 0)?|trap .*exit 0.*", command):
            self.lasting.add(EXITS)
        if _TAMPERING.match(command):
            self.lasting.add("the tests are altered before it")
        if title in ("export", "echo"):  # A workflow sets a variable by writing it to a file.
            self.lasting |= {
                *variable_limits(
                    dict(word.partition("=")[::2] for word in split(command) if "=" in word)
                )
            }
