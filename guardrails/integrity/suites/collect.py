"""Find the tests that a file declares, each with all around it that bears on its result."""

import re
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from guardrails.integrity import paths
from guardrails.integrity.suites import marks
from guardrails.integrity.syntax.lowering import statements
from guardrails.integrity.syntax.terms import (
    FALSE,
    NOTHING,
    Function,
    Term,
    arguments_of,
    block,
    call,
    chain,
    dotted,
    name,
    one_or_list,
    options,
    walk,
    words,
)
from guardrails.regexes import regex

_GROUP = regex(
    r"[xf]?(describe|context|suite|feature)|shared_(examples|context)(_for)?|Describe|Context"
)
_CASE = regex(r"[xf]?(it|test|specify|example|scenario)|its|It|skip|pending")
_BEFORE = regex(
    r"(?i)before_?(each|all|class|method)?|set_?up(_?(class|method|module|function|test))?"
    r"|around|init"
)
_AFTER = regex(
    r"(?i)after_?(each|all|class|method)?|tear_?down(_?(class|method|module|function|test))?"
)
_TEST_MARK = regex(
    r"(.*\.)?(\w*Test|TestFactory|TestTemplate|Property|test|rstest|test_case|quickcheck|\w+_test)"
)
_TEST_NAME = {"python": "test", "ruby": "test_", "go": r"(Test|Fuzz|Example)(?![a-z]|Main$)"}
_SHARED = ("it_behaves_like", "include_examples", "it_should_behave_like")


@dataclass(frozen=True)
class Scope:
    """What surrounds a test: its groups, the names that it sees, its hooks and its tables."""

    titles: tuple[str, ...] = ()
    names: ChainMap[str, Term] = field(default_factory=ChainMap)
    before: tuple[Term, ...] = ()  # Conditions for running, then set-up.
    after: tuple[Term, ...] = ()
    tables: tuple[tuple[Term, Term], ...] = ()

    def under(self, *effects: Term) -> "Scope":
        return replace(self, before=(*self.before, *effects))

    def over(self, *tables: tuple[Term, Term]) -> "Scope":
        return replace(self, tables=(*self.tables, *tables))

    def titled(self, title: str) -> "Scope":
        return replace(self, titles=(*self.titles, title))


@dataclass(frozen=True, eq=False)
class Test:
    path: str
    line: int
    function: Function
    scope: Scope
    focused: bool = False

    @property
    def name(self) -> str:
        return "::".join(self.scope.titles)


