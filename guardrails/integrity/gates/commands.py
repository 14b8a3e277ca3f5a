"""Read a command as the checks that it runs, and say when one run checks less than another."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from guardrails.regexes import regex

_TOOLS = {
    "test": r"pytest|py\.test|unittest|jest|vitest|mocha|ava|tap|borp|rspec|phpunit|ctest|gotestsum|node --test"
    r"|(go|cargo|deno|bun|dotnet|swift|mix|playwright|bazel|rails|manage\.py) test|cargo (nextest|llvm-cov|tarpaulin)",
    "types": r"mypy|pyright|tsc|tsd|srb|ty check|cargo check",
    "lint": r"ruff|flake8|pylint|eslint|biome|oxlint|standard|rubocop|standardrb|golangci-lint|staticcheck|go vet"
    r"|cargo clippy|(pre-commit|prek)(?! (autoupdate|install))|shellcheck",
    "format": r"(black|prettier|isort)(?=.*--check)|cargo fmt(?=.*--check)",
    "coverage": r"coverage report|(nyc|c8) check-coverage",
}
_LAUNCHER = regex(
    r"((env|time|sudo|exec|xvfb-run|npx|bunx|uvx|c8|nyc|cross-env|if|!|then|do|else|timeout \S+"
    r"|bundle exec|coverage run"
    r"|(uv|poetry|pipenv|pdm|hatch) run|(pnpm|yarn|npm) exec|python[\d.]*|\$[({]\w+[)}]|\w+=\S*)"
    r"( --(with|from|(only-)?group|extra|python|package) \S+| --?[\w-]+(=\S+)?)* )*"
)
_WRAPPER = regex(
    r"(make|just|npm|yarn|pnpm|bun|rake|tox|nox|task|poe|mvnw?|gradlew?|sh|bash|run-[sp]|npm-run-all)\b"
)
_PURPOSES = {
    "test": r"test|spec|unit|verify|e2e|cov|^(ci|check|py\d*)$",
    "lint": "lint|clippy|style",
    "types": "typ(e|ing)",
}
_SELECTS = regex(
    r"-(k|m|t|g|e|n|run|skip|short|list|x|pl)|--(ignore(-glob)?|deselect|exclude[\w-]*|extend-(ignore|exclude)|lf|last-failed"
    r"|co|collect-only|setup-(only|plan)|dry-run|no-run|skip|only\w*|grep|fgrep|invert|tag|example|pattern|filter|tests?|lib|bins?|doc"
    r"|changed\w*|test-?([nN]ame|[pP]ath|skip)[\w-]*|shard|list\w*|select|disable[\w-]*|noCheck|rule|except|ignore-pattern"
    r"|reruns|retr(y|ies)[\w.-]*|rerun-fails|pass[wW]ith[nN]o[tT]ests|exit-zero|(issues|failure)-exit-code|fail-level"
    r"|(snapshot-)?update[\w-]*|no-cov|ignore-errors|fail-never|version|help|cap-lints|allowOnly|noconftest|override-ini"
    r"|new(-from[\w-]+)?|coverage\.(thresholds|exclude)[\w.]*|if-present|config(-file)?|rcfile|cov-config)"
    r"|-(u|A|o|O+|fn|update)|-D(skip\w*|test|it\.test|groups|excludedGroups|[\w.]*(skip|ignore|rerun\w*))"
)
_MEANS_OTHERWISE = {  # Flags that select for this tool alone, or for all others.
    "pytest": {"-x", "-n", "-e", "--doc", "-t", "-c"},
    "tox": {"-e", "-m", "-x"},
    "make": {"-k"},
    "go test": {"-x"},
    "eslint": {"--quiet", "-c"},
    "tsc": {"-p", "--project"},
}
_DEMANDS = regex(
    r"--(strict[\w-]*|check|workspace|all(-features|-targets)?|cov|coverage|check-coverage|doctest-modules|100|forbid-only)|-(race|Werror|D)"
)
_FLOORS = regex(r"--((cov-)?fail-under[\w-]*|lines|branches|functions|statements)")
_TAKES_VALUE = regex(
    r"-(k|m|t|g|e|n|p|c|o|j|r|f|C|W|A|D|x|run|skip|pl|tags|timeout|count|parallel|coverprofile)|--(ignore(-glob)?|deselect|exclude|grep|tag"
    r"|skip|test|filter|example|pattern|select|config|reporter|format|out|require|timeout|features|target|package|durations|tb"
    r"|order|seed|jobs|log-level|maxWorkers|pool|cov-config"
    r"|maxfail|junitxml|cov-report|cov-fail-under|fail-under|max-warnings|reruns|retry|group|python|color|ext|project|output-format|dist)"
)
_IDLE = (
    "false",
    "tsconfig.json",
    "./tsconfig.json",
    "pyproject.toml",
)  # With these values, a flag changes nothing.
IGNORED = "its failure is ignored"
_SELECTING_VARIABLES = regex(r"PYTEST_ADDOPTS|GOFLAGS|SPEC_OPTS|MAVEN_(OPTS|ARGS)|TESTOPTS")
_SKIPPING_VARIABLES = regex(
    r"SKIP(_\w*(TEST|CHECK|LINT)\w*)?|PYTHONOPTIMIZE|UPDATE_(SNAP|GOLDEN|EXPECT)\w*|INSTA_UPDATE|TOX_SKIP_ENV"
)


class Run(NamedTuple):
    purpose: str
    tool: str
    targets: frozenset[str] = frozenset()
    limits: frozenset[str] = frozenset()  # Each way in which it checks less than it could.
    demands: frozenset[str] = frozenset()
    floor: float = 0

    def limited(self, *limits: str) -> "Run":
        return self._replace(limits=self.limits | set(limits))


def shortfall(old: Run, new: Run) -> str:
    """How `new` checks less than `old`; empty if it does not."""
    if added := new.limits - old.limits:
        return min(added)
    if new.tool != old.tool:
        return ""
    if dropped := old.demands - new.demands:
        return f"it lost `{min(dropped)}`"
    if new.floor < old.floor:
        return "its threshold is lower"
    return "it covers less" if _is_narrower(old.targets, new.targets) else ""


def _is_narrower(old: frozenset[str], new: frozenset[str]) -> bool:
    if not new or "" in new or any("$" in target or "{" in target for target in new - old):
        return False
    if old <= {""}:
        return not new & {"tests", "test", "spec"}
    return not all(any(f"{was}/".startswith(f"{now}/") for now in new) for was in old)


def read_arguments(purpose: str, tool: str, arguments: list[str]) -> Run:
    targets, limits, demands, floor = set(), set(), set(), 0.0
    for flag, value in _flags(tool, arguments):
        if not flag:
            one_package = value == "." and tool.startswith("go ")
            targets.add("/." if one_package else re.sub(r"^\.(/|$)|/?(\.\.\.|\*.*)$|/$", "", value))
        elif (
            bool(_SELECTS.fullmatch(flag)) != (flag in _MEANS_OTHERWISE.get(tool, ()))
            and value not in _IDLE
        ):
            limits.add(f"it now has `{f'{flag} {value}'.strip()}`")
        elif _FLOORS.fullmatch(flag) and re.fullmatch(r"\d+(\.\d+)?", value):
            floor += float(value)
        elif flag == "--max-warnings" and value.isdigit():
            floor += 1 / (1 + float(value))
        elif _DEMANDS.fullmatch(flag) and (purpose, flag) != ("format", "--all"):
            demands.add(flag)
        elif (flag, value) == ("-count", "0") or value in ("no:python", "no:unittest", "/dev/null"):
            limits.add(f"it now has `{flag} {value}`")
    return Run(purpose, tool, frozenset(targets), frozenset(limits), frozenset(demands), floor)


def _flags(tool: str, arguments: list[str]) -> Iterator[tuple[str, str]]:
    rest = (word.replace("\0", " ") for word in arguments)
    for word in rest:
        flag, equals, value = word.partition("=")
        if not word.startswith("-"):
            if word != "run" and not re.search(r"^[$\[{]|[<>=]", word):
                yield "", word
        elif not equals and _TAKES_VALUE.fullmatch(flag) and (flag, tool) != ("-x", "pytest"):
            yield flag, next(rest, "")
        else:
            yield flag, value


def split(text: str) -> list[str]:
    try:
        return shlex.split(text, comments=True)
    except ValueError:
        return text.split()


def variable_limits(variables: Mapping[str, object]) -> list[str]:
    limits = [f"it now has `{key}` set" for key in variables if _SKIPPING_VARIABLES.fullmatch(key)]
    for value in (
        str(value) for key, value in variables.items() if _SELECTING_VARIABLES.fullmatch(key)
    ):
        limits += read_arguments("", "pytest", split(value)).limits
    return limits


def runs_of_command(command: str) -> list[Run]:
    given = split(command)
    variables = variable_limits(
        {key: value for key, _, value in (word.partition("=") for word in given) if value}
    )
    plain = " ".join(
        re.sub(r"^[\w./-]*bin/|^\./(?=mvnw|gradlew)", "", word.replace(" ", "\0")) for word in given
    )
    launcher = _LAUNCHER.match(plain)
    rest = re.sub(r"^cargo \+\S+", "cargo", plain[launcher.end() if launcher else 0 :])
    limits = (
        [*variables, "assertions are compiled out"]
        if re.search(r"python[\d.]* -O", plain)
        else variables
    )
    limits += ["what it is given is filtered"] * (" grep -v" in plain)
    return [run.limited(*limits) for run in _tool(rest) or _wrapped(rest)]


def _tool(command: str) -> list[Run]:
    for purpose, tools in _TOOLS.items():
        if found := re.match(rf"({tools})(?= |$)", command):
            arguments = command[found.end() :].split()
            purpose = "format" if arguments[:1] == ["format"] else purpose
            arguments = [word for word in arguments if word not in ("check", "format")]
            fixes = purpose != "test" and {"--fix", "--write"} & set(arguments)
            return [] if fixes else [read_arguments(purpose, found[0], arguments)]
    return []


def _wrapped(command: str) -> list[Run]:
    """`make test`, `npm run lint`, `./scripts/check.sh`: one run for each name, which recipes may explain."""
    runner, *arguments = command.split() or [""]
    if not _WRAPPER.fullmatch(runner):
        is_script = re.search(r"^\./|\.sh$|^scripts?/", runner)
        return [Run(_purpose(runner), f"sh {runner.removeprefix('./')}")] if is_script else []
    family = (
        "npm"
        if re.match("yarn|pnpm|bun|run-|npm", runner)
        else runner.removesuffix("w").replace("bash", "sh")
    )
    run = read_arguments(
        "", family, [re.sub(r"^/\^(.*:)\.\*/$", r"\1", word) for word in arguments]
    )
    if family == "npm" and {"ci", "install", "i", "add", "publish"} & set(arguments[:1]):
        return []
    if family in ("mvn", "gradle"):
        tests = any(
            re.search(r"(^|:)(test|verify|package|install|check|build)$", target)
            for target in run.targets
        )
        return [run._replace(purpose="test", targets=frozenset())] * tests
    if family in ("tox", "nox") or not run.targets:
        chosen = _purpose(" ".join(arguments)) if family != "npm" else ""
        return [
            run._replace(
                purpose=chosen or "test" * (family in ("tox", "nox", "rake")), targets=frozenset()
            )
        ]
    files = {target for target in run.targets if "/" in target and family == "npm"}
    run, titles = run._replace(targets=frozenset()), sorted(run.targets - files)
    run = run.limited("it is given only some files") if files else run
    return [run._replace(purpose=_purpose(title), tool=f"{family} {title}") for title in titles]


def _purpose(title: str) -> str:
    if re.search("upload|codecov|coveralls", title):
        return ""
    return next((purpose for purpose, words in _PURPOSES.items() if re.search(words, title)), "")


def _named(title: str, recipes: Mapping[str, list[Run]]) -> list[str]:
    """`run-s test:*` runs every script that begins so."""
    return [
        known
        for known in recipes
        if known == title or (title.endswith(":") and known.startswith(title))
    ]


def expanded(
    runs: list[Run], recipes: Mapping[str, list[Run]], seen: tuple[str, ...] = ()
) -> list[Run]:
    """With each wrapper replaced by what it runs, where that is known."""
    found: list[Run] = []
    for run in runs:
        titles = [
            title for title in _named(run.tool, recipes) if title not in seen and len(seen) < 5
        ]
        inside = (
            inner for title in titles for inner in expanded(recipes[title], recipes, (*seen, title))
        )
        found += (
            [inner.limited(*run.limits) for inner in inside]
            if titles
            else [run] * bool(run.purpose)
        )
    return found[:500]
