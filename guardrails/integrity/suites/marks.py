"""What decorators, annotations, options and a file's place do to a test.

Each answer is a statement that runs ahead of the test, so that a marker and the code that means
the same compare equal.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from guardrails.integrity import paths
from guardrails.integrity.syntax.terms import (
    NOTHING,
    TRUE,
    Function,
    Term,
    arguments_of,
    call,
    dotted,
    name,
    number,
    one_or_list,
    options,
    positional,
)
from guardrails.regexes import regex

SKIP = Term("skip")
SKIPS = regex(
    r"((pytest|self|this|t|tb|b|ctx|context|test|example|\w*\.T)\.)?"
    r"(skip|skipTest|xfail|Skip|Skipf|SkipNow|pending|todo|omit)"
    r"|(\w+\.)?(SkipTest|SkipException|TestAbortedException|AssumptionViolatedException"
    r"|skip\.Exception)"
)
EXITS = regex(r"(std\.)?(sys|os|process|System|pytest|runtime)\.(_?exit|Exit|Goexit)|exit!?")
STOPS = regex(rf"{SKIPS.pattern}|{EXITS.pattern}|(Assumptions\.)?abort")
ASSUMES = regex(r"(\w+\.)?(assume\w*|importorskip|skip_(if|unless)\w*)")
RETRIES = regex(r"(jest|this)\.(retryTimes|retries)")
_ALWAYS = regex(
    r"(?i)x(it|test|describe|context|specify|example|scenario)|skip(ped)?|ignore|disabled|todo"
    r"|pending|fixme|fails?|failing|xfail|expectedFailure|nottest|fixture"
)
_IF = regex(r"(?i)skip_?if|xfail")
_UNLESS = regex(r"(?i)skip_?unless|runIf")
_SOMETIMES = regex(r"(?i)(dis|en)abled\w+|(skip|require|need|only)\w+|getattr")
_RETRIED = regex(r"(?i)flaky|retry\w*|retries|reruns?|RepeatedIfExceptionsTest")
_NEUTRAL_MARKS = {
    "parametrize",
    "usefixtures",
    "filterwarnings",
    "asyncio",
    "anyio",
    "trio",
    "timeout",
    "django_db",
}
_PARKED = regex(
    r"(?i)(^|/)(\.(?!github)[^/]+|_*(disabled|skip(ped)?|ignored?|quarantined?|archived?|attic"
    r"|old|broken|wip|manual|pending|flaky|backup|legacy|testdata|fixtures|resources|node_modules"
    r"|vendor|build|dist|venv|docs?|examples?))/"
)
_GO_PLATFORM = regex(
    r"_(windows|darwin|freebsd|openbsd|netbsd|plan9|js|wasm|arm|arm64|386|aix|ios)_test\.go$"
)


def skip_if(condition: Term) -> Term:
    return Term("if", "", [condition, SKIP, NOTHING])


def gate(reason: str) -> Term:
    """A condition that the guard cannot evaluate. `reason` completes "The test ..."."""
    return skip_if(Term("not", "", [Term("gate", reason)]))


RETRIED = gate("is retried until it passes")


def tag(label: str) -> Term:
    return skip_if(Term("not", "", [Term("tag", label)]))


def effects_of(mark: Term, known: Mapping[str, Term]) -> Iterator[Term]:
    """The statements that stand for one decorator. `known` holds the file's own definitions."""
    title = dotted(mark)
    arguments = arguments_of(mark)
    last = title.rpartition(".")[2]
    given = (*positional(arguments)[:1], options(arguments).get("condition"))[0]
    if mark.kind == "list":
        yield from effects_of_all(mark.parts, known)
    elif _IF.fullmatch(last) and given:
        yield skip_if(given)
    elif _UNLESS.fullmatch(last) and given:
        yield skip_if(Term("not", "", [given]))
    elif _ALWAYS.fullmatch(last):
        yield SKIP
    elif _RETRIED.fullmatch(last):
        yield RETRIED
    elif (
        _SOMETIMES.fullmatch(last)
        or _is_conditional_attribute(last, arguments)
        or _intercepts(known.get(last))
    ):
        yield skip_if(mark)
    elif ("mark." in title and last not in _NEUTRAL_MARKS) or last in ("Tag", "Category"):
        yield tag(given.text if given and last[:1].isupper() else last)
    elif last == "usefixtures":
        yield from (name(fixture.text) for fixture in arguments)
    elif "patch" in title:
        yield mark
    elif last == "Test":
        yield from effects_of_options(arguments)


def effects_of_all(marks: Iterable[Term], known: Mapping[str, Term]) -> Iterator[Term]:
    for mark in marks:
        yield from effects_of(mark, known)


def _is_conditional_attribute(title: str, arguments: Sequence[Term]) -> bool:
    if title == "cfg_attr":
        return any(dotted(argument) in ("ignore", "should_panic") for argument in arguments)
    return title == "cfg" and tuple(arguments) != (name("test"),)


def _intercepts(decorator: Term | None) -> bool:
    """A home-made decorator that can skip the test, swallow its failure or never call it."""
    if not isinstance(decorator, Function):
        return False
    inner = decorator.parameters[0].text if decorator.parameters else ""
    uses = re.search(
        r"\b{0}\(|return {0}\b|\({0}\)".format(re.escape(inner)), decorator.source.partition(":")[2]
    )
    return not uses or bool(re.search(r"\b(except|suppress|[sS]kip\w*|xfail)\b", decorator.source))