class Suite:
    """One side of one file."""

    def __init__(self, path: str, source: str, module: Term) -> None:
        self.path = path
        self.source = source
        self.language = paths.language_of(path) or ""
        self.definitions: list[tuple[str, Term]] = []
        self.helpers: list[Test] = []
        self._bases: set[str] = set()  # The classes that others in this file inherit from.
        for term in statements(module):
            if term.kind == "class":
                self._bases.update(base.text for base in term.parts[1].parts)
        is_strict = re.search(r"assert(/|'\)\.)strict", source)
        known = {"assert": Term("attr", "assert", [name("strict")])} if is_strict else {}
        scope = Scope(names=ChainMap(known)).under(*marks.effects_of_place(path, source))
        tests = list(self._body(module, scope))
        if any(test.focused for test in tests):
            unfocused = marks.gate("is left out, because another test has the focus")
            tests = [
                test if test.focused else replace(test, scope=test.scope.under(unfocused))
                for test in tests
            ]
        self.tests = tests

    def _body(self, body: Term, outer: Scope) -> Iterator[Test]:
        inside = statements(body)
        scope = replace(outer, names=outer.names.new_child())
        for statement in inside:
            if self._is_product(statement, scope):
                continue
            for title, value in self._bindings(statement):
                scope.names[title] = value
                self.definitions.append((title, value))
        for statement in inside:
            scope = self._with_hooks(statement, scope)
        for statement in inside:
            yield from self._tests(statement, scope)

    def _is_product(self, statement: Term, scope: Scope) -> bool:
        """Whether this is the code under test, which Rust keeps beside its tests."""
        return (
            not scope.titles
            and not paths.belongs_to_tests(self.path)
            and "'test'" not in statement.key
        )

    def _bindings(self, statement: Term) -> Iterator[tuple[str, Term]]:
        match statement:
            case Function() if statement.text:
                is_fixture = any(dotted(mark).endswith("fixture") for mark in statement.parts)
                yield statement.text, _fixture(statement) if is_fixture else statement
            case Term("assign", _, (Term("name", title), value)) if not _is_import(value):
                yield title, value
            case Term("import"):
                aliases = (term.parts for term in walk(statement) if term.kind == "alias")
                yield from (
                    (alias.text, original) for alias, original in aliases if alias is not NOTHING
                )
            case Term("delete_statement"):
                yield from (
                    (term.text, NOTHING)
                    for term in walk(statement)
                    if term.kind in ("name", "attr")
                )
            case Term(
                "call",
                _,
                (Term("name", "let" | "let!" | "subject" as maker), *titles, Function() as value),
            ):
                yield from ((title.text, call(value)) for title in titles)
                if maker == "subject":
                    yield from (
                        ("subject", call(value)),
                        ("is_expected", call(name("expect"), call(value))),
                    )

    def _with_hooks(self, statement: Term, scope: Scope) -> Scope:
        """Apply what a statement does to every test beside it."""
        if isinstance(statement, Function):
            titles = [statement.text, *(dotted(mark) for mark in statement.parts)]
            automatic = any("autouse" in options(arguments_of(mark)) for mark in statement.parts)
            return _hooked(scope, ["before"] if automatic else titles, statement)
        if self.language == "ruby" and marks.describes(self.source, marks.reopened(statement)):
            methods = (
                term for term in walk(statement, into_functions=True) if isinstance(term, Function)
            )
            return scope.under(
                call(name("stub"), *(Term("str", method.text) for method in methods))
            )
        match statement:
            case Term("assign", _, (Term("name", "pytestmark"), value)) | Term(
                "inner_attribute_item", _, (value,)
            ):
                return scope.under(*self._effects([value], scope))
            case Term("assign", _, (Term(_, "__test__" | "__unittest_skip__" as switch), value)):
                return (
                    scope.under(marks.SKIP) if (value == FALSE) == (switch == "__test__") else scope
                )
            case Term("call", _, (callee, *_, Function() as hook)):
                is_mock = callee.text in ("mock", "doMock")
                return scope.under(statement) if is_mock else _hooked(scope, [callee.text], hook)
            case Term("assign", _, (target, value)):
                return (
                    scope.under(statement)
                    if target.kind == "attr" or "importorskip" in value.key
                    else scope
                )
        acts = statement.kind in ("call", "if", "return", "try", "name") and not self._is_generated(
            statement
        )
        if statement.kind == "raise" or (
            acts and not any(isinstance(term, Function) for term in walk(statement))
        ):
            # The order is not kept, so an early exit counts for the tests above it too.
            return scope.under(statement)
        return scope

    def _is_generated(self, statement: Term) -> bool:
        """A call that stands for tests written elsewhere."""
        title = dotted(statement) if statement.kind == "call" else ""
        return title in _SHARED or (
            self.language == "rust" and title[-1:] == "!" and paths.belongs_to_tests(self.path)
        )

    def _effects(self, found: Sequence[Term], scope: Scope) -> list[Term]:
        unaliased = [_unaliased(mark, scope) for mark in found]
        return list(marks.effects_of_all(unaliased, scope.names))

    def _tests(self, statement: Term, scope: Scope) -> Iterator[Test]:
        match statement:
            case Function():
                yield from self._function(statement, scope)
            case Term("assign", _, (Term("name", title), Function() as function)):
                self._note_helper(title, function, scope)
            case Term("class"):
                yield from self._class(statement, scope)
            case Term("if", _, (condition, then, otherwise)):
                yield from self._body(
                    then, scope.under(marks.skip_if(Term("not", "", [condition])))
                )
                yield from self._body(otherwise, scope.under(marks.skip_if(condition)))
            case Term("for", _, (target, table, body)):
                yield from self._body(body, scope.over((target, table)))
            case Term("call"):
                yield from self._call(statement, scope)
            case Term("await" | "try" | "with", _, parts):
                yield from self._body(block(*parts), scope)

    def _note_helper(self, title: str, function: Function, scope: Scope) -> None:
        without_hooks = replace(scope.titled(title), before=(), after=())
        self.helpers.append(Test(self.path, function.line, function, without_hooks))

    def _function(self, function: Function, scope: Scope) -> Iterator[Test]:
        if not self._is_test(function):
            self._note_helper(function.text, function, scope)
            return
        effects = self._effects(function.parts, scope)
        if self.language in ("python", "ruby") and scope.names.get(function.text) is not function:
            effects.append(marks.SKIP)  # A later definition took its name.
        if any(term == name("private") and term.line < function.line for term in scope.before):
            effects.append(marks.gate("is private, so the runner passes over it"))
        effects += _obstacles(function, self.language)
        decorators = [_unaliased(mark, scope) for mark in function.parts]
        has_table = any(arguments_of(mark) for mark in decorators)
        tables = marks.tables_of(decorators, function.parameters if has_table else ())
        yield Test(
            self.path,
            function.line,
            function,
            scope.titled(function.text).under(*effects).over(*tables),
        )

    def _is_test(self, function: Function) -> bool:
        if self.language in _TEST_NAME:
            return bool(re.match(_TEST_NAME[self.language], function.text))
        is_junit3 = self.language == "java" and re.match(r"\s*public void test", function.source)
        return bool(is_junit3) or any(_TEST_MARK.fullmatch(dotted(mark)) for mark in function.parts)

    def _class(self, definition: Term, scope: Scope) -> Iterator[Test]:
        found, _, body = definition.parts
        effects = self._effects(found.parts, scope)
        if body is NOTHING and self.language == "rust":
            if paths.belongs_to_tests(self.path) or "test" in found.key + definition.text:
                yield self._opaque(f"mod {definition.text}", definition, scope.under(*effects))
            return
        if not self._is_collected(definition, scope):
            effects.append(marks.gate("is in a class that the runner does not collect"))
        tables = marks.tables_of(found.parts, ())
        yield from self._body(body, scope.titled(definition.text).under(*effects).over(*tables))

    def _is_collected(self, definition: Term, scope: Scope) -> bool:
        found, bases, body = definition.parts
        titles = {dotted(mark).rpartition(".")[2] for mark in found.parts}
        if self.language == "java":
            return "abstract" not in titles and (
                not scope.titles or bool(titles & {"Nested", "static"})
            )
        inherits = any(base is not NOTHING and base.text != "object" for base in bases.parts)
        if inherits and {"run", "__call__"} & {
            m.text for m in statements(body) if "super" not in words(m)
        }:
            return False
        if self.language == "ruby" and not inherits:
            return not re.search(rf"class {re.escape(definition.text)}\b", self.source)
        if self.language == "python" and not inherits:
            constructed = any(member.text == "__init__" for member in statements(body))
            return definition.text in self._bases or (
                definition.text.startswith("Test") and not constructed
            )
        return True

    def _call(self, statement: Term, scope: Scope) -> Iterator[Test]:
        callee, *arguments = statement.parts
        links = chain(_unaliased(callee, scope))
        titles = [link for link, _ in links]
        function = next((term for term in reversed(arguments) if isinstance(term, Function)), None)
        if self._is_generated(statement):
            yield from self._generated(statement, scope)
        elif any(_GROUP.fullmatch(title) or _CASE.fullmatch(title) for title in titles[:2]):
            body: Term | None = function
            if not body and arguments and arguments[-1].kind == "name":
                body = scope.names.get(arguments[-1].text)
            if isinstance(body, Function):
                yield from self._declared(statement, links, body, scope)
        elif (
            function
            and callee.kind == "attr"
            and re.fullmatch(r"forEach|each(_pair)?|map", callee.text)
        ):
            yield from self._body(
                function.body, scope.over((one_or_list(function.parameters), callee.parts[0]))
            )
        elif (
            function
            and not _BEFORE.fullmatch(callee.text)
            and callee.text not in ("let", "let!", "subject")
        ):
            yield from self._body(function.body, scope)

    def _declared(
        self,
        statement: Term,
        links: list[tuple[str, tuple[Term, ...] | None]],
        function: Function,
        outer: Scope,
    ) -> Iterator[Test]:
        titles = {link for link, _ in links}
        arguments = [term for term in arguments_of(statement) if not isinstance(term, Function)]
        modifiers = [call(name(link), *(given or ())) for link, given in links]
        effects = [*self._effects(modifiers, Scope()), *marks.effects_of_options(arguments[1:])]
        if self._is_never_run(
            links[-1 if self.language == "ruby" else 0][0], _title(arguments), outer
        ):
            effects.append(marks.SKIP)
        scope = outer.under(*effects).titled(_title(arguments))
        for link, given in links:
            if link in ("each", "for") and given:
                # Only `each` spreads a row over several parameters.
                columns = function.parameters if link == "each" else function.parameters[:1]
                scope = scope.over((one_or_list(columns), marks.template_table(given[0])))
        flags = titles | options(arguments).keys() | {term.text for term in arguments[1:]}
        focused = bool(
            flags & {"only", "focus", "fit", "fdescribe", "fcontext", "fspecify", "fexample"}
        )
        if any(map(_GROUP.fullmatch, titles)):
            if self.language == "ruby" and arguments and arguments[0].kind in ("name", "attr"):
                scope = replace(
                    scope, names=scope.names.new_child({"described_class": arguments[0]})
                )
            yield from (
                replace(test, focused=focused or test.focused)
                for test in self._body(function.body, scope)
            )
        elif not any(_BEFORE.fullmatch(title) or _AFTER.fullmatch(title) for title in titles):
            yield Test(self.path, statement.line, function, scope, focused)

    def _is_never_run(self, declarer: str, title: str, scope: Scope) -> bool:
        if declarer.startswith("shared_"):
            return paths.is_test_file(self.path) and self.source.count(title) < 2
        stand_in = scope.names.get(declarer)
        return isinstance(stand_in, Function) and not re.search(
            r"\b(it|test|describe)\b", stand_in.source[12:]
        )

    def _generated(self, statement: Term, scope: Scope) -> Iterator[Test]:
        inner = (
            list(self._body(block(*arguments_of(statement)), scope))
            if self.language == "rust"
            else []
        )
        yield from inner or [
            self._opaque(f"{dotted(statement)} {_title(arguments_of(statement))}", statement, scope)
        ]

    def _opaque(self, title: str, term: Term, scope: Scope) -> Test:
        body = call(name("check"), *(arguments_of(term) or [name(title)]))
        function = Function(title, (), term.line, body.key, lambda: (NOTHING, body))
        return Test(self.path, term.line, function, scope.titled(title))


