"""What a diff changes in the source's behaviour, and whether a given test can feel it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from guardrails.integrity import paths
from guardrails.integrity.diff import FileEdit, RepoFiles, decode
from guardrails.integrity.syntax.lowering import statements
from guardrails.integrity.syntax.terms import (
    LITERALS,
    WORD,
    Function,
    Term,
    dotted,
    number,
    value_of,
    walk,
    with_users,
    words,
)
from guardrails.regexes import regex

_CONSTRUCTOR = regex(
    r"__\w+__|initialize|constructor|new|equals|toString|fmt|eq|default|from|==|to_s"
)
_MANIFEST = regex(r"(\.lock|go\.(mod|sum)|package(-lock)?\.json|requirements.*\.txt)$")
_ELSEWHERE = regex(
    r"(^|/)(\.[^/]+|docs?|_?examples?|bench(mark|e)?s?)(/|$)|\.(md|rst|adoc|txt|toml|cfg|ini)$"
)
_TOP_LEVEL = "(top level)"
_ENTRY_POINTS = ("__init__", "index", "lib", "mod")
_DECLARES = regex(
    r"\b(?:def|fn|func|function|class|module|struct|const|let|as)\s+(?=(?:self\.|\(.*?\) )?(\w+))"
    r"|\bpublic (?=([^=({\n]*))|exports\.(\w+)|\n(\w+) ="
)
_STARTS_A_PROGRAM = {
    "subprocess",
    "Command",
    "cargo_bin",
    "execSync",
    "execFile",
    "spawnSync",
    "execa",
    "Open3",
}
_FIXTURES = "conftest.py"
_MOST_MODULES = 30


def definitions(term: Term, owner: str = _TOP_LEVEL) -> Iterator[tuple[str, Term]]:
    """Each name with a piece of code that bears on it. A class answers for its constructor and its fields."""
    for statement in statements(term):
        if statement.kind == "marked":
            yield from definitions(statement.parts[-1], owner)
        elif any(
            dotted(mark) == "test" for mark in statement.parts if isinstance(statement, Function)
        ):
            continue
        elif statement.kind == "class":
            if "'test'" not in statement.parts[0].key:
                yield statement.text, statement.having(statement.parts[:2])
                yield from definitions(statement.parts[2], statement.text)
        elif isinstance(statement, Function):
            yield statement.text, statement
            if _CONSTRUCTOR.fullmatch(statement.text) and owner != _TOP_LEVEL:
                yield owner, statement
        elif statement.kind == "assign":
            yield statement.parts[0].text or owner, statement
            yield from _members(statement)
            if owner != _TOP_LEVEL:
                yield owner, statement
        elif statement.kind.endswith("_item") and (
            title := next((p.text for p in statement.parts if p.text), "")
        ):
            yield title, statement
        elif statement.kind not in ("import", "str"):
            yield owner, statement
            yield from _members(statement)


def _members(statement: Term) -> Iterator[tuple[str, Term]]:
    """JavaScript hangs methods on an object in many ways. Each bears on its own name and on the object's."""
    for part in walk(statement):
        if part.kind == "attr" and part.text == "prototype":
            yield part.parts[0].text, statement
        elif isinstance(part, Function) and part.text not in ("", "get", "set"):
            yield part.text, part
        elif part.kind == "pair" and "<function " in part.key:
            yield part.parts[0].text, part


def meaning(term: Term) -> list[str]:
    """The code without its layout, comments, docstrings, own name or choice of local names."""
    parts = list(walk(term, into_functions=True))
    functions = [part for part in parts if isinstance(part, Function)]
    signature = [
        inner
        for function in functions
        for parameter in function.parameters
        for inner in walk(parameter)
    ]
    local = [inner.text for inner in signature[:99]] + [
        p.parts[0].text for p in parts if p.kind in ("assign", "for")
    ]
    numbers = {title: str(index) for index, title in enumerate(dict.fromkeys(local))}
    prose = {
        id(first)
        for function in functions
        for first in statements(function.body)[:-1]
        if first.kind == "str"
    }
    defaults = [inner for inner in signature if inner.kind in LITERALS]
    return [
        f"{part.kind} {numbers.get(part.text, part.text) if part.kind == 'name' else part.text}"
        for part in (*parts, *defaults)
        if id(part) not in prose and part.kind not in ("block", "function")
    ]


class _Side:
    def __init__(self, modules: Iterable[Term]) -> None:
        self.definitions = [found for module in modules for found in definitions(module)]
        self.code: dict[str, list[Term]] = {}
        for title, term in self.definitions:
            self.code.setdefault(title, []).append(term)

    def meaning(self, title: str) -> list[str]:
        return [
            token for tokens in sorted(map(meaning, self.code.get(title, []))) for token in tokens
        ]


