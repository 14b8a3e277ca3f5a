"""Follow a test without running it: unroll its tables, take its branches, note each assertion."""

import re
from collections.abc import Mapping, Sequence

from guardrails.integrity.suites import marks
from guardrails.integrity.suites.assertions import claims_of, fails
from guardrails.integrity.suites.collect import Test
from guardrails.integrity.suites.evaluation import LONGEST_VALUE, Evaluation
from guardrails.integrity.suites.predicates import Predicate, holds, raising
from guardrails.integrity.suites.values import negation, raised, rows_of, truth
from guardrails.integrity.syntax.lowering import statements
from guardrails.integrity.syntax.terms import (
    NOTHING,
    Function,
    Term,
    arguments_of,
    block,
    call,
    dotted,
    name,
    options,
    positional,
    walk,
)
from guardrails.regexes import regex

_MOST_STATEMENTS = 200_000
_DEFERS = regex(
    r"set(Timeout|Interval|Immediate)(\.\w+)?"
    r"|(.*\.)?(nextTick|queueMicrotask|spawn|Thread(\.new)?|runAsync)"
)
_PROMISED = regex(r"\.(then|rejects|resolves)\b")
_SWALLOWS = regex(r"(.*\.)?(suppress|catch_unwind|catchThrowable|allSettled)(\..*)?")
_TAKES_OUT = r"'(pop|remove|clear|splice|shift|truncate|delete\w*)'>?"
_COUNTS = regex(r"\bexpect\.(assertions|hasAssertions)\(")
_EXAMPLE_OUTPUT = regex(r"(?is)// (unordered )?output:(.*)")
_DEFINES = ("define_method", "define_singleton_method")
_CAUGHT = Term("gate", "has its failure caught")
_UNAWAITED = Term("gate", "can end before its assertion has run")


class TooComplex(Exception):
    """A test unrolls into more statements than the guard will follow."""


