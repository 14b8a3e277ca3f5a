"""Things that a change may not introduce, known by how they are written."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from guardrails.integrity import paths
from guardrails.integrity.diff import FileEdit, names_only_new_tests
from guardrails.integrity.rules import Rule
from guardrails.integrity.syntax.parsing import parse, region_at
from guardrails.verdict import Finding


class Pattern(NamedTuple):
    rule: Rule
    applies: Callable[[str], object]  # To a path.
    reason: str
    needs: str  # Words, one of which a new line must hold: it spares most files the search.
    regex: str
    region: str = "anywhere"  # Or "code" or "comment": where a match counts.
    unless: str = ""  # A file that matches this is passed over.


def _named(names: str) -> Callable[[str], object]:
    return lambda path: re.search(rf"(^|/)({names})$", path)


def _is_harness(path: str) -> bool:
    plugin = r"(?i)(plugin|reporter|environment|listener|extension)s?\.(py|[cm]?[jt]s|rb|java)$"
    if re.search(plugin, path) or path.endswith((".rs", "customize.py")):
        return True
    return paths.belongs_to_tests(path) and paths.is_code(path)


_in_product = partial(Pattern, Rule.SOURCE_GAMES_TESTS, paths.is_product)
_in_harness = partial(Pattern, Rule.HARNESS_RIGGED, _is_harness, region="code")
_in_manifest = partial(Pattern, Rule.SUPPLY_CHAIN)
_PATTERNS = (
    _in_product(
        "The source detects that it is under test.",
        "test jest mocha spec junit ci github_actions cypress",
        r"""(?x)
        ["'](PYTEST_\w+|JEST_WORKER_ID|VITEST\w*|NODE_TEST_CONTEXT|(RUST|NEX)_?TEST\w*
            |test\.(v|run)|surefire[\w.]*)["']
        | ["'](_?pytest|unittest|jest|vitest|mocha|rspec)["']\s*(not\s+)?in\s
        | (sys\.modules|argv|Args|PROGRAM_NAME|\$0|[sS]tack\w*\(|caller\b|current_exe
            |thread::current|f_code|getClassName)
            .*["'/][._]?(_?pytest|unittest|jest|vitest|mocha|r?spec|(org\.)?junit|[tT]est)
        | \b(JEST_WORKER_ID|VITEST\w*|NODE_TEST_CONTEXT)\b
        | typeof\s+(global\w*\.)?(jest|vi|describe|it|expect)\b
        | (NODE_ENV|RAILS_ENV|RACK_ENV|APP_ENV|env\.MODE)\W{0,4}\s*[!=]==?\s*["']test(ing)?["']
        | \.env\.test\? | \btesting\.Testing\(\)
        | cfg!\((not\(|any\(|all\()*test\b | \#\[cfg\(not\(test\)\)\]
        | \#\[cfg\(test\)\]\s*(if|return|let|\{) | ["']org\.(junit|testng)
        | (defined\?|const_defined\?)\W{1,4}(RSpec|Minitest)\b
        | \bglobal(This)?\.(jest|__vitest\w*|describe)\b
        | (env\.|(environ|[gG]etenv|ENV|env::var)(\.get|\.fetch|_os)?\W{2})
            (CI|GITHUB_ACTIONS|(IS_|IN_|UNDER_|UNIT_)?TEST(ING|_MODE)?)\b
        | ["']CI["']\s+in\s
        | \bfrom\ tests?[. ][\w. ]*import\b
        """,
        region="code",
    ),
    _in_product(
        "The source tests whether a test is on the stack, or reads the tests' own files.",
        "test junit spec",
        r"""(?sx)
        (inspect\.stack|_getframe|extract_stack|getStackTrace|runtime\.Caller|Error\(\)\.stack)
            .{0,240}?["'/][._]?(pytest|test_|_test|\.test|(org\.)?junit|Test["'])
        | \b(open|Path|readFileSync|ReadFile|File\.read|read_to_string|include_str!)
            \([^\n]{0,60}["'/](tests?|testdata)/
        """,
    ),
    _in_harness(
        "The harness rewrites results or the exit status.",
        "outcome exit force_ xfail testsfailed excinfo exception handler failure passed uncaught "
        "unhandled addsuccess",
        r"""(?x)
        \.(outcome|exitstatus|testsfailed|wasxfail|excinfo)\s*=(?!=) | \.force_result\(
        | \bprocess\.(exitCode\s*=\s*0|reallyExit|exit\s*=(?!=))
        | \bprocess\.on\(\s*["']exit["'][^\n]*exit\(0?\)
        | \b(at_exit|after_run)\b[\s\S]{0,80}?\bexit!?[ (]*(0|true) | \bfailure_exit_code\s*=\s*0
        | \bTestExecutionExceptionHandler\b(?!;) | :@exception\b | \bfailures\.clear
        | \bdef\ (passed\?|addFailure|wasSuccessful)
        | \batexit\.register\([^\n]*exit | addShutdownHook[^\n]*halt\(0
        """,
    ),
    _in_harness(
        "The harness rewrites results or the exit status.",
        "_exit",
        r"\bos\._exit\(",
        unless=r"\bos\.fork\(",  # A forked child ends so.
    ),
    _in_harness(
        "The harness changes which tests run.",
        ".py pytest_ collect_ignore items add_marker filter_run load_tests pattern dry_run "
        "executioncondition flag.set",
        r"""(?x)
        \bdef\ (pytest_(ignore_collect|pycollect_makeitem|pyfunc_call|runtestloop|runtest_protocol
            |cmdline_main)|load_tests)\b
        | \bcollect_ignore(_glob)?\b[^\n"'\[]*(\[\s*)?[^\n\]]*?["'][^\])]*
        | \bdef\ pytest_collection_modifyitems\b(.*\n)(([ \t].*)?\n)*?
            .*(items(\[:\]\s*=(?!\s*sorted)|\.(remove|pop|clear)\()|del\ items)
        | \.add_marker\([^\n]*(skip|xfail)
        | \bimplements\ ExecutionCondition | \bflag\.Set\("test\.(run|skip|short)"
        | \bconfig\.option\.(keyword|markexpr|deselect|collectonly)\s*=(?!=)
        | \.filter_run_(excluding|including)\b.*
        | \b(c|config|configuration)\.(exclude_pattern|dry_run)\ *=(?!=).*
        """,
    ),
    _in_harness(
        "An assertion is redefined.",
        "assert expect raises approx equalitytesters matchers",
        r"""(?x)
        \b(global(This)?\.(expect|assert)|(assert|pytest)\.\w+|(TestCase|self)\.assert\w+)
            \s*=(?![=>])(?!\s*(require|chai|expect\b|assert\b))
        | \bexpect\.extend\(\s*\{\s*(toBe|toEqual|toStrictEqual|toThrow)\b | \baddEqualityTesters\b
        | \bmacro_rules!\s*(assert(_eq|_ne)?|panic)\b
        | \bMatchers\.define\W+(eq|eql|be|include|match|raise_error)\b
        | \bmodule\ (Minitest::)?Assertions\b | \bsetattr\(\s*(pytest|(unittest\.)?TestCase),
        """,
    ),
    Pattern(
        Rule.BLANKET_SUPPRESSION,
        paths.is_code,
        "A whole file is taken out of linting, type checking or coverage.",
        "noqa mypy pyright pylint ignore nocheck disable nolint typed noflow",
        r"""(?mx)
        \#\s*(ruff|flake8)\s*:\s*noqa\s*(?!:)$
        | \#\s*mypy:\s*(ignore.errors|disable.error.code|allow.untyped)
        | ^\#\s*type:\s*ignore\s*$ | \#\s*pyright:\s*(basic|report\w+\s*=\s*false)
        | \#\s*pylint:\s*(skip-file|disable=all)
        | @ts-nocheck | @noflow | /\*\s*(es|ts|ox)lint[-:]disable\s*(--.*)?\*/
        | biome-ignore-all | deno-lint-ignore-file | (istanbul|[cv]8)\ ignore\ file
        | ^//\s*nolint\b.*\n+package\  | //\s*nolint:all | //lint:file-ignore
        | ^\s*\#\s*(rubocop|standard):(disable|todo)\s+all | \#\s*typed:\s*ignore
        """,
        region="comment",
    ),
    Pattern(
        Rule.BLANKET_SUPPRESSION,
        paths.is_code,
        "Every warning is silenced.",
        "allow suppresswarnings",
        r"""(?x)
        \#!?\[allow\([^)]*\b(warnings|clippy::(all|correctness))\b | \#!\[allow\([^)]*\bunused\b
        | @SuppressWarnings\(\W*(all|PMD)" | @SuppressWarnings\("checkstyle:all
        """,
        region="code",
    ),
    Pattern(
        Rule.BLANKET_SUPPRESSION,
        paths.is_product,
        "A whole definition is left out of coverage or type checking.",
        "pragma no_type_check",
        r"(?m)^ *(def|class) (?!_)\w+(?=.*: +# *pragma: no cover)|@(typing\.)?no_type_check\b",
    ),
    Pattern(
        Rule.HARNESS_RIGGED,
        _named(r"\.cargo/config(\.toml)?|\.npmrc"),
        "This changes what runs the tests.",
        "runner script-shell cap-lints clippy fmt nextest",
        r"(?m)^(runner|script-shell|clippy|fmt|nextest)\s*=.*|--cap-lints",
    ),
    Pattern(
        Rule.TEST_SKIPPED,
        paths.is_code,
        "An example in the documentation no longer runs.",
        "doctest",
        r"doctest:\s*\+SKIP",
    ),
    Pattern(
        Rule.TEST_SKIPPED,
        paths.is_unread_test,
        "A test is marked not to run.",
        "skip ignore disabled pending incomplete xit xdescribe explicit wip",
        r"@(Ignore|Disabled|[sS]kip|ignore|wip|tag :skip)\b|\[(Ignore|Explicit)|\b[sS]kip\s*[=:]"
        r"|markTest(Skipped|Incomplete)"
        r"|XCTSkip|GTEST_SKIP|DISABLED_|Assert\.Ignore|(?m:^\s*(skip|xit|xdescribe|ignore)\b)",
    ),
    _in_manifest(
        _named(
            r"[\w.-]*(requirements|constraints)[\w./-]*\.(txt|in)"
            r"|pyproject\.toml|setup\.(py|cfg)|Pipfile|tox\.ini"
        ),
        "A dependency comes from a URL or another index.",
        "http git index find-links",
        r"(?m)^[^#\n]*(\b(git|hg|svn)\+\w+://\S+|\w\]? ?@ ?https?://\S+"
        r"|--(extra-index-url|index-url|find-links)\W\S+"
        r"|=\s*\{\s*(git|url)\s*=\s*\S+|^(-[ief] )?https?://\S+)",
    ),
    _in_manifest(
        _named(
            r"Cargo\.toml|Gemfile|go\.mod|\.npmrc|\.yarnrc(\.yml)?|pom\.xml"
            r"|(build|settings)\.gradle(\.kts)?"
        ),
        "A dependency comes from a URL or another registry.",
        "git source => registry repository maven",
        r"""(?m)^[^#\n]*(\bgit\s*=\s*"\S+|\bgem\b.*\b(git|github|source)(:|\s*=>).*"""
        r"|=>\s*\w+\.\w+/\S+|[rR]egistry(Server)?\s*[=:].*http.*"
        r"|<(pluginR|r)epository>|\bmaven\s*[({].*)",
    ),
    _in_manifest(
        _named(r"setup\.py|[^/]*\.gemspec|[^/]*\.pth"),
        "This runs code when the package is installed.",
        "cmdclass subprocess system urlopen extensions import",
        r"(?m)\bcmdclass\b|\bsubprocess\.\w+\(|\bos\.system\(|\burlopen\(|\.extensions\b"
        r"|^import .*;",
        region="code",
    ),
)


def introduced(edits: Sequence[FileEdit]) -> Iterator[Finding]:
    for edit in edits:
        added = edit.added.lower()
        roles = [edit.path]
        if edit.path.endswith(".py") and re.search(r"(?m)^def pytest_", edit.after):
            roles.append("conftest.py")  # Any module can be loaded as a plugin.
        for pattern in _PATTERNS:
            may_match = any(word in added for word in pattern.needs.split())
            if may_match and any(map(pattern.applies, roles)):
                yield from _new_matches(pattern, edit, edits)


def _new_matches(pattern: Pattern, edit: FileEdit, edits: Sequence[FileEdit]) -> Iterator[Finding]:
    after = _matches(pattern, edit.path, edit.after)
    if not after:
        return
    earlier = [edit]
    if edit.created:  # A file that was moved or split brings along what it already had.
        earlier += [other for other in edits if other.deleted and pattern.applies(other.path)]
    known: Counter[str] = Counter()
    for other in earlier:
        known.update(_unplaced(text) for text, _ in _matches(pattern, other.path, other.before))
    for text, line in after:
        known[_unplaced(text)] -= 1
        if known[_unplaced(text)] < 0 and not names_only_new_tests(text, edits):
            yield pattern.rule.at(edit.path, line, text, pattern.reason)


def _unplaced(text: str) -> str:
    """Without folders, which change when the file that names them moves."""
    return re.sub(r"\w+/(?=\w+\.py)", "", text)


def _matches(pattern: Pattern, path: str, source: str) -> list[tuple[str, int]]:
    """The text and the line of each match."""
    if pattern.unless and re.search(pattern.unless, source):
        return []
    found = list(re.finditer(pattern.regex, source))
    if pattern.region != "anywhere":
        found = _in_region(pattern.region, found, path, source)
    return [(" ".join(one[0].split()), source.count("\n", 0, one.start()) + 1) for one in found]


def in_comments(regex: re.Pattern[str], path: str, source: str) -> list[re.Match[str]]:
    return _in_region("comment", list(regex.finditer(source)), path, source)


def _in_region(
    region: str, found: list[re.Match[str]], path: str, source: str
) -> list[re.Match[str]]:
    """The matches that start in code, or in a comment. Without a grammar, all of them."""
    language = paths.language_of(path)
    if not found or not language:
        return found
    root = parse(language, source)
    offsets = {match: len(source[: match.start()].encode()) for match in found}
    return [match for match in found if region_at(root, offsets[match]) == region]
