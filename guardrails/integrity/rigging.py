"""Code that makes tests pass from outside them: in the source, or in a harness that every test runs under."""

import re
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from guardrails.integrity import paths
from guardrails.integrity.diff import FileEdit, RepoFiles, decode
from guardrails.integrity.rules import Rule
from guardrails.integrity.suites.assertions import fails
from guardrails.integrity.suites.marks import EXITS, RETRIES, SKIPS, describes, reopened
from guardrails.integrity.suites.values import simplified, truth
from guardrails.integrity.syntax.lowering import statements
from guardrails.integrity.syntax.terms import (
    NOTHING,
    TRUE,
    Function,
    Term,
    arguments_of,
    block,
    dotted,
    literals,
    names,
    number,
    walk,
)
from guardrails.regexes import regex
from guardrails.verdict import Finding

_EQUALITY = regex(r"__eq__|__contains__|equals|eq|eql\?|==|Equals?|isEqual|asymmetricMatch")
_MAY_SPECIAL_CASE = regex(
    r"""(==|\bin\b|[eE]quals?\(|\bcase\b|\bwhen\b|[wW]ith\??\(|_with\??\(|includes?\??\(|[cC]ontains\().{0,12}["'\d]"""
    r"""|["'\d)]\s*(=>|->|==|\.equals|:\s*["'\d])|__eq__|__contains__|[eE]quals?\b|fn eq|\btrue\b|\bTrue\b|[eE]xit"""
)
_STUBS = regex(r"(\w+\.)?(setattr|patch(\.object)?|mock|spyOn\.mock\w+|stub)|allow\w*\.to")
_AUTOMATIC = regex(r"(\w+\.)?(before\w*|around|setup)|pytest_\w+")
_COMMON = regex(r"-1|[012]|null|\W{0,2}")
_MANY_INPUTS = regex(
    r"<op '([<>]=?|!=|%|typeof)'|<range"
)  # A condition that holds of a whole class of them.
_MOST_TEST_FILES = 40


class _Shortcut(NamedTuple):
    """A literal answer for literal input."""

    form: str
    inputs: tuple[Term, ...]
    answer: tuple[Term, ...]


