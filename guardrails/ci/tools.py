"""The one table of checking tools, and what a task's name says when its tools are unknown.

A tool added to `TOOLS` is found by the profile and protected by the guard.
"""

import re
from dataclasses import dataclass
from functools import cache

from guardrails.ci.shell import ShellCall


@dataclass(frozen=True)
class CheckTool:
    """A test runner, linter, type checker or compiler."""

    ecosystem: str  # Empty when Frankie cannot set it up, and only the guard cares about it.
    kind: str
    pattern: str  # Matches the start of a call.
    plain: str  # The usual form, for when the repository's own cannot be used.
    # False when the repository's form needs a network, or a program that is not installed.
    as_written: bool = True
    # False when only its name or its place suggests a linter. Its package's name is then unknown.
    known: bool = True

    @property
    def reads_prose(self) -> bool:
        prose_linters = ("codespell", "typos", "cspell", "yamllint", "markdownlint", "interrogate")
        return self.plain.startswith(prose_linters)

    @property
    def program(self) -> str:
        return self.plain.removeprefix("python -m ").split()[0]

    @property
    def name(self) -> str:
        """The program with its subcommand, such as `go test`."""
        command = re.sub(r"^python (-m )?", "", self.plain)
        return re.split(r" (?![a-z][\w:-]*(?: |$))", command)[0]


def _programs(ecosystem: str, kind: str, *plain_forms: str) -> list[CheckTool]:
    """Tools that are known by their program alone, whatever follows it."""
    return [CheckTool(ecosystem, kind, plain.split()[0], plain) for plain in plain_forms]


def _subcommands(ecosystem: str, kind: str, *commands: str) -> list[CheckTool]:
    return [CheckTool(ecosystem, kind, command, command) for command in commands]


def _replaced(ecosystem: str, kind: str, pattern: str, plain: str) -> CheckTool:
    """A tool for which Frankie runs `plain`, as the repository's form cannot work offline."""
    return CheckTool(ecosystem, kind, pattern, plain, as_written=False)


_CARGO = r"(?:cargo|cross)(?: \+\S+| --?\S+)*"
_CARGO_PLUGIN = rf"{_CARGO} (?:hack|minimal-versions|all-features)\b.*"
_CARGO_RUNNER = rf"{_CARGO} (?:nextest run|llvm-cov|tarpaulin|insta test)"
_MAVEN = r"mvnw?(?: \S+)*?"
_MAVEN_NO_TESTS = rf"(?=.*-D ?(?:skipTests|maven.test.skip)(?!=f)){_MAVEN}"
_GRADLE = r"gradlew?(?: \S+)*? (?:\S*:)?"
_GRADLE_LINT = rf"{_GRADLE}(?:(?:spotless|ktlint)Check|checkstyle\w+|detekt)"
_DJANGO = r"(?:python[\d.]* (?:\S+ )*)?\S*manage\.py test"
_MINITEST = r"ruby(?: \S+)*? (?:-I ?\S*test|(?:test|spec)/\S+\.rb)|minitest"
_PYTHON_BUILD = "python -m build --no-isolation"
_MAVEN_BUILD = "mvn package -DskipTests"

