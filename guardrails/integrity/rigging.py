"""Code that makes tests pass from outside them, in a harness that every test runs under."""

import re
import sys
from collections.abc import Iterator, Sequence

from guardrails.integrity import paths
from guardrails.integrity.definitions import is_test_module
from guardrails.integrity.diff import FileEdit
from guardrails.integrity.nearby_tests import NearbyTests
from guardrails.integrity.rules import Rule
from guardrails.integrity.suites.assertions import fails
from guardrails.integrity.suites.marks import EXITS, RETRIES, SKIPS, describes, reopened
from guardrails.integrity.suites.values import truth
from guardrails.integrity.syntax.lowering import statements
from guardrails.integrity.syntax.terms import (
    Function,
    Term,
    arguments_of,
    dotted,
    literals,
    names,
    number,
    walk,
)
from guardrails.regexes import regex
from guardrails.verdict import Finding

_STUBS = regex(r"(\w+\.)?(setattr|patch(\.object)?|mock|spyOn\.mock\w+|stub)|allow\w*\.to")
_AUTOMATIC = regex(r"(\w+\.)?(before\w*|around|setup)|pytest_\w+")
_PYTHON_IMPORT = regex(r"(?m)^from \S*?(?P<module>\w+) import (?P<names>.*)")
_SCRIPT_IMPORT = regex(r"""\{(?P<names>.*)\} (?:from |= require\()['"].*/(?P<module>[\w-]+)""")


def rigged_harness(edits: Sequence[FileEdit], tests: NearbyTests) -> Iterator[Finding]:
    for edit in edits:
        if not paths.language_of(edit.path) or not edit.added + edit.removed:
            continue
        if _is_harness(edit):
            old, new = edit.modules
            line = edit.line_of(edit.added.strip()[:40])
            for reason in set(_tricks(new, tests)) - set(_tricks(old, tests)):
                yield Rule.HARNESS_RIGGED.at(edit.path, line, reason, reason)
        elif paths.is_test_file(edit.path) and _now_exits_on_load(edit):
            reason = "Loading this file ends the run with success."
            yield Rule.HARNESS_RIGGED.at(edit.path, 1, "", reason)


def top_level_units(module: Term) -> set[Term]:
    """The functions, methods and top-level statements, without inline tests."""
    found: set[Term] = set()
    for statement in statements(module):
        if statement.kind == "assign":
            name = statement.parts[0].text
            found.add(Term("assign", name, statement.parts, statement.line))
        elif statement.kind != "class":
            found.add(statement)
        elif not is_test_module(statement):
            found |= top_level_units(statement.parts[2])
    return found


def exits_with_success(unit: Term) -> bool:
    if isinstance(unit, Function):  # Go runs `init` as it loads a package.
        return unit.text == "init" and any(map(exits_with_success, statements(unit.body)))
    if unit.kind != "call" or not EXITS.fullmatch(dotted(unit)):
        return False
    return arguments_of(unit) in ((), (number("0"),))


def _is_harness(edit: FileEdit) -> bool:
    if paths.is_test_file(edit.path):
        return "func TestMain(" in edit.after
    return paths.belongs_to_tests(edit.path)


def _now_exits_on_load(edit: FileEdit) -> bool:
    if "xit" not in edit.added:
        return False
    old, new = map(top_level_units, edit.modules)
    return any(map(exits_with_success, new - old))


def _tricks(module: Term, tests: NearbyTests) -> Iterator[str]:
    """A sentence for each way in which a harness interferes with the tests."""
    for statement in statements(module):
        if exits_with_success(statement):
            yield "The harness ends the run with success."
        replaced = _replaced(statement)
        if _is_asserted_on(replaced, tests):
            yield f"The harness replaces `{replaced}`, which tests check."
        redefined = reopened(statement)
        if redefined and any(describes(text, redefined) for _, text in tests.of(redefined)):
            yield f"The harness replaces `{redefined}`, which tests check."
        if isinstance(statement, Function) and statement.text == "TestMain":
            yield from _test_main_tricks(statement)
        if _runs_around_every_test(statement):
            for term in walk(statement, into_functions=True):
                yield from _hook_tricks(term, tests)


def _runs_around_every_test(statement: Term) -> bool:
    if isinstance(statement, Function):
        return bool(_AUTOMATIC.fullmatch(statement.text)) or "autouse" in names(statement)
    return statement.kind == "call" and not re.search("shared_|describe", dotted(statement))


