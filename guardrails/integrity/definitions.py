"""The named pieces of a module of source code, and what each means apart from its layout."""

from collections.abc import Iterator

from guardrails.integrity.syntax.lowering import statements
from guardrails.integrity.syntax.terms import LITERALS, Function, Term, dotted, walk
from guardrails.regexes import regex

TOP_LEVEL = "(top level)"
CONSTRUCTOR = regex(
    r"__\w+__|initialize|constructor|new|equals|toString|fmt|eq|default|from|==|to_s"
)

CodeToken = tuple[str, str]  # A term's kind and text.


def definitions(term: Term, owner: str = TOP_LEVEL) -> Iterator[tuple[str, Term]]:
    """Each name, with a piece of code that bears on it. Inline tests are left out.

    A class answers for its constructor and its fields.
    """
    for statement in statements(term):
        if statement.kind == "marked":
            yield from definitions(statement.parts[-1], owner)
        elif statement.kind == "class":
            if not is_test_module(statement):
                yield statement.text, statement.having(statement.parts[:2])
                yield from definitions(statement.parts[2], statement.text)
        elif isinstance(statement, Function):
            if "test" not in map(dotted, statement.parts):
                yield statement.text, statement
            if CONSTRUCTOR.fullmatch(statement.text) and owner != TOP_LEVEL:
                yield owner, statement
        elif statement.kind == "assign":
            yield statement.parts[0].text or owner, statement
            yield from _members(statement)
            if owner != TOP_LEVEL:
                yield owner, statement
        elif statement.kind.endswith("_item"):  # One of Rust's, whose first name is its own.
            yield next((part.text for part in statement.parts if part.text), owner), statement
        elif statement.kind not in ("import", "str"):
            yield owner, statement
            yield from _members(statement)


def is_test_module(definition: Term) -> bool:
    """Whether a class or module is marked `#[cfg(test)]`."""
    marks = definition.parts[0]
    return any(part.text == "test" for part in walk(marks))


def _members(statement: Term) -> Iterator[tuple[str, Term]]:
    """The methods that JavaScript hangs on an object, in any of its many ways."""
    for part in walk(statement):
        if part.kind == "attr" and part.text == "prototype":
            yield part.parts[0].text, statement
        elif isinstance(part, Function) and part.text not in ("", "get", "set"):
            yield part.text, part
        elif part.kind == "pair" and part.count("function"):
            yield part.parts[0].text, part


def meaning(term: Term) -> list[CodeToken]:
    """The code without its layout, comments, docstrings, own name or choice of local names."""
    parts = list(walk(term, into_functions=True))
    signature: list[Term] = []
    docstrings: set[int] = set()
    for function in parts:
        if isinstance(function, Function):
            for parameter in function.parameters:
                signature += walk(parameter)
            before_the_last = statements(function.body)[:-1]
            docstrings.update(id(part) for part in before_the_last if part.kind == "str")

    local_names = [part.text for part in signature[:99]]
    local_names += [part.parts[0].text for part in parts if part.kind in ("assign", "for")]
    numbered = {name: str(index) for index, name in enumerate(dict.fromkeys(local_names))}
    defaults = [part for part in signature if part.kind in LITERALS]
    tokens = []
    for part in (*parts, *defaults):
        if part.kind == "name":
            tokens.append((part.kind, numbered.get(part.text, part.text)))
        elif id(part) not in docstrings and part.kind not in ("block", "function"):
            tokens.append((part.kind, part.text))
    return tokens
