"""The checking tools that Frankie knows, and what a task's name says when its tools are unknown."""

import re
from dataclasses import dataclass

from guardrails.ci.shell import ShellCall


@dataclass(frozen=True)
class CheckTool:
    ecosystem: str
    kind: str
    pattern: str  # Matches the start of a call.
    plain: str  # The usual form, for when the repository's own cannot be used.
    as_written: bool = True  # False when the repository's form needs a network, or a program that is not installed.
    known: bool = True  # False when only its name or its place suggests a linter. Its package's name is then unknown.

    @property
    def reads_prose(self) -> bool:
        return bool(
            re.match(r"codespell|typos|cspell|yamllint|markdownlint|interrogate", self.plain)
        )

    @property
    def program(self) -> str:
        return self.plain.removeprefix("python -m ").split()[0]


def _named(ecosystem: str, kind: str, *plain_forms: str) -> list[CheckTool]:
    return [CheckTool(ecosystem, kind, plain.split()[0], plain) for plain in plain_forms]


_CARGO = r"(?:cargo|cross)(?: \+\S+| --?\S+)*"
_CARGO_PLUGIN = rf"{_CARGO} (?:hack|minimal-versions|all-features)\b.*"
_MAVEN, _GRADLE = r"mvnw?(?: \S+)*?", r"gradlew?(?: \S+)*? (?:\S*:)?"
_SKIPS_TESTS = r"(?=.*-D ?(?:skipTests|maven.test.skip)(?!=f))"

TOOLS = (
    CheckTool("python", "test", r"py\.?test", "python -m pytest"),
    CheckTool("python", "test", "unittest", "python -m unittest discover"),
    CheckTool("python", "test", r"(?:python[\d.]* (?:\S+ )*)?\S*manage\.py test", "python manage.py test"),
    CheckTool("python", "test", r"hatch test", "python -m pytest", as_written=False),
    CheckTool("python", "lint", "ruff format", "ruff format --check ."),
    CheckTool("python", "lint", r"ruff(?! --version)|hatch fmt", "ruff check ."),
    *_named("python", "lint", "black --check .", "isort --check-only .", "flake8", "pylint --recursive=y ."),
    *_named("python", "lint", "codespell", "yamllint .", "pycodestyle", "pydocstyle", "pyflakes .", "bandit -r ."),
    *_named("python", "lint", "typos", "interrogate", "vulture", "djlint ."),
    *_named("python", "typecheck", "mypy .", "pyright", "basedpyright", "ty check", "pyrefly check"),
    CheckTool("python", "build", r"(?:pyproject-)?build(?= -| \.|$)", "python -m build --no-isolation", as_written=False),
    CheckTool("python", "build", r"(?:uv|poetry|hatch|pdm|flit) build", "python -m build --no-isolation", as_written=False),
    *(CheckTool("node", "lint", f"biome {verb}", f"biome {verb} .") for verb in ("lint", "format")),
    *_named("node", "lint", "eslint .", "prettier --check .", "biome check .", "oxlint", "oxfmt --check", "xo"),
    *_named("node", "lint", "standard", "stylelint '**/*.css'", "dprint check", "knip", "tslint -p .", "jshint ."),
    *_named("node", "lint", "markdownlint-cli2", "markdownlint .", "cspell .", "ts-standard", "gts lint"),
    CheckTool("node", "lint", "next lint", "next lint"),
    CheckTool("node", "typecheck", "tsc|tsgo", "tsc --noEmit"),
    *_named("node", "typecheck", "vue-tsc --noEmit", "svelte-check", "tsd", "flow check", "tstyche", "dtslint"),
    CheckTool("node", "test", r"vitest(?! bench)", "vitest run"),
    CheckTool("node", "test", r"_?mocha", "mocha"),
    *_named("node", "test", "jest", "ava", "tap", "tape test/*.js", "jasmine", "uvu", "borp", "qunit"),
    CheckTool("node", "test", r"(?:node|tsx) (?:\S+ )*--test", "node --test"),
    CheckTool("node", "test", r"(?:react-scripts|craco) test", "react-scripts test"),
    CheckTool("node", "test", "bun test", "bun test"),
    *(CheckTool("node", "build", f"{name} build", f"{name} build") for name in ("vite", "next", "nuxt", "astro", "ng")),
    *_named("node", "build", "webpack", "rollup -c", "tsup", "tsdown", "unbuild"),
    CheckTool("go", "test", "go test(?!.* -(?:bench|fuzz))", "go test ./..."),
    CheckTool("go", "test", "gotestsum|ginkgo|richgo test", "go test ./...", as_written=False),
    CheckTool("go", "build", "go build", "go build ./..."),
    CheckTool("go", "lint", "go vet", "go vet ./..."),
    CheckTool("go", "lint", "gofmt|go fmt", "gofmt -l . | (! grep .)", as_written=False),
    CheckTool("go", "lint", "golangci-lint run", "golangci-lint run"),
    CheckTool("go", "lint", "staticcheck", "staticcheck ./..."),
    CheckTool("rust", "test", rf"{_CARGO} (?:nextest run|llvm-cov|tarpaulin|insta test)", "cargo test --workspace", False),
    CheckTool("rust", "test", rf"{_CARGO_PLUGIN} test", "cargo test --workspace", as_written=False),
    CheckTool("rust", "lint", rf"{_CARGO_PLUGIN} clippy", "cargo clippy --workspace", as_written=False),
    CheckTool("rust", "typecheck", rf"{_CARGO_PLUGIN} check", "cargo check --workspace", as_written=False),
    CheckTool("rust", "build", rf"{_CARGO_PLUGIN} build", "cargo build --workspace", as_written=False),
    CheckTool("rust", "test", rf"{_CARGO} test(?!.* --no-run)", "cargo test --workspace"),
    CheckTool("rust", "lint", rf"{_CARGO} clippy", "cargo clippy --workspace"),
    CheckTool("rust", "lint", rf"{_CARGO} fmt", "cargo fmt --all --check"),
    CheckTool("rust", "lint", "rustfmt", "cargo fmt --all --check", as_written=False),
    CheckTool("rust", "typecheck", rf"{_CARGO} check", "cargo check --workspace"),
    CheckTool("rust", "build", rf"{_CARGO} build", "cargo build --workspace"),
    CheckTool("maven", "lint", rf"{_MAVEN} spotless:check", "mvn spotless:check"),
    CheckTool("maven", "lint", rf"{_MAVEN} checkstyle:check", "mvn checkstyle:check"),
    CheckTool("maven", "build", rf"{_SKIPS_TESTS}{_MAVEN} (?:verify|package|install)", "mvn package -DskipTests"),
    CheckTool("maven", "test", rf"{_MAVEN} (?:test|verify|package|install)", "mvn test"),
    CheckTool("maven", "build", rf"{_MAVEN} (?:test-)?compile", "mvn package -DskipTests"),
    CheckTool("gradle", "build", rf"(?=.* -x (?:test|check)\b){_GRADLE}build", "gradle assemble"),
    CheckTool("gradle", "test", rf"{_GRADLE}(?:build|check|test\w*|\w+Test)", "gradle test"),
    CheckTool("gradle", "lint", rf"{_GRADLE}(?:(?:spotless|ktlint)Check|checkstyle\w+|detekt)", "gradle check -x test"),
    CheckTool("gradle", "build", rf"{_GRADLE}(?:assemble\w*|jar|compile\w+)", "gradle assemble"),
    *_named("ruby", "test", "rspec", "cucumber"),
    CheckTool("ruby", "test", r"rails (?:\S+ )*?test", "rails test"),
    CheckTool("ruby", "test", r"ruby(?: \S+)*? (?:-I ?\S*test|(?:test|spec)/\S+\.rb)|minitest", "rake test"),
    *_named("ruby", "lint", "rubocop", "standardrb", "erb_lint --lint-all", "haml-lint", "brakeman"),
    *_named("ruby", "typecheck", "srb tc", "steep check"),
)  # fmt: skip
_PATTERNS = [(re.compile(rf"(?:{tool.pattern})(?= |$)"), tool) for tool in TOOLS]
_NO_CHECK = re.compile(
    r" (?:--version|-V$|--help|--init|--install-types$|--collect-only|--watch(?:All)?(?![=\w]))"
)