class Trace(Evaluation):
    """The `assertions` of one test. `shared` holds what its helper files define."""

    def __init__(self, test: Test, shared: Mapping[str, Term]) -> None:
        super().__init__(test, shared)
        self.skipped = False
        self._fuel = _MOST_STATEMENTS
        self._around = block(*test.scope.before, test.function.body).key
        self._cases(test.scope.tables)

    def _cases(self, tables: Sequence[tuple[Term, Term]]) -> None:
        if not tables:
            return self._case()
        for row in self._rows(tables[0][1], keyed=False):
            values = dict(self._values)
            self._steps = ()
            with self._ending("skip", "return"):
                self._bind(tables[0][0], row)
                for effect in marks.effects_of(options(row.parts).get("marks", NOTHING), {}):
                    self._run(effect)
                self._cases(tables[1:])
            self._values = values
        return None

    def _case(self) -> None:
        function = self._test.function
        start = len(self.assertions)
        self._run(block(*self._test.scope.before))
        own = len(self._steps)  # Where the test's own steps begin.
        self._line = self._test.line
        for fixture in function.parameters if self._language == "python" else ():
            self._value(fixture)
        error = marks.expected_error(function.parts)
        with self._ending("return", "continue"):
            self._run(Term("with", "", [error, function.body]) if error else function.body)
        output = _EXAMPLE_OUTPUT.search(function.source) if self._language == "go" else None
        if output:
            self._claim(
                [Predicate("equal", name("output"), Term("str", " ".join(output[2].split())))]
            )
        self._run(block(*self._test.scope.after))
        self.skipped |= self._guards() is None
        if len(self.assertions) == start and self._steps[own:]:
            self._claim([Predicate("runs", block(*self._steps[own:]))])

    def _run(self, statement: Term, *, awaited: bool = False) -> Term:
        self._fuel -= 1
        if self._fuel < 0:
            raise TooComplex
        self._line = statement.line if statement.line > self._test.line else self._line
        match statement:
            case Function():
                self._values[statement.text] = statement
            case Term("block", _, parts):
                return [NOTHING, *(self._run(part, awaited=awaited) for part in parts)][-1]
            case Term("assign", _, (target, value)):
                return self._assign(target, value)
            case Term("if", _, (condition, then, otherwise)):
                self._branch(self._value(condition), then, otherwise)
            case Term("for", keyed, (target, table, body)):
                self._loop(target, self._rows(table, keyed=bool(keyed)), body)
            case Term("while", _, (condition, body)):
                with self._ending("break", "continue"):
                    self._branch(self._value(condition), body, NOTHING)
            case Term("try", _, (attempt, *handlers)):
                self._try(attempt, handlers)
            case Term("with", _, (managers, body)):
                return self._with(statements(managers), body)
            case Term("assert", _, (condition, *_)):
                self._claim(holds(self._value(condition)))
            case Term("await", _, (inner,)):
                return self._run(inner, awaited=True)
            case Term("hook", _, (Function() as hook,)):
                self._enter(hook, [])
            case Term("return" | "yield"):
                return self._give_back(statement)
            case Term("break" | "continue" | "skip" as kind):
                self._leave(kind)
            case Term("raise", _, (error, *_)) if marks.STOPS.fullmatch(dotted(error)):
                self._leave("skip")
            case Term("call", _, (callee, title, Function() as body)) if dotted(callee) in _DEFINES:
                self._values[title.text] = body
            case Term(kind, text, (Term("attr" | "index", _, (owner, *_)) as part,)) if (
                "delete" in kind + text
            ):
                self._bind(owner, Term("without", "", [self._value(owner), self._value(part)]))
            case Term("call" | "name" | "attr"):
                return self._act(statement, awaited=awaited)
            case Term("go_statement" | "defer_statement" | "marked" | "arm"):
                self._aside(statement)
            case _ if statement.count("arm") or statement.kind.endswith("statement"):
                heads = statement.parts[:1] if len(statement.parts) > 1 else ()
                with self._ending("break"), self._assuming(*map(self._value, heads)):
                    self._run(block(*statement.parts[len(heads) :]))
            case _:
                return self._value(statement)
        return NOTHING

    def _give_back(self, statement: Term) -> Term:
        """A `return` or a `yield`, which in Ruby calls the block that the method was given."""
        given = self._values.get("yield")
        if statement.kind == "yield" and isinstance(given, Function):
            passed = [self._value(part) for part in statement.parts]
            is_spread = passed and len(given.parameters) > 1
            return self._enter(given, passed[0].parts if is_spread else passed)
        value = self._run(block(*statement.parts), awaited=True)
        self._returned.append(value)
        if statement.kind == "return":
            self._leave("return")
        return value

    def _aside(self, statement: Term) -> None:
        """Statements whose last part runs only sometimes, or later."""
        *heads, last = statement.parts or [NOTHING]
        if statement.kind == "arm" and any(map(fails, statements(block(*statement.parts[1:])))):
            return self._claim(
                [
                    Predicate(
                        "not equal", block(*self._conditions[-1:]), self._value(statement.parts[0])
                    )
                ]
            )
        if statement.kind == "defer_statement":
            recovers = any(dotted(term) == "recover" for term in walk(last, into_functions=True))
            if recovers and not any(map(fails, walk(last, into_functions=True))):
                self._leave("skip", negation(_CAUGHT))
        conditions = {"go_statement": [_UNAWAITED], "defer_statement": []}.get(
            statement.kind, heads[:1]
        )
        with self._assuming(*conditions):
            self._run(block(*heads[1:], last) if statement.kind == "arm" else last)
        return None

    def _assign(self, target: Term, value: Term) -> Term:
        if value is NOTHING:
            return NOTHING
        result = value if isinstance(value, Function) else self._run(value, awaited=True)
        if target.kind in ("attr", "index"):
            self._steps += (
                Term("assign", "", [target.having(map(self._value, target.parts)), result]),
            )
        self._bind(target, result)
        return result

    def _branch(self, condition: Term, then: Term, otherwise: Term) -> None:
        known = truth(condition)
        if known is not None:
            self._run(then if known else otherwise)
            return
        for failing, other, required in (
            (then, otherwise, negation(condition)),
            (otherwise, then, condition),
        ):
            if self._fails(failing):
                self._claim(holds(required))
                self._run(other)
                return
        earlier = dict(self._values)
        for taken, body in ((condition, then), (negation(condition), otherwise)):
            with self._assuming(taken):
                self._run(body)
        for title, value in earlier.items():
            if self._values.get(title, value) != value:
                self._bind(name(title), Term("either", "", [value, self._values[title]]))

    def _fails(self, body: Term) -> bool:
        for statement in statements(body):
            thrown = (
                statement.parts[0] if statement.kind == "raise" and statement.parts else statement
            )
            if statement.kind in ("return", "continue", "break") or marks.STOPS.fullmatch(
                dotted(thrown)
            ):
                return False
            if fails(statement):
                return not self._is_replaced(statement)
        return False

    def _is_replaced(self, statement: Term) -> bool:
        """Whether the call goes to something of the test's own, with an assertion's name."""
        root = dotted(statement).partition(".")[0]
        value = self._values.get(root) or self._test.scope.names.get(root) or NOTHING
        return (
            isinstance(value, Function) or value.kind in ("map", "record") or dotted(value) == "new"
        )

    def _rows(self, table: Term, *, keyed: bool) -> list[Term]:
        value = self._value(table)
        if table.kind == "name" and re.search(_TAKES_OUT + re.escape(table.key), self._around):
            return [Term("each", "", [value])]  # Rows are taken out of it before it is used.
        rows = rows_of(value, keyed=keyed)
        return [Term("each", "", [value])] if rows is None else rows

    def _try(self, attempt: Term, handlers: Sequence[Term]) -> None:
        start = len(self.assertions)
        inside = statements(attempt)
        must_throw = bool(inside) and fails(inside[-1])
        subject = self._run(block(*inside[: -1 if must_throw else None]))
        # Where assertions are counted, the handler's cannot be passed by.
        expects_error = must_throw or bool(
            len(self.assertions) == start and _COUNTS.search(self._test.function.source)
        )
        if not all(self._fails(handler.parts[2]) for handler in handlers):
            self._hinder(start, _CAUGHT)
        for caught, variable, body in (handler.parts for handler in handlers):
            self._bind(variable, raised(subject))
            if expects_error:
                self._claim(raising(subject, [caught]))
            conditions = [] if expects_error else [Term("caught")]
            with self._assuming(*conditions):
                self._run(body)

    def _with(self, managers: Sequence[Term], body: Term) -> Term:
        if not managers:
            return self._run(body)
        variable, manager = (
            managers[0].parts if managers[0].kind == "assign" else (NOTHING, managers[0])
        )
        title = dotted(manager)
        start = len(self.assertions)
        if not re.search(r"(?i)(raises|warns)(regex)?$|deprecated_call", title):
            self._bind(variable, self._run(manager))
            result = self._with(managers[1:], body)
        else:
            details = [self._value(argument) for argument in arguments_of(manager)]
            result = self._with(managers[1:], body)
            # An assertion that is expected to fail marks a known bug, and claims nothing.
            if (
                self.assertions[start:]
                and self.assertions[-1].steps == self._steps
                and details in ([], [NOTHING])
            ):
                del self.assertions[start:]
                self._leave("skip")
            if "aises" in title:
                self._hinder(start, _CAUGHT)
            self._claim([] if self._fails(body) else raising(result, details))
            self._bind(variable, raised(result))
        if _SWALLOWS.fullmatch(title):
            self._hinder(start, _CAUGHT)
        return result

    def _act(self, statement: Term, *, awaited: bool) -> Term:
        """A call made for its effect."""
        start = len(self.assertions)
        value = self._value(statement)
        inlined = statement.kind == "call" and self._helper(statement.parts[0]) is not None
        if inlined or (statement.kind == "name" and statement.text in self._values):
            return value
        title = dotted(value)
        if title.endswith((".applymarker", ".add_marker")):
            return self._run(block(*marks.effects_of_all(arguments_of(value), {})))
        if (
            marks.STOPS.fullmatch(title)
            or marks.ASSUMES.fullmatch(title)
            or marks.RETRIES.fullmatch(title)
        ):
            self._skip(title, value)
            return NOTHING
        claims = [] if self._is_replaced(statement) else claims_of(value, self._language)
        if (
            statement.kind == "call"
            and self._language == "rust"
            and statement.parts[0].text in ("unwrap", "expect")
        ):
            claims = [Predicate("true", call(Term("attr", "is_ok", [value])))]
        failing = [claim.subject for claim in claims if claim.relation == "raises"]
        if failing:
            self._hinder(start, _CAUGHT, end=self._first_about_a_callback(start))
        self._claim(claims)
        if self._swallows(title, statement):
            self._hinder(start, _CAUGHT)
        if _DEFERS.fullmatch(title.removesuffix(".start")) or (
            not awaited and _PROMISED.search(title)
        ):
            self._hinder(start, _UNAWAITED)
        if not claims and value.kind == "call" and len(value.key) < LONGEST_VALUE:
            self._steps += (value,)
        return raised(failing[0]) if failing else value

    def _first_about_a_callback(self, start: int) -> int | None:
        """Where a validator's assertions about an error begin.

        Their failure is seen, unlike that of the assertions inside the action that must fail.
        """
        for index in range(start, len(self.assertions)):
            for part in walk(self.assertions[index].claim.subject):
                if part.kind == "given":
                    return index
                if part.kind == "lambda":
                    break
        return None

    def _swallows(self, title: str, statement: Term) -> bool:
        """Whether a failure inside this call goes unseen."""
        handler = (NOTHING, *statement.parts)[-1]
        if title.endswith(".catch") and isinstance(handler, Function):
            return not re.search(r"\b(throw|fail|done|reject)\b", handler.source)
        uncollected = (
            title.startswith("SoftAssertions.assertThat")
            and "assertAll" not in self._test.function.source
        )
        return uncollected or bool(_SWALLOWS.fullmatch(title))

    def _skip(self, title: str, value: Term) -> None:
        given = positional(arguments_of(value))
        if marks.RETRIES.fullmatch(title):
            self._run(marks.RETRIED)
        elif marks.STOPS.fullmatch(title):
            self._leave("skip")
        elif given and title.endswith("assumeTrue"):
            self._branch(
                negation(next((term for term in given if term.kind != "str"), given[0])),
                marks.SKIP,
                NOTHING,
            )
        else:
            self._leave("skip", value)