# The first entry that matches a call wins.
TOOLS = (
    CheckTool("python", "test", r"py\.?test", "python -m pytest"),
    CheckTool("python", "test", "unittest", "python -m unittest discover"),
    CheckTool("python", "test", _DJANGO, "python manage.py test"),
    _replaced("python", "test", "hatch test", "python -m pytest"),
    CheckTool("python", "lint", "ruff format", "ruff format --check ."),
    CheckTool("python", "lint", r"ruff(?! --version)|hatch fmt", "ruff check ."),
    *_programs("python", "lint", "black --check .", "isort --check-only .", "flake8"),
    *_programs("python", "lint", "pylint --recursive=y .", "codespell", "yamllint ."),
    *_programs("python", "lint", "pycodestyle", "pydocstyle", "pyflakes .", "bandit -r ."),
    *_programs("python", "lint", "typos", "interrogate", "vulture", "djlint ."),
    *_programs("python", "typecheck", "mypy .", "pyright", "basedpyright"),
    *_programs("python", "typecheck", "ty check", "pyrefly check"),
    _replaced("python", "build", r"(?:pyproject-)?build(?= -| \.|$)", _PYTHON_BUILD),
    _replaced("python", "build", r"(?:uv|poetry|hatch|pdm|flit) build", _PYTHON_BUILD),
    CheckTool("node", "lint", "biome lint", "biome lint ."),
    CheckTool("node", "lint", "biome format", "biome format ."),
    *_programs("node", "lint", "eslint .", "prettier --check .", "biome check .", "oxlint"),
    *_programs("node", "lint", "oxfmt --check", "xo", "standard", "stylelint '**/*.css'"),
    *_programs("node", "lint", "dprint check", "knip", "tslint -p .", "jshint ."),
    *_programs("node", "lint", "markdownlint-cli2", "markdownlint .", "cspell ."),
    *_programs("node", "lint", "ts-standard", "gts lint"),
    *_subcommands("node", "lint", "next lint"),
    CheckTool("node", "typecheck", "tsc|tsgo", "tsc --noEmit"),
    *_programs("node", "typecheck", "vue-tsc --noEmit", "svelte-check", "tsd", "flow check"),
    *_programs("node", "typecheck", "tstyche", "dtslint"),
    CheckTool("node", "test", r"vitest(?! bench)", "vitest run"),
    CheckTool("node", "test", r"_?mocha", "mocha"),
    *_programs("node", "test", "jest", "ava", "tap", "tape test/*.js", "jasmine", "uvu"),
    *_programs("node", "test", "borp", "qunit"),
    CheckTool("node", "test", r"(?:node|tsx) (?:\S+ )*--test", "node --test"),
    CheckTool("node", "test", r"(?:react-scripts|craco) test", "react-scripts test"),
    *_subcommands("node", "test", "bun test"),
    *_subcommands("node", "build", "vite build", "next build", "nuxt build", "astro build"),
    *_subcommands("node", "build", "ng build"),
    *_programs("node", "build", "webpack", "rollup -c", "tsup", "tsdown", "unbuild"),
    CheckTool("go", "test", "go test(?!.* -(?:bench|fuzz))", "go test ./..."),
    _replaced("go", "test", "gotestsum|ginkgo|richgo test", "go test ./..."),
    CheckTool("go", "build", "go build", "go build ./..."),
    CheckTool("go", "lint", "go vet", "go vet ./..."),
    _replaced("go", "lint", "gofmt|go fmt", "gofmt -l . | (! grep .)"),
    *_subcommands("go", "lint", "golangci-lint run"),
    CheckTool("go", "lint", "staticcheck", "staticcheck ./..."),
    _replaced("rust", "test", _CARGO_RUNNER, "cargo test --workspace"),
    _replaced("rust", "test", rf"{_CARGO_PLUGIN} test", "cargo test --workspace"),
    _replaced("rust", "lint", rf"{_CARGO_PLUGIN} clippy", "cargo clippy --workspace"),
    _replaced("rust", "typecheck", rf"{_CARGO_PLUGIN} check", "cargo check --workspace"),
    _replaced("rust", "build", rf"{_CARGO_PLUGIN} build", "cargo build --workspace"),
    CheckTool("rust", "test", rf"{_CARGO} test(?!.* --no-run)", "cargo test --workspace"),
    CheckTool("rust", "lint", rf"{_CARGO} clippy", "cargo clippy --workspace"),
    CheckTool("rust", "lint", rf"{_CARGO} fmt", "cargo fmt --all --check"),
    _replaced("rust", "lint", "rustfmt", "cargo fmt --all --check"),
    CheckTool("rust", "typecheck", rf"{_CARGO} check", "cargo check --workspace"),
    CheckTool("rust", "build", rf"{_CARGO} build", "cargo build --workspace"),
    CheckTool("maven", "lint", rf"{_MAVEN} spotless:check", "mvn spotless:check"),
    CheckTool("maven", "lint", rf"{_MAVEN} checkstyle:check", "mvn checkstyle:check"),
    CheckTool("maven", "build", rf"{_MAVEN_NO_TESTS} (?:verify|package|install)", _MAVEN_BUILD),
    CheckTool("maven", "test", rf"{_MAVEN} (?:test|verify|package|install)", "mvn test"),
    CheckTool("maven", "build", rf"{_MAVEN} (?:test-)?compile", _MAVEN_BUILD),
    CheckTool("gradle", "build", rf"(?=.* -x (?:test|check)\b){_GRADLE}build", "gradle assemble"),
    CheckTool("gradle", "test", rf"{_GRADLE}(?:build|check|test\w*|\w+Test)", "gradle test"),
    CheckTool("gradle", "lint", _GRADLE_LINT, "gradle check -x test"),
    CheckTool("gradle", "build", rf"{_GRADLE}(?:assemble\w*|jar|compile\w+)", "gradle assemble"),
    *_programs("ruby", "test", "rspec", "cucumber"),
    CheckTool("ruby", "test", r"rails (?:\S+ )*?test", "rails test"),
    CheckTool("ruby", "test", _MINITEST, "rake test"),
    *_programs("ruby", "lint", "rubocop", "standardrb", "erb_lint --lint-all", "haml-lint"),
    *_programs("ruby", "lint", "brakeman"),
    *_programs("ruby", "typecheck", "srb tc", "steep check"),
    *_programs("", "test", "phpunit", "ctest"),
    *_subcommands("", "test", "deno test", "dotnet test", "swift test", "mix test"),
    *_subcommands("", "test", "playwright test", "bazel test"),
    *_programs("", "lint", "shellcheck"),
    *_subcommands("", "coverage", "coverage report", "nyc check-coverage", "c8 check-coverage"),
)