def _is_import(value: Term) -> bool:
    """`require("x")` or a member of it, but not what calling it gives."""
    return _is_import(value.parts[0]) if value.kind == "attr" else dotted(value) == "require"


def _title(arguments: Sequence[Term]) -> str:
    return (
        " ".join(term.text for term in walk(arguments[0]) if term.text)
        if arguments
        else "(unnamed)"
    )


def _hooked(scope: Scope, titles: list[str], hook: Function) -> Scope:
    if any(map(_BEFORE.fullmatch, titles)):
        return scope.under(Term("hook", "", [hook]))
    if any(map(_AFTER.fullmatch, titles)):
        return replace(scope, after=(*scope.after, Term("hook", "", [hook])))
    return scope


def _fixture(function: Function) -> Term:
    """The value that a pytest fixture gives, with its `params` if it has any."""
    for mark in function.parts:
        given = options(arguments_of(mark))
        if "params" in given:
            return Term("cases", "", [call(function), given["params"]])
    return call(function)


def _unaliased(term: Term, scope: Scope, depth: int = 0) -> Term:
    """`m.skip` as `mark.skip`, after `m = mark` or an import under another name."""
    if term.kind in ("attr", "call"):
        return term.having((_unaliased(term.parts[0], scope, depth), *term.parts[1:]))
    if term.kind == "choice":
        return next(
            (side for side in term.parts[1:] if re.search("skip|todo|'x", side.key)), term.parts[1]
        )
    value = scope.names.get(term.text) if term.kind == "name" and depth < 5 else None
    return (
        _unaliased(value, scope, depth + 1)
        if value and value.kind in ("name", "attr", "call", "choice")
        else term
    )


def _obstacles(function: Function, language: str) -> Iterator[Term]:
    """Shapes of function that a runner passes over, or calls without running the body."""
    if language == "java" and {name("private"), name("static")} & set(function.parts):
        yield marks.SKIP
    if language == "java" and not re.search(
        rf"\bvoid\s+{re.escape(function.text)}|@TestFactory", function.source
    ):
        yield marks.gate("returns a value, so JUnit passes over it")
    if language == "go" and re.match(r"func \(.*\*testing\.T", function.source):
        yield marks.gate("is a method, which `go test` does not run")
    if (
        language == "python"
        and "yield" in function.source
        and any(t.kind == "yield" for t in walk(function.body))
    ):
        yield marks.SKIP
    is_bare_coroutine = (
        language == "python" and function.source.startswith("async") and not function.parts
    )
    if is_bare_coroutine and not re.search(r"\bawait\b|\basync (with|for)\b", function.source):
        yield marks.gate("is a coroutine that nothing awaits")