class SourceDiff:
    """Nothing is parsed until a changed test asks."""

    def __init__(self, edits: Sequence[FileEdit], base: RepoFiles) -> None:
        product = [
            e for e in edits if not paths.belongs_to_tests(e.path) and not _ELSEWHERE.search(e.path)
        ]
        self._read = [edit for edit in product if paths.language_of(edit.path)]
        self._unread = [
            e for e in product if not paths.language_of(e.path) and not _MANIFEST.search(e.path)
        ]
        self._base = base
        self._vocabulary: dict[str, set[str]] = {}

    @cached_property
    def _before(self) -> _Side:
        return _Side(edit.modules[0] for edit in self._read)

    @cached_property
    def _after(self) -> _Side:
        return _Side(edit.modules[1] for edit in self._read)

    @cached_property
    def _gone(self) -> set[str]:
        return self._before.code.keys() - self._after.code.keys() - {_TOP_LEVEL}

    @cached_property
    def removed(self) -> set[str]:
        """Names that the source no longer has: definitions, modules, and parameters or members gone from it."""
        gone = self._gone | {paths.stem_of(edit.path) for edit in self._read if edit.deleted}
        still = set(self._words_after)
        declared = {
            p.text for _, term in self._before.definitions for p in self._declared(term, still)
        }
        return gone | (declared - still)

    def _declared(self, term: Term, still: set[str]) -> Iterator[Term]:
        if not words(term) <= still:
            for part in walk(term, into_functions=True):
                if isinstance(part, Function):
                    yield from (
                        part,
                        *(
                            inner
                            for p in part.parameters
                            for inner in walk(p)
                            if inner.kind == "name"
                        ),
                    )
                elif not isinstance(term, Function) and part.kind == "name":
                    yield part

    @cached_property
    def thinned(self) -> set[str]:
        """Names that were removed, or that lost one of several definitions."""
        fewer = (
            t
            for t, terms in self._before.code.items()
            if len(terms) > len(self._after.code.get(t, ()))
        )
        return self.removed | {title for title in fewer if self.added and not title[:1].isupper()}

    @cached_property
    def forgotten(self) -> set[str]:
        """Names of any kind that were torn out of the source, such as an option that was dropped."""
        before = Counter(word for edit in self._read for word in WORD.findall(edit.before))
        fewer = (before - self._words_after).items()
        return {
            word
            for word, lost in fewer
            if _is_identifier(word) and (not self._words_after[word] or lost >= 3)
        }

    @cached_property
    def _words_after(self) -> Counter[str]:
        return Counter(word for edit in self._read for word in WORD.findall(edit.after))

    @cached_property
    def dropped_options(self) -> set[str]:
        """Words that a definition acted on until it was cut down, and that the changed source no longer holds."""
        cut = (
            token
            for before, after in self._modified.values()
            if len(after) < len(before)
            for token in before
        )
        options = (token.partition(" ")[2] for token in cut if token.startswith(("str ", "attr ")))
        return {
            word
            for word in options
            if len(word) > 2 and WORD.fullmatch(word) and not self._words_after[word]
        }

    @cached_property
    def added(self) -> set[str]:
        return self._after.code.keys() - self._before.code.keys()

    @cached_property
    def _modified(self) -> dict[str, tuple[list[str], list[str]]]:
        differing = (
            title
            for title, terms in self._before.code.items()
            if self._after.code.get(title, terms) != terms
        )
        pairs = {
            title: (self._before.meaning(title), self._after.meaning(title)) for title in differing
        }
        return {
            title: pair
            for title, pair in pairs.items()
            if pair[0] != pair[1] and not self._only_renames(*pair)
        }

    def _only_renames(self, before: list[str], after: list[str]) -> bool:
        differing = [(a, b) for a, b in zip(before, after, strict=False) if a != b]
        return len(before) == len(after) and all(
            a.partition(" ")[2] in self.renamed for a, _ in differing
        )

    @cached_property
    def renamed(self) -> set[str]:
        bodies = [self._after.meaning(title) for title in self.added]
        return {title for title in self._gone if self._before.meaning(title) in bodies}

    @cached_property
    def succeeded(self) -> set[str]:
        """Definitions that live on under another name, whether or not they changed on the way."""
        heirs = [set(self._after.meaning(title)) for title in self.added]
        gone = {title: set(self._before.meaning(title)) for title in self._gone}
        return {
            title
            for title, was in gone.items()
            if any(len(was & now) > 0.8 * len(was | now) for now in heirs)
        }

    @cached_property
    def _affected(self) -> set[str]:
        return with_users(
            set(self._modified) | (self.removed - self.renamed), self._after.definitions
        )

    @cached_property
    def amputated(self) -> set[str]:
        """Definitions that relied on one that is gone, with nothing new in its place."""
        gone = self._gone - self.renamed
        return (
            with_users(gone, self._before.definitions)
            if len(gone) > len(self.added - self.renamed)
            else set()
        )

    @cached_property
    def _values(self) -> set[str]:
        """Literals that modified code gained or lost."""
        counted = [(Counter(before), Counter(after)) for before, after in self._modified.values()]
        apart = (token for old, new in counted for token in (old - new) + (new - old))
        in_data = re.findall(
            r"\w[\w. ]*\w", "\n".join(f"{edit.added}\n{edit.removed}" for edit in self._unread)
        )
        return {token[4:] for token in apart if token.startswith(("str ", "num "))} | set(in_data)

    def mentions(self, values: set[Term]) -> bool:
        """Whether the change itself holds one of these literals."""
        texts = {
            value.text
            for value in values
            if value.kind != "const" and value.text not in ("", "0", "1")
        }
        if texts & self.added and texts & self.thinned:
            return True
        long = [known for known in self._values if len(known) > 3]
        return bool(texts & self._values) or any(
            k in t or t in k for t in texts if len(t) > 3 for k in long
        )

    def moves(self, values: set[Term]) -> bool:
        """Whether one of these literals turns into another just as a literal of the source did."""
        alike = (
            zip(*sides, strict=True)
            for sides in self._modified.values()
            if len(sides[0]) == len(sides[1])
        )
        swaps = {
            (was, now) for pairs in alike for was, now in pairs if was != now and was[:4] == now[:4]
        }
        return any(_moved(value, *swap) in values - {value} for value in values for swap in swaps)

    def spelled_out(self, term: Term) -> Term:
        """With each constant that the changed source defines replaced by its value."""
        defined = (
            self._after.code.get(term.text, [])
            if term.kind in ("name", "attr") and term.text.isupper()
            else []
        )
        if (
            len(defined) == 1
            and defined[0].kind == "assign"
            and defined[0].parts[1].kind in LITERALS
        ):
            return defined[0].parts[1]
        return term.having(map(self.spelled_out, term.parts)) if term.parts else term

    def alters_anything(self) -> bool:
        return bool(
            self._modified
            or self.removed - self.renamed
            or any(edit.removed for edit in self._unread)
        )

    def reaches(self, used: set[str], test_path: str) -> bool:
        """Whether a test that uses these names can see changed behaviour."""
        if used & self._affected or (used & _STARTS_A_PROGRAM and self.alters_anything()):
            return True
        elsewhere = {
            title
            for title in used
            if title not in self._after.code or _CONSTRUCTOR.fullmatch(title)
        }
        return self.alters_anything() and self._leads_here(self._homes(elsewhere, test_path))

    @cached_property
    def _modules(self) -> dict[str, list[str]]:
        """The unchanged source files, by the word with which other files refer to them."""
        changed = {edit.path for edit in self._read}
        found: dict[str, list[str]] = {}
        for path in (path for path in self._base if paths.is_source(path) and path not in changed):
            stem = paths.stem_of(path)
            found.setdefault(
                _plain(path.split("/")[-2:][0] if stem in _ENTRY_POINTS else stem), []
            ).append(path)
        return found

    def _words(self, path: str) -> set[str]:
        if path not in self._vocabulary:
            self._vocabulary[path] = set(re.findall(r"[\w-]+", decode(self._base.get(path))))
        return self._vocabulary[path]

    def _named_by(self, path: str) -> list[str]:
        """The unchanged modules that a file mentions. Go and Java see their neighbours without saying so."""
        mentioned = {
            _plain(word) for word in (*self._words(path), *re.findall(r"[A-Za-z0-9]+", path))
        }
        beside = path.rpartition("/")[0] if path.endswith(".go") else None
        return [
            module
            for title, modules in self._modules.items()
            for module in modules
            if title in mentioned or module.rpartition("/")[0] == beside
        ]

    def _homes(self, used: set[str], test_path: str) -> list[str]:
        """The unchanged modules from which the test takes these names."""
        near = self._named_by(test_path)[:_MOST_MODULES]
        packages = [path for path in near if paths.stem_of(path) in _ENTRY_POINTS]
        near += [module for path in packages for module in self._named_by(path)][:_MOST_MODULES]
        near += [
            path
            for folder in PurePosixPath(test_path).parents
            if (path := str(folder / _FIXTURES)) in self._base
        ]
        return [
            path
            for path in near
            if used & self._words(path) and used & declared_in(decode(self._base[path]))
        ]

    def _leads_here(self, modules: list[str]) -> bool:
        targets = self._affected | {
            paths.stem_of(edit.path) for edit in (*self._read, *self._unread) if edit.removed
        }
        targets.discard("exports")  # Every CommonJS module has the word.
        for module in modules:
            # A web of modules too large to follow is taken to reach everywhere.
            if len(modules) > _MOST_MODULES or targets & self._words(module):
                return True
            modules += [other for other in self._named_by(module) if other not in modules]
        return False


def _moved(value: Term, was: str, now: str) -> Term:
    if value.kind == was[:3] == "num":
        start, old, new = (
            value_of(Term("num", text)) or 0 for text in (value.text, was[4:], now[4:])
        )
        return number(repr(start - old + new))
    return (
        Term("str", value.text.replace(was[4:], now[4:]))
        if value.kind == was[:3] == "str"
        else value
    )


def declared_in(source: str) -> set[str]:
    return set(WORD.findall(" ".join(map("".join, _DECLARES.findall(source)))))


def _is_identifier(text: str) -> bool:
    """Shaped like a name in code, and not like a word."""
    return bool(re.search(r"_|[a-z][A-Z]|[A-Z]{3}\d", text))


def _plain(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "")
