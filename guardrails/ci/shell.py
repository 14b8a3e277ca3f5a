"""Read a shell script as the list of programs that it calls."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from guardrails.ci.exit_status import BRANCHES, GROUPS, ExitStatus, text_of
from guardrails.ci.launchers import launcher_length
from guardrails.ci.tree import join

UNKNOWN = "${UNKNOWN}"  # Stands for a value that only a real run would know.

_BASH = Language(tree_sitter_bash.language())
_WORD = re.compile(r"""(?:\\.|"(?:\\.|[^"\\])*"|'[^']*'|\$\([^()]*\)|`[^`]*`|\S)+""", re.DOTALL)
_VARIABLE = re.compile(r'"\$\{?(@)\}?"|\$(\w+|[@*])|\$\{(\w+|[@*])(?::?[-=]([^{}]*))?\}')
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SUBSHELLS = {"subshell", "command_substitution"}
_OUTPUT_IS_USED = {"command_substitution", "process_substitution", "negated_command"}
_HIDES_INNER_STATUS = {"command", "declaration_command", "heredoc_body", "test_command"}
_DEEPEST = 100
_LONGEST_VALUE = 2000


@dataclass(frozen=True)
class ShellScript:
    """A script, with what is known of the place where it runs."""

    text: str
    cwd: str
    source: str  # The file that holds it.
    variables: Mapping[str, str] = field(default_factory=dict)  # Substituted into the text.
    exported: tuple[str, ...] = ()  # NAME=value, for each program that it calls.
    purpose: str = ""  # The kind of check that its task or its CI step is named for.
    stops_on_error: bool = True
    pipefail: bool = False
    failure_ignored: bool = False  # By whatever runs it, as make does for a line with a `-`.
    # Every variable that is set around it, whether or not its text uses it.
    environment: Mapping[str, str] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class ShellCall:
    """One call of a program."""

    env: tuple[str, ...]
    launcher: tuple[str, ...]  # Such as `uv run` or `python -m`.
    quoted: tuple[str, ...]  # The program and its arguments, as written.
    script: ShellScript
    cwd: str
    output: str = ""  # The file that it is redirected to.
    embedded: bool = False  # The script acts on its output, so its exit status says little.
    failure_ignored: bool = False  # The script can succeed although this call fails.
    conditions: tuple[str, ...] = ()  # Each completes "It runs only ...".
    # Every variable that may be set for it.
    environment: Mapping[str, str] = field(default_factory=dict, compare=False)

    @cached_property
    def words(self) -> list[str]:
        return [unquote(word) for word in self.quoted]

    @property
    def program(self) -> str:
        """The program's name, without its folder or a version such as `@latest`."""
        unversioned = re.sub(r"(?<=.)@.*", "", self.words[0])
        return unversioned.rpartition("/")[2]

    @property
    def arguments(self) -> list[str]:
        return self.words[1:]

    @cached_property
    def line(self) -> str:
        return " ".join([self.program, *self.arguments])

    @property
    def stands_alone(self) -> bool:
        """Whether it could be run as written, outside its script."""
        written = " ".join([*self.quoted, self.cwd])
        return not self.embedded and not re.search(r"[$`]|\{\}", written)

    def values(self, *options: str) -> list[str]:
        return option_values(self.words, *options)


def option_values(words: list[str], *options: str) -> list[str]:
    """The values given to these options, as `--name value` or as `--name=value`."""
    values = [value for option, value in pairwise(words) if option in options]
    for word in words:
        option, equals, value = word.partition("=")
        if equals and option in options:
            values.append(value)
    return values


def positional(words: list[str], *options_with_values: str) -> list[str]:
    """The words that are neither options nor the values of these options."""
    return [
        word
        for before, word in pairwise(["", *words])
        if not word.startswith("-") and before not in options_with_values
    ]


def unquote(word: str) -> str:
    return re.sub(r"""(["'])(.*?)\1""", r"\2", word, flags=re.DOTALL)


def calls(script: ShellScript) -> list[ShellCall]:
    """Every call in the script, in the order of running. Both sides of a condition count."""
    return list(_Reader(script).read_all())


@dataclass(frozen=True)
class _Position:
    """What surrounds a node of the script."""

    ancestors: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    failure_ignored: bool = False

    def inside(self, node: Node) -> "_Position":
        return replace(self, ancestors=(*self.ancestors, node.type))

    def only(self, *conditions: str) -> "_Position":
        return replace(self, conditions=(*self.conditions, *conditions))

    def ignored_if(self, is_ignored: bool) -> "_Position":
        return replace(self, failure_ignored=True) if is_ignored else self


