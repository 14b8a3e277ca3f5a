"""The syntax tree that all languages share. Layout, comments and quoting are gone from it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from guardrails.regexes import regex

WORD = regex(r"[A-Za-z_]\w*")


class Term:
    """A node of the tree, equal to any other of the same shape.

    Its key spells out the whole subtree, which makes comparing and searching quick.
    """

    __slots__ = ("key", "kind", "line", "parts", "text")
    __match_args__ = ("kind", "text", "parts")

    def __init__(
        self, kind: str, text: str = "", parts: Iterable["Term"] = (), line: int = 0
    ) -> None:
        self.kind = kind
        self.text = text
        self.parts = tuple(parts)
        self.line = line
        self.key: str = f"<{kind} {text!r}{''.join([part.key for part in self.parts])}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return self.key

    def __contains__(self, other: "Term") -> bool:
        return other.key in self.key

    def count(self, kind: str) -> int:
        """How many terms of this kind it holds, itself included."""
        return self.key.count(f"<{kind} ")

    def having(self, parts: Iterable["Term"]) -> "Term":
        """A copy with other parts."""
        return Term(self.kind, self.text, parts, self.line)


class Function(Term):
    """A function, whose parts are its decorators.

    Its body is read on demand, as most functions in a changed file did not change.
    """

    def __init__(
        self,
        name: str,
        marks: Iterable[Term],
        line: int,
        source: str,
        read: Callable[[], tuple[Term, Term]],
    ) -> None:
        super().__init__("function", name, marks, line)
        self.source = source
        self._read = read
        self.key += f"#{hash(source)}"

    @cached_property
    def _content(self) -> tuple[Term, Term]:
        return self._read()

    @property
    def parameters(self) -> tuple[Term, ...]:
        return self._content[0].parts

    @property
    def body(self) -> Term:
        return self._content[1]

    def having(self, parts: Iterable[Term]) -> "Function":
        return Function(self.text, parts, self.line, self.source, self._read)


NOTHING = Term("nothing")
TRUE = Term("const", "true")
FALSE = Term("const", "false")
NULL = Term("const", "null")
LITERALS = ("str", "num", "const")


def name(text: str) -> Term:
    return Term("name", text)


def call(callee: Term, *arguments: Term) -> Term:
    return Term("call", "", (callee, *arguments), callee.line)


def block(*statements: Term) -> Term:
    return Term("block", "", statements)


def one_or_list(terms: Sequence[Term]) -> Term:
    return terms[0] if len(terms) == 1 else Term("list", "", terms)


def number(text: str) -> Term:
    """`1e-3`, `0.001` and `0.001f` are one number."""
    digits = text.replace("_", "").lower()
    try:
        if re.fullmatch(r"-?0[xob][\da-f]+|-?[1-9]\d*", digits):
            return Term("num", str(int(digits, 0)))
        value = float(re.sub(r"([iuf](\d+|size)|[ldfn])$", "", digits))
    except ValueError:
        return Term("num", digits)
    return Term("num", str(int(value)) if value.is_integer() else repr(value))


def value_of(term: Term) -> float | None:
    try:
        return float(term.text) if term.kind == "num" else None
    except ValueError:
        return None


def walk(term: Term, *, into_functions: bool = False) -> Iterator[Term]:
    stack = [term]
    while stack:
        current = stack.pop()
        yield current
        if into_functions and isinstance(current, Function):
            stack.append(current.body)
        stack.extend(reversed(current.parts))


def words(term: Term) -> set[str]:
    """Every name that `term` may refer to."""
    found: set[str] = set()
    for part in walk(term):
        found.update(WORD.findall(part.source if isinstance(part, Function) else part.text))
    return found


def with_users(titles: set[str], definitions: Iterable[tuple[str, Term]]) -> set[str]:
    """These names, and those of all the definitions that lead to them."""
    uses = [(title, words(term)) for title, term in definitions] if titles else []
    while True:
        reached = {title for title, used in uses if title not in titles and used & titles}
        if not reached:
            return titles
        titles = titles | reached


def names(term: Term) -> set[str]:
    return {part.text for part in walk(term) if part.kind in ("name", "attr")}


def keywords(term: Term) -> set[str]:
    return {part.parts[0].text for part in walk(term) if part.kind == "pair"}


def literals(term: Term) -> list[Term]:
    return [part for part in walk(term) if part.kind in LITERALS]


def called(term: Term) -> set[str]:
    return {part.parts[0].text for part in walk(term) if part.kind == "call"} - {""}


def is_constant(term: Term) -> bool:
    if term.kind in ("list", "map", "pair", "op", "not"):
        return all(map(is_constant, term.parts))
    return term.kind in LITERALS


def chain(term: Term) -> list[tuple[str, tuple[Term, ...] | None]]:
    """`a(1).b.c(2)` as its links, each with its arguments if it is called."""
    if term.kind == "call":
        *earlier, (last, arguments) = chain(term.parts[0])
        return [*earlier, (last, (*(arguments or ()), *term.parts[1:]))]
    if term.kind == "attr":
        return [*chain(term.parts[0]), (term.text, None)]
    return [(term.text if term.kind == "name" else "", None)]


def dotted(term: Term) -> str:
    """The name of what is called or read, such as `a.b.c` for `a(1).b.c(2)`."""
    return ".".join(link for link, _ in chain(term))


def arguments_of(term: Term) -> tuple[Term, ...]:
    return term.parts[1:] if term.kind == "call" else ()


def options(terms: Iterable[Term]) -> dict[str, Term]:
    """Keyword arguments, however the language spells them."""
    pairs: list[Term] = []
    for term in terms:
        pairs += term.parts if term.kind == "map" else [term]
    return {pair.parts[0].text: pair.parts[1] for pair in pairs if pair.kind == "pair"}


def positional(terms: Iterable[Term]) -> list[Term]:
    return [term for term in terms if term.kind != "pair"]
