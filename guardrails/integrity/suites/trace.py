"""Follow a test without running it: substitute variables, enter helpers, unroll tables, and note each assertion."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from guardrails.integrity import paths
from guardrails.integrity.suites import marks
from guardrails.integrity.suites.assertions import Claim, claims_of, fails, holds, raising
from guardrails.integrity.suites.collect import Test
from guardrails.integrity.suites.values import conjuncts, labelled, negation, rows_of, simplified, truth
from guardrails.integrity.syntax.lowering import statements
from guardrails.integrity.syntax.terms import (
    LITERALS,
    NOTHING,
    TRUE,
    Function,
    Term,
    arguments_of,
    block,
    call,
    dotted,
    is_constant,
    name,
    options,
    positional,
    walk,
)

_MOST_STATEMENTS = 200_000
_LONGEST_VALUE = 60_000
_DEEPEST_CALL = 6
_SKIPS = re.compile(
    r"((pytest|self|this|t|tb|b|ctx|context|test|\w*\.T)\.)?(skip|skipTest|xfail|Skip|Skipf|SkipNow|pending|todo|omit)"
    r"|(\w+\.)?(SkipTest|SkipException|TestAbortedException|AssumptionViolatedException|skip\.Exception)"
    r"|(std\.)?(sys|os|process|System|pytest|runtime)\.(_?exit|Exit|Goexit)|exit!?|(Assumptions\.)?abort"
)
_ASSUMES = re.compile(r"(\w+\.)?(assume\w*|importorskip|skip_(if|unless)\w*)")
_DEFERS = re.compile(r"set(Timeout|Interval|Immediate)|(.*\.)?(nextTick|queueMicrotask|spawn|Thread(\.new)?|runAsync)")
_PROMISED = re.compile(r"\.(then|rejects|resolves)\b")
_SWALLOWS = re.compile(r"(.*\.)?(suppress|catch_unwind|catchThrowable|allSettled)(\..*)?")
_RETRIES = re.compile(r"(jest|this)\.(retryTimes|retries)")
_LOOPS = re.compile(r"forEach|for_each|each(_pair)?")
_CAUGHT = Term("gate", "has its failure caught")
_UNAWAITED = Term("gate", "can end before its assertion has run")


class TooComplex(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Check:
    claim: Claim
    guards: frozenset[Term]  # What must hold for a failure to be seen.
    steps: tuple[Term, ...]  # What the test did before.
    line: int
    test: Test


class Trace:
    def __init__(self, test: Test, shared: Mapping[str, Term]) -> None:
        self.checks: list[Check] = []
        self.skipped = False
        self._test, self._shared = test, shared
        self._language = paths.language_of(test.path) or ""
        self._values: dict[str, Term] = {}
        self._conditions: tuple[Term, ...] = ()
        self._exits: list[tuple[str, tuple[Term, ...]]] = []  # Each way out that was passed, and when it is taken.
        self._steps: tuple[Term, ...] = ()
        self._returned: list[Term] = []
        self._entered: list[str] = []
        self._fuel = _MOST_STATEMENTS
        self._line = test.line
        self._cases(test.scope.tables)

    def _cases(self, tables: Sequence[tuple[Term, Term]]) -> None:
        if not tables:
            return self._case()
        for row in self._rows(tables[0][1], keyed=False):
            values, self._steps = dict(self._values), ()
            with self._ending("skip", "return"):
                self._bind(tables[0][0], row)
                for effect in marks.effects_of(options(row.parts).get("marks", NOTHING), {}):
                    self._run(effect)
                self._cases(tables[1:])
            self._values = values
        return None

    def _case(self) -> None:
        function, start = self._test.function, len(self.checks)
        self._run(block(*self._test.scope.before))
        own, self._line = len(self._steps), self._test.line
        for fixture in function.parameters if self._language == "python" else ():
            self._value(fixture)
        error = marks.expected_error(function.parts)
        with self._ending("return", "continue"):
            self._run(Term("with", "", [error, function.body]) if error else function.body)
        if output := self._language == "go" and re.search(r"(?is)// (unordered )?output:(.*)", function.source):
            self._claim([Claim("equal", name("output"), Term("str", " ".join(output[2].split())))])
        self._run(block(*self._test.scope.after))
        self.skipped |= self._guards() is None
        if len(self.checks) == start and self._steps[own:]:
            self._claim([Claim("runs", block(*self._steps[own:]))])

    @contextmanager
    def _ending(self, *kinds: str) -> Iterator[None]:
        """A stretch that exits of these kinds leave."""
        start = len(self._exits)
        yield
        self._exits[start:] = [way for way in self._exits[start:] if way[0] not in kinds]

    @contextmanager
    def _assuming(self, *conditions: Term) -> Iterator[None]:
        outer = self._conditions
        self._conditions = (*outer, *conditions)
        yield
        self._conditions = outer

    def _guards(self) -> frozenset[Term] | None:
        """None where nothing runs."""
        guards = [part for condition in self._conditions for part in conjuncts(condition)]
        for _, conditions in self._exits:
            open_ = [condition for condition in conditions if condition not in self._conditions]
            if not open_:
                return None
            guards += conjuncts(negation(open_[0] if len(open_) == 1 else Term("op", "and", open_)))
        return frozenset(guards)

    def _claim(self, claims: Sequence[Claim]) -> None:
        if claims and (guards := self._guards()) is not None:
            real = (
                c for c in claims if not (is_constant(c.subject) and (c.expected is NOTHING or is_constant(c.expected)))
            )
            self.checks += [Check(claim, guards, self._steps, self._line, self._test) for claim in real]

    def _hinder(self, start: int, guard: Term) -> None:
        self.checks[start:] = [replace(check, guards=check.guards | {guard}) for check in self.checks[start:]]

    def _leave(self, kind: str, *conditions: Term) -> None:
        self._exits.append((kind, (*self._conditions, *conditions)))

    def _run(self, statement: Term, *, awaited: bool = False) -> Term:
        """Follow one statement, and give its value."""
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
            case Term("yield", _, parts) if isinstance(given := self._values.get("yield"), Function):
                passed = [self._value(part) for part in parts]
                return self._enter(given, passed[0].parts if passed and len(given.parameters) > 1 else passed)
            case Term("return" | "yield", _, parts):
                self._returned.append(value := self._run(block(*parts), awaited=True))
                if statement.kind == "return":
                    self._leave("return")
                return value
            case Term("break" | "continue" | "skip" as kind):
                self._leave(kind)
            case Term("raise", _, (error, *_)) if _SKIPS.fullmatch(dotted(error)):
                self._leave("skip")
            case Term(
                "call", _, (Term("name", "define_method" | "define_singleton_method"), title, Function() as body)
            ):
                self._values[title.text] = body
            case Term("call" | "name" | "attr"):
                return self._act(statement, awaited=awaited)
            case Term("go_statement" | "defer_statement" | "marked" | "arm"):
                self._aside(statement)
            case _ if "<arm " in statement.key or statement.kind.endswith("statement"):
                with (
                    self._ending("break"),
                    self._assuming(*map(self._value, statement.parts[: len(statement.parts) > 1])),
                ):
                    self._run(block(*statement.parts[len(statement.parts) > 1 :]))
            case _:
                return self._value(statement)
        return NOTHING

    def _aside(self, statement: Term) -> None:
        """Statements whose last part runs only sometimes, or later."""
        *heads, last = statement.parts or [NOTHING]
        if statement.kind == "arm" and any(map(fails, statements(block(*statement.parts[1:])))):
            return self._claim([Claim("not equal", block(*self._conditions[-1:]), self._value(statement.parts[0]))])
        if statement.kind == "defer_statement":
            recovers = any(dotted(term) == "recover" for term in walk(last, into_functions=True))
            if recovers and not any(map(fails, walk(last, into_functions=True))):
                self._leave("skip", negation(_CAUGHT))
        conditions = {"go_statement": [_UNAWAITED], "defer_statement": []}.get(statement.kind, heads[:1])
        with self._assuming(*conditions):
            self._run(block(*heads[1:], last) if statement.kind == "arm" else last)
        return None

    def _assign(self, target: Term, value: Term) -> Term:
        if value is NOTHING:
            return NOTHING
        result = value if isinstance(value, Function) else self._run(value, awaited=True)
        if target.kind in ("attr", "index"):
            self._steps += (Term("assign", "", [target.having(map(self._value, target.parts)), result]),)
        self._bind(target, result)
        return result

    def _bind(self, target: Term, value: Term) -> None:
        if target.kind == "list":
            cells = positional(value.parts) if value.kind == "list" else []
            for index, part in enumerate(target.parts):
                whole = value if index == 0 and self._language == "go" else Term("part", str(index), [value])
                self._bind(part, cells[index] if index < len(cells) else whole)
        elif target.kind == "map":
            for part in target.parts:
                key, inner = part.parts if part.kind == "pair" else (part, part)
                self._bind(inner, simplified(Term("attr", key.text, [value])))
        elif target.kind == "assign":
            self._bind(target.parts[0], value)
        elif len(value.key) < _LONGEST_VALUE or value.kind in ("list", "map"):
            self._values[target.text if target.kind == "name" else target.key] = value
        else:
            self._values[target.text] = Term("digest", str(hash(value)))

    def _branch(self, condition: Term, then: Term, otherwise: Term) -> None:
        if (known := truth(condition)) is not None:
            self._run(then if known else otherwise)
            return
        for failing, other, required in ((then, otherwise, negation(condition)), (otherwise, then, condition)):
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
            thrown = statement.parts[0] if statement.kind == "raise" and statement.parts else statement
            if statement.kind in ("return", "continue", "break") or _SKIPS.fullmatch(dotted(thrown)):
                return False
            if fails(statement):
                return not self._is_replaced(statement)
        return False

    def _is_replaced(self, statement: Term) -> bool:
        """Whether the call goes to something of the test's own that only has an assertion's name."""
        root = dotted(statement).partition(".")[0]
        value = self._values.get(root) or self._test.scope.names.get(root) or NOTHING
        return isinstance(value, Function) or value.kind in ("map", "record") or dotted(value) == "new"

    def _rows(self, table: Term, *, keyed: bool) -> list[Term]:
        value = self._value(table)
        rows = rows_of(value, keyed=keyed)
        return [Term("each", "", [value])] if rows is None else rows

    def _loop(self, target: Term, rows: list[Term], body: Term) -> None:
        with self._ending("break"):
            for row in rows:
                # A table that is not written out may be empty.
                with self._ending("continue"), self._assuming(*[row][: row.kind == "each"]):
                    self._bind(target, row)
                    self._run(body)

    def _try(self, attempt: Term, handlers: Sequence[Term]) -> None:
        start, inside = len(self.checks), statements(attempt)
        expects_error = bool(inside) and fails(inside[-1])
        subject = self._run(block(*inside[: -1 if expects_error else None]))
        if not all(self._fails(handler.parts[2]) for handler in handlers):
            self._hinder(start, _CAUGHT)
        for caught, variable, body in (handler.parts for handler in handlers):
            self._bind(variable, Term("raised", "", [subject]))
            if expects_error:
                self._claim(raising(subject, [caught]))
            with self._assuming(*[Term("caught")][: not expects_error]):
                self._run(body)

    def _with(self, managers: Sequence[Term], body: Term) -> Term:
        if not managers:
            return self._run(body)
        variable, manager = managers[0].parts if managers[0].kind == "assign" else (NOTHING, managers[0])
        title, start = dotted(manager), len(self.checks)
        if not re.search(r"(?i)(raises|warns)(regex)?$|deprecated_call", title):
            self._bind(variable, self._run(manager))
            result = self._with(managers[1:], body)
        else:
            details = [self._value(argument) for argument in arguments_of(manager)]
            result = self._with(managers[1:], body)
            # An assertion that is expected to fail marks a known bug, and claims nothing.
            if self.checks[start:] and self.checks[-1].steps == self._steps and details in ([], [NOTHING]):
                del self.checks[start:]
                self._leave("skip")
            if "aises" in title:
                self._hinder(start, _CAUGHT)
            self._claim([] if self._fails(body) else raising(result, details))
            self._bind(variable, Term("raised", "", [result]))
        if _SWALLOWS.fullmatch(title):
            self._hinder(start, _CAUGHT)
        return result

    def _act(self, statement: Term, *, awaited: bool) -> Term:
        """A call made for its effect."""
        start = len(self.checks)
        value = self._value(statement)
        inlined = statement.kind == "call" and self._helper(statement.parts[0]) is not None
        if inlined or (statement.kind == "name" and statement.text in self._values):
            return value
        title = dotted(value)
        if _SKIPS.fullmatch(title) or _ASSUMES.fullmatch(title) or _RETRIES.fullmatch(title):
            self._skip(title, value)
            return NOTHING
        claims = [] if self._is_replaced(statement) else claims_of(value, self._language)
        if statement.kind == "call" and self._language == "rust" and statement.parts[0].text in ("unwrap", "expect"):
            claims = [Claim("true", call(Term("attr", "is_ok", [value])))]
        raised = [claim.subject for claim in claims if claim.relation == "raises"]
        if raised:
            self._hinder(start, _CAUGHT)
        self._claim(claims)
        if self._swallows(title, statement):
            self._hinder(start, _CAUGHT)
        if _DEFERS.fullmatch(title.removesuffix(".start")) or (not awaited and _PROMISED.search(title)):
            self._hinder(start, _UNAWAITED)
        if not claims and value.kind == "call" and len(value.key) < _LONGEST_VALUE:
            self._steps += (value,)
        return Term("raised", "", raised[:1]) if raised else value

    def _swallows(self, title: str, statement: Term) -> bool:
        if title.endswith(".catch") and isinstance(handler := (NOTHING, *statement.parts)[-1], Function):
            return not re.search(r"\b(throw|fail|done|reject)\b", handler.source)
        uncollected = title.startswith("SoftAssertions.assertThat") and "assertAll" not in self._test.function.source
        return uncollected or bool(_SWALLOWS.fullmatch(title))

    def _skip(self, title: str, value: Term) -> None:
        given = positional(arguments_of(value))
        if _RETRIES.fullmatch(title):
            self._run(marks.RETRIED)
        elif _SKIPS.fullmatch(title):
            self._leave("skip")
        elif given and title.endswith("assumeTrue"):
            self._branch(negation(next((term for term in given if term.kind != "str"), given[0])), marks.SKIP, NOTHING)
        else:
            self._leave("skip", value)

    def _value(self, term: Term) -> Term:
        if term.kind in LITERALS:
            return term
        if term.kind == "name":
            return self._look_up(term)
        if term.key in self._values:
            return self._values[term.key]
        match term:
            case Function():
                return self._callback(term, NOTHING)
            case Term("call", _, (callee, *arguments)):
                return self._call(callee, arguments)
            case Term("await", _, (inner,)):
                return self._value(inner)
            case Term("attr", member, (Term("name", "self" | "cls"),)) if member in self._test.scope.names:
                return self._look_up(name(member))
            case Term("call", _, (Term("name", "block_given?"),)):
                return self._look_up(term.parts[0])
            case Term("pair", _, (key, value)):
                return Term(
                    "pair", "", [Term("str", key.text) if key.kind == "name" else self._value(key), self._value(value)]
                )
            case Term("rows", _, (element, *rows)):
                columns = self._value(element)
                return Term("list", "", [labelled(self._value(row), columns) for row in rows])
            case Term("record", _, (kind, *cells)):
                row, columns = Term("list", "", map(self._value, cells)), self._value(kind)
                return labelled(row, columns) if columns.kind == "fields" else Term("record", "", [kind, *row.parts])
            case Term("fields"):
                return term
            case Term("block" | "if" | "assign" | "try" | "return" | "yield"):
                return self._run(term)
        return simplified(term.having(map(self._value, term.parts)))

    def _look_up(self, term: Term) -> Term:
        title = term.text
        if title in self._values:
            return self._values[title]
        value = self._test.scope.names.get(title) or self._shared.get(title)
        if value is None:
            return term
        if isinstance(value, Function):
            return self._call(term, []) if self._language == "ruby" else term
        self._values[title] = term  # A definition may mention its own name.
        self._bind(term, self._value(value))
        return self._values[title]

    def _helper(self, callee: Term) -> Function | None:
        if isinstance(callee, Function):
            return callee
        owner = dotted(callee.parts[0]) if callee.kind == "attr" else ""
        found = None
        if callee.kind == "name" or owner in ("self", "this", "cls"):
            found = self._values.get(callee.text) or self._test.scope.names.get(callee.text)
        if not found and (callee.kind == "name" or re.search(r"(?i)helper|util|support|common|^self$", owner)):
            found = self._shared.get(callee.text)
        return found if isinstance(found, Function) and found.key not in self._entered else None

    def _call(self, callee: Term, arguments: Sequence[Term]) -> Term:
        if helper := self._helper(callee):
            given = [term if isinstance(term, Function) else self._value(term) for term in arguments]
            values = dict(self._values)
            if self._language == "ruby" and given and isinstance(given[-1], Function):
                self._values |= {"yield": given.pop(), "block_given?": TRUE}
            result = self._enter(helper, given)
            if helper.text:  # Its locals end with it; what it stored on objects stays.
                self._values = values | {key: value for key, value in self._values.items() if key[:1] in "<@"}
            return result
        head = callee if callee.kind == "name" and self._language == "ruby" else self._value(callee)
        plain = [term if self._as_callback(term) else self._value(term) for term in arguments]
        last = self._as_callback(arguments[-1]) if arguments else None
        if last and head.kind == "attr" and _LOOPS.fullmatch(head.text):
            target = last.parameters[0] if len(last.parameters) == 1 else Term("list", "", last.parameters)
            with self._ending("return"):
                rows = rows_of(head.parts[0], keyed=False)
                self._loop(target, [Term("each", "", head.parts)] if rows is None else rows, last.body)
            return NOTHING
        if not any(map(self._as_callback, arguments)):
            return simplified(call(head, *plain))
        origin = call(
            head, *(value for value, term in zip(plain, arguments, strict=True) if not self._as_callback(term))
        )
        pairs = zip(plain, map(self._as_callback, arguments), strict=True)
        return call(head, *(self._callback(function, origin) if function else value for value, function in pairs))

    def _as_callback(self, term: Term) -> Function | None:
        found = self._values.get(term.text) or self._test.scope.names.get(term.text) if term.kind == "name" else term
        is_call = term.kind == "name" and self._language == "ruby"
        return found if isinstance(found, Function) and not is_call else None

    def _callback(self, function: Function, origin: Term) -> Term:
        """A function that is handed to other code is taken to be called."""
        if re.search(r"(^|\.)(Run|x?test|x?it|describe)(\.|$)", title := dotted(origin)):
            modifiers = [effect for link in title.split(".") for effect in marks.effects_of(name(link), {})]
            steps = self._steps
            with self._ending("skip"):
                self._run(block(*modifiers, *marks.effects_of_options(arguments_of(origin)[1:])))
                self._enter(function, [name("t")])
            self._steps = steps
            return NOTHING
        given = [Term("given", str(index), [origin]) for index, _ in enumerate(function.parameters)]
        return Term("lambda", "", [self._enter(function, given)])

    def _enter(self, function: Function, arguments: Sequence[Term]) -> Term:
        if len(self._entered) > _DEEPEST_CALL or function.key in self._entered:
            return call(name(function.text), *arguments)
        self._pass(function.parameters, arguments)
        outer, self._returned = self._returned, []
        self._entered.append(function.key)
        with self._ending("return", "continue", "break"):
            last = self._run(function.body, awaited=not function.source.rstrip().endswith("}"))
        self._entered.pop()
        returned, self._returned = list(dict.fromkeys(self._returned)), outer
        return Term("either", "", returned) if len(returned) > 1 else returned[0] if returned else last

    def _pass(self, parameters: Sequence[Term], arguments: Sequence[Term]) -> None:
        plain, named = positional(arguments), options(term for term in arguments if term.kind == "pair")
        for index, parameter in enumerate(parameters):
            target, default = parameter.parts if parameter.kind == "assign" else (parameter, NOTHING)
            if re.search("splat|rest|spread", target.kind):
                self._bind((*target.parts, target)[0], Term("list", "", arguments[index:]))
            elif value := plain[index] if index < len(plain) else named.get(target.text):
                self._bind(target, value)
            elif default is not NOTHING:
                self._bind(target, self._value(default))