_KIND_BY_NAME = {
    "typecheck": r"type-?checks?|typing|types|tsc|mypy",
    "lint": r"lint\w*|style|(?:fmt|format)[-_:]?check|check[-_:]?(?:fmt|format\w*)|rubocop|standard",
    "test": r"(?:run|unit)?tests?|specs?|unit",
    "build": r"build|compile",
}
_LINT_IN_CI = re.compile(r"(?i)lint|style|format|fmt|static|quality|spell")
_OTHER_IN_CI = re.compile(r"(?i)(?<![a-z])(?:test|build|install|set ?up|generat|upload|report)")
_COSTLY = re.compile(
    r"(?i)(?<![a-z])(?:e2e|end.to.end|integration|bench\w*|fuzz\w*|docs?|documentation|browsers?|playwright|cypress"
    r"|smoke|stress|perf|docker|watch|storybook|examples?|website|miri|wasm\w*|valgrind|[amt]san|codeql|downstream"
    r"|size)(?![a-z])"
)


def tool_of(call: ShellCall) -> CheckTool | None:
    if asks_for_no_check(call) or call.words[0].endswith("/build"):
        return None
    return next((tool for pattern, tool in _PATTERNS if pattern.match(call.line[:500])), None)


def asks_for_no_check(call: ShellCall) -> bool:
    return bool(_NO_CHECK.search(call.line))


def purpose_in_ci(name: str, otherwise: str = "") -> str:
    """Of a job or a step. Only lint is told by name: an unknown program cannot stand for a build or the tests."""
    return "" if _OTHER_IN_CI.search(name) else "lint" if _LINT_IN_CI.search(name) else otherwise


def kind_by_name(name: str) -> str:
    named = (
        kind
        for kind, words in _KIND_BY_NAME.items()
        if re.search(rf"(?<![a-z])(?:{words})(?![a-z])", name)
    )
    return next(named, "")


def is_costly(name: str) -> bool:
    """Whether a job or a task sounds like one that is left to CI."""
    return bool(_COSTLY.search(name))