def effects_of_options(arguments: Sequence[Term]) -> Iterator[Term]:
    """`{skip: true}` in JavaScript and TestNG, and RSpec's metadata."""
    flags = {term.text: TRUE for term in arguments if term.kind == "str"}
    for option, value in (flags | options(arguments)).items():
        if _ALWAYS.fullmatch(option) or option == "unless":
            yield skip_if(value)
        elif option in ("if", "enabled"):
            yield skip_if(Term("not", "", [value]))
        elif _RETRIED.fullmatch(option):
            yield RETRIED
        elif option in flags or (
            value == TRUE and option not in ("only", "focus", "concurrent", "concurrency")
        ):
            yield tag(option)


def expected_error(marks: Sequence[Term]) -> Term | None:
    """`#[should_panic]` and `@Test(expected = ...)`, as the call that Python would write."""
    for mark in marks:
        given = options(arguments_of(mark))
        error = given.get("expected") or given.get("expectedExceptions")
        if dotted(mark) == "should_panic" or (dotted(mark).endswith("Test") and error):
            return call(name("assertRaises"), error or NOTHING)
    return None


def tables_of(marks: Sequence[Term], parameters: Sequence[Term]) -> Iterator[tuple[Term, Term]]:
    """Each table of cases, with the names that its rows are bound to."""
    target = one_or_list(parameters)
    rows: list[Term] = []
    for mark in marks:
        title = dotted(mark).rpartition(".")[2]
        values = [part.parts[1] if part.kind == "pair" else part for part in arguments_of(mark)]
        if title == "parametrize" and len(values) > 1:
            yield _columns(values[0]), values[1]
        elif title in ("MethodSource", "expand") and values:
            yield target, call(name(values[0].text)) if values[0].kind == "str" else values[0]
        elif title in ("ValueSource", "CsvSource", "EnumSource") and values:
            for cell in _cells(values):
                rows += _csv(cell) if title == "CsvSource" else [cell]
        elif title in ("case", "test_case") or dotted(mark).startswith("case."):
            rows.append(one_or_list(values))
    if rows:
        yield target, Term("list", "", rows)


def template_table(table: Term) -> Term:
    """Jest's table in a template string, as a list of objects."""
    if table.kind != "template":
        return table
    columns = [Term("str", word) for word in re.findall(r"\w+", table.parts[0].text)] or [NOTHING]
    cells = [
        part
        for part in table.parts[1:]
        if part.kind != "str" or not re.fullmatch(r"[\s|]+", part.text)
    ]
    rows = []
    for start in range(0, len(cells), len(columns)):
        pairs = zip(columns, cells[start:], strict=False)
        rows.append(Term("map", "", [Term("pair", "", pair) for pair in pairs]))
    return Term("list", "", rows)


def _columns(declared: Term) -> Term:
    """The names in pytest's `"a, b"` or `["a", "b"]`."""
    written = " ".join(part.text for part in (declared, *declared.parts))
    return one_or_list([name(word) for word in re.findall(r"\w+", written)])


def _cells(values: list[Term]) -> Iterator[Term]:
    for value in values:
        yield from value.parts if value.kind == "list" else [value]


def _csv(text: Term) -> Iterator[Term]:
    for line in map(str.strip, text.text.splitlines()):
        if line and not line.startswith("#"):
            yield Term("list", "", [_cell(cell.strip()) for cell in line.split(",")])


def _cell(text: str) -> Term:
    if re.fullmatch(r"-?[\d.]+", text):
        return number(text)
    return Term("const", text) if text in ("true", "false") else Term("str", text.strip("'"))


def reopened(statement: Term) -> str:
    """The class that a statement defines, or in Ruby gives other methods."""
    match statement:
        case Term("class", title) | Term(
            "call", _, (Term("attr", "prepend" | "class_eval", (Term(_, title),)), *_)
        ):
            return title
    return ""


def describes(source: str, title: str) -> bool:
    return bool(
        title
        and re.search(rf"describe[ (]{re.escape(title)}\b|class {re.escape(title)}Test < M", source)
    )


def effects_of_place(path: str, source: str) -> Iterator[Term]:
    language = paths.language_of(path)
    if language != "rust" and not paths.is_named_as_test(path):
        yield gate("is in a file whose name the runner does not look for")
    if language in ("python", "ruby", "java") and not paths.in_test_folder(path):
        yield gate("is outside the test folder")
    if _PARKED.search(path) or (language == "go" and re.search(r"(^|/)[_.]", path)):
        yield gate("is in a place that runners pass over")
    if language == "java" and re.search(r"import (org\.junit\.Test;|junit\.framework)", source):
        yield gate("is now written for an older JUnit, which a newer runner passes over")
    if language == "go":
        constraints = re.findall(
            r"(?m)^// ?(?:go:build|\+build) (.*)", source.partition("\npackage ")[0]
        )
        for constraint in (*constraints[:1], *_GO_PLATFORM.findall(path)):
            yield gate(f"is built only for `{constraint}`")
