"""Whether a command's failure becomes the failure of the shell script that holds it."""

import re
from collections.abc import Mapping

from tree_sitter import Node

GROUPS = ("program", "compound_statement", "subshell", "do_group", "else_clause", "ERROR")
BRANCHES = ("if_statement", "elif_clause", "while_statement", "case_statement", "case_item")

_NEXT_BRANCH = ("else_clause", "elif_clause", "case_item")
_FAILS = re.compile(rb'(?m)\bexit ([1-9]|"?\$)|\b(false|exit)\W*$')


class ExitStatus:
    """The shell's options at a point of a script, and what the rest of it does with a status.

    The script is kept as bytes, because the parser's offsets count bytes.
    """

    def __init__(
        self, source: bytes, functions: Mapping[str, Node], *, stops_on_error: bool, pipefail: bool
    ) -> None:
        self._source = source
        self._functions = functions
        self._options = {"errexit": stops_on_error, "pipefail": pipefail}
        self._last_status_read = max(source.rfind(b"=$?"), source.rfind(b"exit $?"))
        self._last_failure = max((found.start() for found in _FAILS.finditer(source)), default=0)

    def apply_set(self, arguments: list[str]) -> None:
        """Follow a call of `set`, such as `set -euo pipefail` or `set +o errexit`."""
        words = iter(arguments)
        for word in words:
            if not re.fullmatch(r"[-+][a-zA-Z]+", word):
                return  # The rest are the script's new arguments.
            is_on = word.startswith("-")
            if "e" in word:
                self._options["errexit"] = is_on
            if "o" in word:
                self._options[next(words, "")] = is_on

    def is_passed_over(self, statement: Node, following: Node | None) -> bool:
        """Whether the script goes on to the next statement, and forgets that this one failed."""
        if following is None or following.type in _NEXT_BRANCH:
            return False
        if self._options["errexit"] and text_of(following) != "exit 0":
            return False
        return self._last_status_read <= statement.end_byte

    def is_hidden_by_operator(self, node: Node) -> bool:
        """Whether a `&`, `|`, `||` or `!` beside a command hides its failure."""
        before = node.prev_sibling.type if node.prev_sibling else ""
        after = node.next_sibling.type if node.next_sibling else ""
        if after == "&" or text_of(node.next_named_sibling) == "break":
            return True
        if after in ("|", "|&") and not self._options["pipefail"]:
            return True
        if after == "||" or before == "!":
            return not self.fails_later(node)
        return False

    def fails_later(self, node: Node) -> bool:
        """Whether the rest of its statement fails, or keeps the status for a later exit."""
        statement = node
        while statement.parent and statement.parent.type not in GROUPS:
            statement = statement.parent
        handler = self._source[node.end_byte : statement.end_byte]
        if _FAILS.search(handler):
            return True
        if b"=" in handler and self._last_failure > node.end_byte:
            return True
        return any(
            name.encode() in handler and _FAILS.search(body.text or b"")
            for name, body in self._functions.items()
        )


def text_of(node: Node | None) -> str:
    if node is None or node.text is None:
        return ""
    return node.text.decode(errors="replace")