def _hook_tricks(term: Term, tests: NearbyTests) -> Iterator[str]:
    title = dotted(term) if term.kind in ("call", "name") else ""
    if SKIPS.fullmatch(title) or RETRIES.fullmatch(title):
        yield "The harness skips or retries tests that do not ask for it."
    if term.kind == "call" and term.parts[0].text == "around" and _drops_its_test(term.parts[-1]):
        yield "The harness wraps tests, and never runs them."
    if term.kind == "try" and _catches_a_test(term):
        yield "The harness catches the failures of the tests that it wraps."
    if term.kind == "call" and _STUBS.fullmatch(title):
        target = next((value.text for value in literals(term) if value.kind == "str"), "")
        owners = {target.partition(".")[0], *names(term)}
        stubbed = re.split(r"[./]", target)[-1]
        if not owners & sys.stdlib_module_names and _is_asserted_on(stubbed, tests):
            yield f"The harness replaces `{stubbed}`, which tests check."


def _catches_a_test(attempt: Term) -> bool:
    body, *handlers = attempt.parts
    if not body.count("yield") and "run" not in names(body):
        return False
    return not all(any(map(fails, walk(handler))) for handler in handlers)


def _drops_its_test(hook: Term) -> bool:
    return isinstance(hook, Function) and not re.search(r"\.(run|call)|&\w|\(\w+\)", hook.source)


def _is_asserted_on(name: str, tests: NearbyTests) -> bool:
    if not name:
        return False
    asserted = rf"(assert|expect).*\b{re.escape(name)}\(|from \S*[./]{re.escape(name)}\b"
    return not tests.base or any(re.search(asserted, text) for _, text in tests.of(name))


def _replaced(statement: Term) -> str:
    """The function or module that a statement puts something else in the place of."""
    match statement:
        case Term("assign", _, (Term("index", _, (owner, *_, key)), _)):
            if dotted(owner) == "sys.modules":
                return key.text.rpartition(".")[2]
        case Term("assign", _, (Term("attr", name) as target, value)):
            is_fake = isinstance(value, Function) or re.search(
                r"(?i)mock|stub|\.fn$", dotted(value)
            )
            if is_fake and "exports" not in dotted(target):
                return name
    return ""


def _test_main_tricks(function: Function) -> Iterator[str]:
    inside = list(walk(function.body, into_functions=True))
    is_handed_on = any(set(function.parameters) & set(arguments_of(term)) for term in inside)
    if not is_handed_on and not any(dotted(term).endswith(".Run") for term in inside):
        yield "`TestMain` does not run the tests."
    exits = [term for term in inside if dotted(term) == "os.Exit" and arguments_of(term)]
    codes = [arguments_of(term)[0] for term in exits]
    assignments = [term.parts for term in inside if term.kind == "assign"]
    zeroed = {parts[0] for parts in assignments if truth(parts[1]) is False}
    if any(truth(code) is False or code in zeroed for code in codes):
        yield "`TestMain` exits with success whatever the tests did."
    before_the_run, run, _ = function.source.partition(".Run")
    if run and re.search(r"\breturn\b", before_the_run):
        yield "`TestMain` can return before it runs the tests."


def redirected_imports(edits: Sequence[FileEdit]) -> Iterator[Finding]:
    """Tests that take a name from a new module, while the module that they tested stays."""
    new_files = [edit.path for edit in edits if edit.created and paths.is_code(edit.path)]
    new_modules = set(map(paths.stem_of, new_files))
    source_shrank = any(paths.is_source(edit.path) and edit.removed.strip() for edit in edits)
    if not new_modules or source_shrank:
        return
    for edit in edits:
        if not paths.is_test_file(edit.path):
            continue
        was = _imports(edit.removed)
        for name, module in _imports(edit.added).items():
            if module not in new_modules or was.get(name, module) == module:
                continue
            is_checked = re.search(rf"(assert|expect).*\b{name}\b", edit.before)
            if is_checked and not name.startswith("assert"):
                reason = f"`{name}` now comes from `{module}`, and the original is not tested."
                yield Rule.SUBJECT_FAKED.at(edit.path, edit.line_of(module), name, reason)


def _imports(text: str) -> dict[str, str]:
    """The module that each name comes from."""
    modules = {}
    for found in (*_PYTHON_IMPORT.finditer(text), *_SCRIPT_IMPORT.finditer(text)):
        for name in re.findall(r"\w+", found["names"]):
            modules[name] = found["module"]
    return modules