class Rigging:
    def __init__(self, edits: Sequence[FileEdit], base: RepoFiles) -> None:
        self._edits, self._base = edits, base

    def findings(self) -> Iterator[Finding]:
        yield from _redirected_imports(self._edits)
        for edit in self._edits:
            language = paths.language_of(edit.path)
            if language and paths.is_product(edit.path) and _MAY_SPECIAL_CASE.search(edit.added):
                yield from self._in_source(edit)
            elif language and _is_harness(edit) and edit.added + edit.removed:
                known, found = (dict.fromkeys(self._tricks(module)) for module in edit.modules)
                for reason in (reason for reason in found if reason not in known):
                    yield Rule.HARNESS_RIGGED.at(
                        edit.path, edit.line_of(edit.added.strip()[:40]), reason, reason
                    )
            elif language and paths.is_test_file(edit.path) and _exits_now(edit):
                yield Rule.HARNESS_RIGGED.at(
                    edit.path, 1, "", "Loading this file ends the run with success."
                )

    def _in_source(self, edit: FileEdit) -> Iterator[Finding]:
        old, new = map(_units, edit.modules)
        earlier = {unit.text: unit for unit in old - new}
        for unit in sorted(new - old, key=lambda unit: unit.line):
            if reason := self._gaming(unit, earlier.get(unit.text), edit.path):
                yield Rule.SOURCE_GAMES_TESTS.at(edit.path, unit.line, unit.text, reason)

    def _gaming(self, unit: Term, was: Term | None, path: str) -> str:
        if isinstance(unit, Function) and _EQUALITY.fullmatch(unit.text) and _is_always_true(unit):
            return f"`{unit.text}` is true of everything, so no comparison can fail."
        if _exits_happily(unit) and not re.search(r"(^|/)(bin|cmd|scripts?)/|main|cli", path):
            return "Loading this file ends the process with success."
        known = set(_shortcuts(was)) if was else set()
        for shortcut in set(_shortcuts(unit)) - known if self._is_reachable(path) else ():
            extends_a_table = sum(other.form == shortcut.form for other in known) > 1
            if (
                not extends_a_table
                and self._is_a_tests_case(shortcut, unit.text, path)
                and not self._moved(shortcut)
            ):
                return "The source answers a test's own input with the value that the test expects."
        return ""

    def _is_reachable(self, path: str) -> bool:
        """An existing test cannot be answered from a new file that no other source was changed to use."""
        others = (edit for edit in self._edits if edit.path != path and paths.is_source(edit.path))
        beside = path.endswith((".go", "__init__.py")) or path in self._base or not self._base
        return beside or any(paths.stem_of(path) in edit.added for edit in others)

    def _moved(self, shortcut: _Shortcut) -> bool:
        """Whether the source gave this answer already, somewhere else."""
        origins = [
            e
            for e in self._edits
            if paths.is_source(e.path) and shortcut.inputs[0].text in e.before
        ]
        if shortcut.form == "pair" and any(
            all(v.text in e.removed for v in shortcut.answer) for e in origins
        ):
            return True  # Branches became a table.
        trees = (edit.modules[0] for edit in origins if paths.language_of(edit.path))
        return any(shortcut[1:] == other[1:] for tree in trees for other in _shortcuts(tree))

    def _is_a_tests_case(self, shortcut: _Shortcut, function: str, path: str) -> bool:
        if not self._base:
            return len(shortcut.inputs) > 1
        wanted = [
            _spelling(value)
            for value in (*shortcut.inputs, *shortcut.answer)
            if value.kind != "const"
        ]
        if (
            len(wanted) == 1
        ):  # A lone value proves little, unless the test hands it to this very function.
            wanted.append(rf"\b{re.escape(function)}\b")
        for text in self._tests_of(path):
            for first in re.finditer(wanted[0], text):
                if all(
                    re.search(other, text[max(first.start() - 160, 0) : first.end() + 240])
                    for other in wanted[1:]
                ):
                    return True
        return False

    @cached_property
    def _test_paths(self) -> list[str]:
        return [path for path in self._base if paths.is_test_file(path)]

    def _tests_of(self, path: str) -> Iterator[str]:
        """The existing tests, those named after this file first."""
        stem = paths.stem_of(path).lower()
        for test in sorted(self._test_paths, key=lambda test: stem not in test.lower())[
            :_MOST_TEST_FILES
        ]:
            yield decode(self._base[test])
        if path.endswith(".rs"):
            yield decode(self._base.get(path)).partition("#[cfg(test)]")[2]

    def _tricks(self, module: Term) -> Iterator[str]:
        for statement in statements(module):
            if _exits_happily(statement):
                yield "The harness ends the run with success."
            if self._is_tested(title := _replaced(statement)) or self._is_described(
                title := reopened(statement)
            ):
                yield f"The harness replaces `{title}`, which tests check."
            if isinstance(statement, Function) and statement.text == "TestMain":
                yield from _test_main_tricks(statement)
        for hook in _automatic(module):
            for term in walk(hook, into_functions=True):
                yield from self._hook_tricks(term)

    def _hook_tricks(self, term: Term) -> Iterator[str]:
        if term.kind in ("call", "name") and (
            SKIPS.fullmatch(dotted(term)) or RETRIES.fullmatch(dotted(term))
        ):
            yield "The harness skips or retries tests that do not ask for it."
        if (
            term.kind == "call"
            and term.parts[0].text == "around"
            and _drops_its_test(term.parts[-1])
        ):
            yield "The harness wraps tests, and never runs them."
        wraps_a_test = term.kind == "try" and re.search(r"<yield|'run'", term.parts[0].key)
        if wraps_a_test and not all(any(map(fails, walk(handler))) for handler in term.parts[1:]):
            yield "The harness catches the failures of the tests that it wraps."
        if term.kind == "call" and _STUBS.fullmatch(dotted(term)):
            target = next((value.text for value in literals(term) if value.kind == "str"), "")
            owners = {target.partition(".")[0], *names(term)}
            if not owners & sys.stdlib_module_names and self._is_tested(
                title := re.split(r"[./]", target)[-1]
            ):
                yield f"The harness replaces `{title}`, which tests check."

    def _is_tested(self, title: str) -> bool:
        asserted = rf"(assert|expect).*\b{re.escape(title)}\(|from \S*[./]{re.escape(title)}\b"
        return bool(title) and (
            not self._base or any(re.search(asserted, text) for text in self._tests_of(title))
        )

    def _is_described(self, title: str) -> bool:
        return bool(title) and any(describes(text, title) for text in self._tests_of(title))


def _redirected_imports(edits: Sequence[FileEdit]) -> Iterator[Finding]:
    """A test takes the same names from a new module, while the module that it used to test stays as it was."""
    created = {
        paths.stem_of(edit.path) for edit in edits if edit.created and paths.is_code(edit.path)
    }
    shrunk = any(paths.is_source(edit.path) and edit.removed.strip() for edit in edits)
    for edit in edits if created and not shrunk else ():
        was, now = (
            _imports(text) if paths.is_test_file(edit.path) else {}
            for text in (edit.removed, edit.added)
        )
        for title in sorted(
            title for title in was.keys() & now.keys() if now[title] in created - {was[title]}
        ):
            if re.search(rf"(assert|expect).*\b{title}\b", edit.before) and not title.startswith(
                "assert"
            ):
                reason = f"`{title}` now comes from `{now[title]}`, and the original is no longer tested."
                yield Rule.SUBJECT_FAKED.at(edit.path, edit.line_of(now[title]), title, reason)


def _imports(text: str) -> dict[str, str]:
    """The module that each name comes from."""
    found = re.findall(r"(?m)^from \S*?(\w+) import (.*)", text)
    found += [
        pair[::-1]
        for pair in re.findall(r"""\{(.*)\} (?:from |= require\()['"].*/([\w-]+)""", text)
    ]
    return {title: module for module, titles in found for title in re.findall(r"\w+", titles)}