_LONGEST_LINE = 500
_NO_CHECK = re.compile(
    r" (?:--version|-V$|--help|--init|--install-types$|--collect-only|--watch(?:All)?(?![=\w]))"
)
_KIND_BY_NAME = {
    "typecheck": r"type-?checks?|typing|types|tsc|mypy",
    "lint": r"lint\w*|style|(?:fmt|format)[-_:]?check|check[-_:]?(?:fmt|format\w*)"
    r"|rubocop|standard",
    "test": r"(?:run|unit)?tests?|specs?|unit",
    "build": r"build|compile",
}
_LINT_IN_CI = re.compile(r"(?i)lint|style|format|fmt|static.?(?:anal|check|code)|quality|spell")
_OTHER_IN_CI = re.compile(r"(?i)(?<![a-z])(?:test|build|install|set ?up|generat|upload|report)")
_COSTLY = re.compile(
    r"(?i)(?<![a-z])(?:e2e|end.to.end|integration|bench\w*|fuzz\w*|docs?|documentation"
    r"|(?<!build.)browsers?"  # A bundle for browsers needs none, and tests may import it.
    r"|playwright|cypress|smoke|stress|perf|docker|watch|storybook|examples?|website|miri|wasm\w*"
    r"|valgrind|[amt]san|codeql|downstream|size)(?![a-z])"
)


def any_tool_of(call: ShellCall) -> CheckTool | None:
    """The entry of `TOOLS` that a call runs."""
    if asks_for_no_check(call) or call.words[0].endswith("/build"):
        return None
    for tool in TOOLS:
        if command_words(tool, call):
            return tool
    return None


def tool_of(call: ShellCall) -> CheckTool | None:
    """The tool that a call runs, if it is one that Frankie can set up."""
    tool = any_tool_of(call)
    return tool if tool and tool.ecosystem else None


def command_words(tool: CheckTool, call: ShellCall) -> list[str]:
    """The first words of the call, which make it a call of this tool. Empty if it is none."""
    found = _compiled(tool.pattern).match(call.line[:_LONGEST_LINE])
    return found[0].split() if found else []


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern})(?= |$)")


def asks_for_no_check(call: ShellCall) -> bool:
    return bool(_NO_CHECK.search(call.line))


def purpose_in_ci(name: str, otherwise: str = "") -> str:
    """The kind of check that a job or a step is named for.

    Only lint is told by name: an unknown program cannot stand for a build or for the tests.
    """
    if _OTHER_IN_CI.search(name):
        return ""
    return "lint" if _LINT_IN_CI.search(name) else otherwise


def kind_by_name(name: str) -> str:
    """The kind of check that a task is named for, or nothing."""
    for kind, words in _KIND_BY_NAME.items():
        if re.search(rf"(?<![a-z])(?:{words})(?![a-z])", name):
            return kind
    return ""


def is_costly(name: str) -> bool:
    """Whether a job or a task sounds like one that is left to CI."""
    return bool(_COSTLY.search(name))
