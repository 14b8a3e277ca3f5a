"""Read a shell script as the list of programs that it calls."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from guardrails.ci.launchers import launcher_length
from guardrails.ci.tree import join

UNKNOWN = "${UNKNOWN}"  # Stands for a value that only a real run would know.

_BASH = Language(tree_sitter_bash.language())
_WORD = re.compile(r"""(?:\\.|"(?:\\.|[^"\\])*"|'[^']*'|\S)+""", re.DOTALL)
_VARIABLE = re.compile(r'"\$\{?(@)\}?"|\$(\w+|[@*])|\$\{(\w+|[@*])(?::?[-=]([^{}]*))?\}')
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SUBSHELLS = {"subshell", "command_substitution", "function_definition"}
_OUTPUT_IS_USED = {"command_substitution", "process_substitution", "negated_command"}
_DEEPEST = 100


@dataclass(frozen=True)
class ShellScript:
    text: str
    cwd: str
    source: str
    variables: Mapping[str, str] = field(default_factory=dict)
    exported: tuple[str, ...] = ()  # NAME=value, for each program that it calls.
    purpose: str = ""  # The kind of check that its task or its CI step is named for.


@dataclass(frozen=True)
class ShellCall:
    env: tuple[str, ...]
    launcher: tuple[str, ...]  # Such as `uv run` or `python -m`.
    quoted: tuple[str, ...]  # The program and its arguments, as written.
    script: ShellScript
    cwd: str
    output: str = ""  # The file that it is redirected to.
    embedded: bool = False  # The script acts on its output, so its exit status says little.

    @cached_property
    def words(self) -> list[str]:
        return [unquote(word) for word in self.quoted]

    @property
    def program(self) -> str:
        return re.sub(r"(?<=.)@.*", "", self.words[0]).rpartition("/")[2]

    @property
    def arguments(self) -> list[str]:
        return self.words[1:]

    @cached_property
    def line(self) -> str:
        return " ".join([self.program, *self.arguments])

    @property
    def stands_alone(self) -> bool:
        return not self.embedded and not re.search(r"[$`]|\{\}", " ".join([*self.quoted, self.cwd]))

    def values(self, *options: str) -> list[str]:
        return option_values(self.words, *options)


def option_values(words: list[str], *options: str) -> list[str]:
    apart = [value for option, value in pairwise(words) if option in options]
    return apart + [
        word.partition("=")[2]
        for word in words
        if "=" in word and word.partition("=")[0] in options
    ]


def positional(words: list[str], *options_with_values: str) -> list[str]:
    pairs = pairwise(["", *words])
    return [
        word
        for before, word in pairs
        if not word.startswith("-") and before not in options_with_values
    ]


def unquote(word: str) -> str:
    return re.sub(r"""(["'])(.*?)\1""", r"\2", word, flags=re.DOTALL)


def calls(script: ShellScript) -> list[ShellCall]:
    return list(
        _Reader(script).read(
            Parser(_BASH).parse(script.text.encode(errors="replace")).root_node, ()
        )
    )


class _Reader:
    """Follows `cd` and plain assignments. Both sides of a condition count as called."""

    def __init__(self, script: ShellScript) -> None:
        self._script, self._cwd, self._variables = script, script.cwd, dict(script.variables)
        self._earlier_cwd = script.cwd

    def read(self, node: Node, around: tuple[str, ...]) -> Iterator[ShellCall]:
        cwd = self._cwd
        if node.type == "variable_assignment" and "command" not in around:
            self._assign(node, around)
        for child in node.named_children if len(around) < _DEEPEST else ():
            yield from self.read(child, (*around, node.type))
        if node.type == "command" and (call := self._call(node, around)):
            self._move(call)
            yield call
        if node.type in _SUBSHELLS:
            self._cwd = cwd

    def _assign(self, node: Node, around: tuple[str, ...]) -> None:
        if not {"if_statement", "case_statement", "list"} & set(around) or "else_clause" in around:
            name, _, value = _text(node).partition("=")
            self._variables[name] = unquote(self._expand(value))[:2000]

    def _expand(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            name = found[1] or found[2] or found[3]
            return self._variables.get(name, found[0] if found[4] is None else found[4])

        return _VARIABLE.sub(value, text.replace("\\\n", " "))

    def _call(self, node: Node, around: tuple[str, ...]) -> ShellCall | None:
        words = _WORD.findall(self._expand(_text(node)))
        start = launcher_length([unquote(word) for word in words])
        if start >= len(words):
            return None
        pairs = pairwise(["", *words[:start]])
        env = [
            word
            for before, word in pairs
            if _ASSIGNMENT.match(word) and not before.startswith("--")
        ]
        launcher = tuple(unquote(word) for word in words[:start] if word not in env)
        embedded = bool(_OUTPUT_IS_USED & set(around)) or "xargs" in launcher
        exported = (*self._script.exported, *env)
        return ShellCall(
            exported,
            launcher,
            tuple(words[start:]),
            self._script,
            self._cwd,
            _output(node),
            embedded,
        )

    def _move(self, call: ShellCall) -> None:
        if call.program == "popd" or call.line == "cd -":
            self._cwd = self._earlier_cwd
        elif call.program in ("cd", "pushd") and call.arguments:
            # A computed folder is nearly always a script finding the repository's root.
            computed = re.search(r"\$\(|`", call.line)
            self._earlier_cwd, self._cwd = (
                self._cwd,
                self._cwd if computed else join(self._cwd, call.arguments[0]),
            )


def _output(command: Node) -> str:
    redirect = command.next_named_sibling
    if redirect is None or redirect.type != "file_redirect" or not _text(redirect).startswith(">"):
        return ""
    return unquote(_text(redirect).lstrip("> "))


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