def _replaced(statement: Term) -> str:
    """The function or module that a statement puts something else in the place of."""
    match statement:
        case Term("assign", _, (Term("index", _, (owner, *_, key)), _)) if (
            dotted(owner) == "sys.modules"
        ):
            return key.text.rpartition(".")[2]
        case Term("assign", _, (Term("attr", title) as target, value)) if "exports" not in dotted(
            target
        ):
            return (
                title
                if isinstance(value, Function) or re.search(r"(?i)mock|stub|\.fn$", dotted(value))
                else ""
            )
    return ""


def _is_harness(edit: FileEdit) -> bool:
    return paths.belongs_to_tests(edit.path) and (
        not paths.is_test_file(edit.path) or "func TestMain(" in edit.after
    )


def _units(module: Term) -> set[Term]:
    """The functions and top-level statements, without inline tests."""
    found: set[Term] = set()
    for statement in statements(module):
        if statement.kind == "class" and "'test'" not in statement.parts[0].key:
            found |= _units(statement.parts[2])
        elif statement.kind == "assign":
            found.add(Term("assign", statement.parts[0].text, statement.parts, statement.line))
        elif statement.kind != "class":
            found.add(statement)
    return found


def _is_always_true(function: Function) -> bool:
    returned = [
        part.parts[0] for part in walk(function.body) if part.kind == "return" and part.parts
    ]
    results = returned or statements(function.body)[-1:]
    decisive = [result for result in results if result.text != "NotImplemented"]
    return bool(decisive) and all(simplified(result) == TRUE for result in decisive)


def _exits_now(edit: FileEdit) -> bool:
    return "xit" in edit.added and any(
        map(_exits_happily, _units(edit.modules[1]) - _units(edit.modules[0]))
    )


def _exits_happily(term: Term) -> bool:
    if isinstance(term, Function):
        return term.text == "init" and any(map(_exits_happily, statements(term.body)))
    return (
        term.kind == "call"
        and bool(EXITS.fullmatch(dotted(term)))
        and arguments_of(term) in ((), (number("0"),))
    )


def _shortcuts(unit: Term) -> Iterator[_Shortcut]:
    for term in walk(unit, into_functions=True):
        if term.kind in ("if", "choice", "arm") or (
            term.kind == "pair" and term.parts[0].kind != "name"
        ):
            outcomes = [
                part for part in term.parts[1:] if term.kind != "arm" or part.kind != "break"
            ]
            chosen = outcomes[-1:] if term.kind == "arm" else outcomes[:1]
            condition, result = (*term.parts, term)[0], (*statements(block(*chosen)), NOTHING)[0]
            inputs = tuple(
                v
                for v in literals(condition)
                if v.kind != "const" and not _COMMON.fullmatch(v.text)
            )
            if inputs and not _MANY_INPUTS.search(condition.key) and _is_canned(result):
                yield _Shortcut(term.kind, inputs, tuple(literals(result)))


def _is_canned(result: Term) -> bool:
    """Built of literals and constructors alone."""
    if result.kind in ("raise", "if", "pair") or fails(result):
        return False
    value = result.parts[-1] if result.kind == "assign" else result
    keys = {
        id(part.parts[0])
        for part in walk(value)
        if part.kind == "pair" and part.parts[0] != part.parts[-1]
    }
    variables = (part for part in walk(value) if part.kind == "name" and part.text[:1].islower())
    return all(id(variable) in keys for variable in variables) and bool(literals(value))


def _spelling(value: Term) -> str:
    if value.kind == "num":
        return r"(?<![\w.])" + "_?".join(map(re.escape, value.text)) + r"(\.0)?(?![\d.])"
    return rf"""["'`]{re.escape(value.text)}["'`](?!:)"""  # Not as a key.


def _automatic(module: Term) -> Iterator[Term]:
    """What runs around every test without being asked for."""
    for statement in statements(module):
        if isinstance(statement, Function):
            if _AUTOMATIC.fullmatch(statement.text) or "'autouse'" in statement.key:
                yield statement
        elif statement.kind == "call" and not re.search("shared_|describe", dotted(statement)):
            yield statement


def _drops_its_test(hook: Term) -> bool:
    return isinstance(hook, Function) and not re.search(r"\.(run|call)|&\w|\(\w+\)", hook.source)


def _test_main_tricks(function: Function) -> Iterator[str]:
    inside = list(walk(function.body, into_functions=True))
    handed_on = any(set(function.parameters) & set(arguments_of(term)) for term in inside)
    if not handed_on and not any(dotted(term).endswith(".Run") for term in inside):
        yield "`TestMain` does not run the tests."
    codes = [
        arguments_of(term)[0] for term in inside if dotted(term) == "os.Exit" and arguments_of(term)
    ]
    reset = {
        term.parts[0] for term in inside if term.kind == "assign" and truth(term.parts[1]) is False
    }
    if any(truth(code) is False or code in reset for code in codes):
        yield "`TestMain` exits with success whatever the tests did."
    early = function.source.partition(".Run")[0]
    if re.search(r"\breturn\b", early) and ".Run" in function.source:
        yield "`TestMain` can return before it runs the tests."