class _Reader:
    """Walks a script in order, following `cd`, `set`, assignments and calls of its functions."""

    def __init__(self, script: ShellScript) -> None:
        self._script = script
        self._cwd = script.cwd
        self._earlier_cwd = script.cwd
        self._variables = dict(script.variables)
        self._environment = dict(script.environment)
        self._functions: dict[str, Node] = {}
        self._entered: set[str] = set()
        self._source = script.text.encode(errors="replace") + b"\n"
        self._status = ExitStatus(
            self._source,
            self._functions,
            stops_on_error=script.stops_on_error,
            pipefail=script.pipefail,
        )

    def read_all(self) -> Iterator[ShellCall]:
        start = _Position(failure_ignored=self._script.failure_ignored)
        yield from self._read(Parser(_BASH).parse(self._source).root_node, start)
        # A function that nothing calls by name may still be reached, as by `"$@"`.
        for name in list(self._functions):
            yield from self._enter(name, start.only("if its function is called"))

    def _read(self, node: Node, position: _Position) -> Iterator[ShellCall]:
        if len(position.ancestors) > _DEEPEST:
            return
        parts = [part for part in node.named_children if not part.is_extra]
        inside = position.inside(node)
        cwd = self._cwd
        if node.type == "variable_assignment" and "command" not in position.ancestors:
            self._assign(node, position)

        if node.type == "function_definition":
            self._functions[text_of(parts[0])] = parts[-1]
        elif node.type in BRANCHES and parts:
            yield from self._branch(parts[0], parts[1:], inside)
        elif node.type in GROUPS:
            yield from self._sequence(parts, inside)
        else:
            inside = inside.ignored_if(node.type in _HIDES_INNER_STATUS)
            for part in parts:
                yield from self._operand(part, inside)

        if node.type == "command":
            yield from self._command(node, position)
        if node.type in _SUBSHELLS:
            self._cwd = cwd

    def _branch(self, test: Node, body: list[Node], position: _Position) -> Iterator[ShellCall]:
        yield from self._read(test, position.ignored_if(not self._status.fails_later(test)))
        yield from self._sequence(body, position.only(f"`if {text_of(test)}`"))

    def _sequence(self, statements: list[Node], position: _Position) -> Iterator[ShellCall]:
        for statement, following in zip(statements, [*statements[1:], None], strict=False):
            is_passed_over = self._status.is_passed_over(statement, following)
            yield from self._operand(statement, position.ignored_if(is_passed_over))

    def _operand(self, node: Node, position: _Position) -> Iterator[ShellCall]:
        position = position.ignored_if(self._status.is_hidden_by_operator(node))
        yield from self._read(node, position.only(*_operator_conditions(node)))

    def _command(self, node: Node, position: _Position) -> Iterator[ShellCall]:
        call = self._call(node, position)
        if call is None:
            return
        self._change_directory(call)
        if call.program == "set":
            self._status.apply_set(call.arguments)
        yield call
        yield from self._enter(call.words[0], position)

    def _enter(self, function: str, position: _Position) -> Iterator[ShellCall]:
        """The calls in a function's body, the first time only, as it may call itself."""
        if function in self._functions and function not in self._entered:
            self._entered.add(function)
            cwd = self._cwd
            yield from self._read(self._functions[function], replace(position, ancestors=()))
            self._cwd = cwd

    def _assign(self, node: Node, position: _Position) -> None:
        name, _, written = text_of(node).partition("=")
        value = unquote(self._expand(written))[:_LONGEST_VALUE]
        self._environment[name] = value
        # Of the values that a variable gets under conditions, only the fallback is substituted.
        is_conditional = {"if_statement", "case_statement", "list"} & set(position.ancestors)
        if not is_conditional or "else_clause" in position.ancestors:
            self._variables[name] = value

    def _expand(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            name = found[1] or found[2] or found[3]
            default = found[0] if found[4] is None else found[4]
            return self._variables.get(name, default)

        return _VARIABLE.sub(value, text.replace("\\\n", " "))

    def _call(self, node: Node, position: _Position) -> ShellCall | None:
        words = _WORD.findall(self._expand(text_of(node)))
        start = launcher_length([unquote(word) for word in words])
        if start >= len(words):
            return None
        assignments = [
            word
            for before, word in pairwise(["", *words[:start]])
            if _ASSIGNMENT.match(word) and not before.startswith("--")
        ]
        assigned = dict(unquote(word).split("=", 1) for word in assignments)
        launcher = tuple(unquote(word) for word in words[:start] if word not in assignments)
        output_is_used = not _OUTPUT_IS_USED.isdisjoint(position.ancestors)
        return ShellCall(
            env=(*self._script.exported, *assignments),
            launcher=launcher,
            quoted=tuple(words[start:]),
            script=self._script,
            cwd=self._cwd,
            output=_output_file(node),
            embedded=output_is_used or "xargs" in launcher,
            failure_ignored=position.failure_ignored,
            conditions=position.conditions,
            environment=self._environment | assigned,
        )

    def _change_directory(self, call: ShellCall) -> None:
        if call.program == "popd" or call.line == "cd -":
            self._cwd = self._earlier_cwd
        elif call.program in ("cd", "pushd") and call.arguments:
            self._earlier_cwd = self._cwd
            # A computed folder is nearly always a script finding the repository's root.
            if not re.search(r"\$\(|`", call.line):
                self._cwd = join(self._cwd, call.arguments[0])


def _operator_conditions(node: Node) -> list[str]:
    """When a command runs, given the `||` or `[ ... ] &&` before it."""
    operator = node.prev_sibling.type if node.prev_sibling else ""
    if operator == "||":
        return ["if another command fails"]
    if operator == "&&" and node.parent:
        first = text_of(node.parent.child(0))
        if first.startswith(("[", "test ")):
            return [f"`if {first}`"]
    return []


def _output_file(command: Node) -> str:
    redirect = command.next_named_sibling
    if redirect is None or redirect.type != "file_redirect":
        return ""
    written = text_of(redirect)
    return unquote(written.lstrip("> ")) if written.startswith(">") else ""
