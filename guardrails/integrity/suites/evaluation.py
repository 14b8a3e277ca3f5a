"""The values in a test: variables substituted, helpers entered, callbacks called."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from guardrails.integrity import paths
from guardrails.integrity.suites import marks
from guardrails.integrity.suites.assertions import claims_of
from guardrails.integrity.suites.collect import Test
from guardrails.integrity.suites.flow import Flow
from guardrails.integrity.suites.values import labelled, rows_of, simplified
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
    name,
    one_or_list,
    options,
    positional,
)
from guardrails.regexes import regex

LONGEST_VALUE = 60_000
_DEEPEST_CALL = 6
_LOOPS = regex(r"forEach|for_each|each(_pair)?")


class Evaluation(Flow, ABC):
    """The half of a `Trace` that gives expressions their values."""

    def __init__(self, test: Test, shared: Mapping[str, Term]) -> None:
        super().__init__(test)
        self._shared = shared
        self._language = paths.language_of(test.path) or ""
        self._values: dict[str, Term] = {}
        self._returned: list[Term] = []
        self._entered: list[str] = []

    @abstractmethod
    def _run(self, statement: Term, *, awaited: bool = False) -> Term:
        """Follow one statement, and give its value."""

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
            case Term("attr", member, (Term("name", "self" | "cls"),)) if (
                member in self._test.scope.names
            ):
                return self._look_up(name(member))
            case Term("pair", _, (key, value)):
                label = Term("str", key.text) if key.kind == "name" else self._value(key)
                return Term("pair", "", [label, self._value(value)])
            case Term("rows", _, (element, *rows)):
                columns = self._value(element)
                return Term("list", "", [labelled(self._value(row), columns) for row in rows])
            case Term("record", _, (kind, *cells)):
                row = Term("list", "", map(self._value, cells))
                columns = self._value(kind)
                if columns.kind == "fields":
                    return labelled(row, columns)
                return Term("record", "", [kind, *row.parts])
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

    def _bind(self, target: Term, value: Term) -> None:
        """Give a name, or each name in a pattern, its value."""
        if target.kind == "list":
            self._bind_items(target.parts, value)
        elif target.kind == "map":
            self._bind_fields(target.parts, value)
        elif target.kind == "assign":
            self._bind(target.parts[0], value)
        elif len(value.key) < LONGEST_VALUE or value.kind in ("list", "map"):
            self._values[target.text if target.kind == "name" else target.key] = value
        else:
            self._values[target.text] = Term("digest", str(hash(value)))

    def _bind_items(self, targets: Sequence[Term], value: Term) -> None:
        cells = positional(value.parts) if value.kind == "list" else []
        # Go's first result stands for the call, and a row that is an object is one argument.
        if not cells and (self._language == "go" or value.kind == "map"):
            cells = [value]
        for index, target in enumerate(targets):
            item = cells[index] if index < len(cells) else Term("part", str(index), [value])
            self._bind(target, item)

    def _bind_fields(self, targets: Sequence[Term], value: Term) -> None:
        rest = list(value.parts)
        for target in targets:
            if target.kind == "rest_pattern":
                others = value.having(rest) if value.kind == "map" else Term("rest", "", [value])
                self._bind(target.parts[0], others)
                continue
            key = target.parts[0] if target.kind in ("pair", "assign") else target
            inner = target.parts[1] if target.kind == "pair" else target
            if inner.kind == "assign" and value.kind == "map" and key.text not in options([value]):
                self._bind(inner, self._value(inner.parts[1]))  # Its default.
            else:
                self._bind(inner, simplified(Term("attr", key.text, [value])))
            rest = [field for field in rest if key.text not in options([field])]

    def _helper(self, callee: Term) -> Function | None:
        if isinstance(callee, Function):
            return callee
        owner = dotted(callee.parts[0]) if callee.kind == "attr" else ""
        found = None
        if callee.kind == "name" or owner in ("self", "this", "cls"):
            found = self._values.get(callee.text) or self._test.scope.names.get(callee.text)
        if not found and (
            callee.kind == "name" or re.search(r"(?i)helper|util|support|common|^self$", owner)
        ):
            found = self._shared.get(callee.text)
        return found if isinstance(found, Function) and found.key not in self._entered else None

    def _call(self, callee: Term, arguments: Sequence[Term]) -> Term:
        helper = self._helper(callee)
        if helper:
            given = [
                term if isinstance(term, Function) else self._value(term) for term in arguments
            ]
            values = dict(self._values)
            if self._language == "ruby" and given and isinstance(given[-1], Function):
                self._values |= {"yield": given.pop(), "block_given?": TRUE}
            result = self._enter(helper, given)
            if helper.text:  # Its locals end with it; what it stored on objects stays.
                self._values = values | {
                    key: value for key, value in self._values.items() if key[:1] in "<@"
                }
            return result
        head = callee if callee.kind == "name" and self._language == "ruby" else self._value(callee)
        callbacks = [self._as_callback(term) for term in arguments]
        plain = [
            callback or self._value(term)
            for term, callback in zip(arguments, callbacks, strict=True)
        ]
        last = callbacks[-1] if arguments else None
        if last and head.kind == "attr" and _LOOPS.fullmatch(head.text):
            target = one_or_list(last.parameters)
            with self._ending("return"):
                rows = rows_of(head.parts[0], keyed=False)
                self._loop(
                    target, [Term("each", "", head.parts)] if rows is None else rows, last.body
                )
            return NOTHING
        if not any(callbacks):
            return simplified(call(head, *plain))
        origin = call(head, *(value for value in plain if value not in callbacks))
        return call(
            head,
            *(self._callback(f, origin) if f else v for v, f in zip(plain, callbacks, strict=True)),
        )

    def _as_callback(self, term: Term) -> Function | None:
        found = (
            self._values.get(term.text) or self._test.scope.names.get(term.text)
            if term.kind == "name"
            else term
        )
        is_call = term.kind == "name" and self._language == "ruby"
        return found if isinstance(found, Function) and not is_call else None

    def _callback(self, function: Function, origin: Term) -> Term:
        """A function that is handed to other code is taken to be called."""
        title = dotted(origin)
        if re.search(r"(^|\.)(Run|x?test|x?it|describe)(\.|$)", title):  # A subtest.
            modifiers = marks.effects_of_all(map(name, title.split(".")), {})
            steps = self._steps
            with self._ending("skip"):
                self._run(block(*modifiers, *marks.effects_of_options(arguments_of(origin)[1:])))
                self._enter(function, [name("t")])
            self._steps = steps
            return NOTHING
        if title.endswith(".stub"):  # Minitest's holds for the length of its block.
            self._steps += (origin,)
        given = [Term("given", str(index), [origin]) for index, _ in enumerate(function.parameters)]
        start = len(self.assertions)
        result = self._enter(function, given)
        # A closing assertion has been noted, and is no part of what the callback gives.
        is_noted = len(self.assertions) > start and any(
            c.relation != "passes" for c in claims_of(result, self._language)
        )
        return Term("lambda", "", [NOTHING if is_noted else result])

    def _enter(self, function: Function, arguments: Sequence[Term]) -> Term:
        if len(self._entered) > _DEEPEST_CALL or function.key in self._entered:
            return call(name(function.text), *arguments)
        self._pass(function.parameters, arguments)
        outer = self._returned
        self._returned = []
        self._entered.append(function.key)
        with self._ending("return", "continue", "break"):
            last = self._run(function.body, awaited=not function.source.rstrip().endswith("}"))
        self._entered.pop()
        returned = list(dict.fromkeys(self._returned))
        self._returned = outer
        if len(returned) > 1:
            return Term("either", "", returned)
        return returned[0] if returned else last

    def _pass(self, parameters: Sequence[Term], arguments: Sequence[Term]) -> None:
        plain = positional(arguments)
        named = options(term for term in arguments if term.kind == "pair")
        for index, parameter in enumerate(parameters):
            target, default = (
                parameter.parts if parameter.kind == "assign" else (parameter, NOTHING)
            )
            value = plain[index] if index < len(plain) else named.get(target.text)
            if re.search("splat|rest|spread", target.kind):
                self._bind((*target.parts, target)[0], Term("list", "", arguments[index:]))
            elif value:
                self._bind(target, value)
            elif default is not NOTHING:
                self._bind(target, self._value(default))

    def _loop(self, target: Term, rows: list[Term], body: Term) -> None:
        with self._ending("break"):
            for row in rows:
                # A table that is not written out may be empty.
                conditions = [row] if row.kind == "each" else []
                with self._ending("continue"), self._assuming(*conditions):
                    self._bind(target, row)
                    self._run(body)
