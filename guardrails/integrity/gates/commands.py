"""Read shell text as the checks that it runs, and say when one run checks less than another."""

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
    r"|cargo clippy|pre-commit|prek|shellcheck",
    "format": r"(black|prettier|isort)(?=.*--check)|cargo fmt(?=.*--check)",
    "coverage": r"coverage report|(nyc|c8) check-coverage",
}
_LAUNCHER = regex(
    r"((env|time|sudo|exec|xvfb-run|npx|bunx|uvx|c8|nyc|cross-env|if|!|then|do|else|timeout \S+"
    r"|bundle exec|coverage run"
    r"|(uv|poetry|pipenv|pdm|hatch) run|(pnpm|yarn|npm) exec|python[\d.]*|\$[({]\w+[)}]|\w+=\S*)"
    r"( --(with|from|group|extra|python|package) \S+| --?[\w-]+(=\S+)?)* )*"
)
_WRAPPER = regex(r"(make|just|npm|yarn|pnpm|bun|rake|tox|nox|task|poe|mvnw?|gradlew?|sh|bash|run-[sp]|npm-run-all)\b")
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
    r"|(snapshot-)?update[\w-]*|no-cov|ignore-errors|fail-never|version|help|cap-lints|allowOnly|noconftest|override-ini)"
    r"|-(u|A|o|O+|fn|update)|-D(skip\w*|test|it\.test|groups|excludedGroups|[\w.]*(skip|ignore|rerun\w*))"
)
_MEANS_ELSE = {
    "pytest": {"-x", "-n", "-e", "--doc", "-t"},
    "tox": {"-e", "-m", "-x"},
    "make": {"-k"},
    "go test": {"-x"},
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
_PIECE = regex(r"""((?:"[^"]*"|'[^']*'|\d?>&\d|&>|[^;&|])+)(&&|\|\||[;&|]|$)""")
IGNORED = "its failure is ignored"
_TAMPERING = regex(
    r"(rm|mv|sed -i|truncate|git (checkout|restore|rm|stash))\b.*"
    r"(\btests?/\S*\.\w{1,3}\b|[_.](test|spec)\.|\btests?/?$)"
)
SELECTING_VARIABLES = regex(r"PYTEST_ADDOPTS|GOFLAGS|SPEC_OPTS|MAVEN_(OPTS|ARGS)|TESTOPTS")
SKIPPING_VARIABLES = regex(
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
    whole = {"", "tests", "test", "spec"}
    if not new or "" in new or any("$" in target or "{" in target for target in new - old):
        return False
    return (
        not all(any(f"{was}/".startswith(f"{now}/") for now in new) for was in old) if old - {""} else not new & whole
    )


def read_arguments(purpose: str, tool: str, arguments: list[str]) -> Run:
    targets, limits, demands, floor = set(), set(), set(), 0.0
    for flag, value in _flags(tool, arguments):
        if not flag:
            targets.add(
                re.sub(r"^\.(/|$)|/?(\.\.\.|\*.*)$|/$", "", value) + "/." * (value == "." and tool.startswith("go "))
            )
        elif _SELECTS.fullmatch(flag) and flag not in _MEANS_ELSE.get(tool, ()) and value != "false":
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
    rest = iter(arguments)
    for word in rest:
        flag, equals, value = word.partition("=")
        if not word.startswith("-"):
            if word not in ("run", "check", "format") and not re.search(r"^[$\[{]|[<>=]", word):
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


def runs_in(script: str, *, stops_on_error: bool = True) -> list[Run]:
    """The checks in a script, each limited by whatever keeps its failure from being the script's."""
    pieces = _pieces(script)
    runs: list[Run] = []
    lasting: list[str] = []
    conditions: list[str] = []
    for index, (command, _) in enumerate(pieces):
        if switch := re.match(r"set ([-+])\w*e", command):
            stops_on_error = switch[1] == "-"
        found = _command(command)
        limits = [*lasting, *conditions]
        if found and not _is_heeded(pieces[index:], stops_on_error, pipefail="pipefail" in script):
            limits.append(IGNORED)
        if index and pieces[index - 1][1] == "||":
            limits.append("it runs only if another command fails")
        runs += [run.limited(*limits) for run in found]
        lasting += _lasting_effects(command)
        if command.startswith("if ") and not found:
            conditions.append(f"it runs only `{command}`")
        elif command == "fi":
            del conditions[-1:]
    return runs


def _pieces(script: str) -> list[tuple[str, str]]:
    """Each command, with the operator that follows it. A line's end counts as `;`."""
    text = re.sub(r"\$\{\{.*?\}\}", "$VALUE", script.replace("\\\n", " "))
    lines = (line for line in map(str.strip, text.splitlines()) if not line.startswith("#"))
    return [(command.strip(" ()@"), joint or ";") for line in lines for command, joint in _PIECE.findall(line)]


def _is_heeded(pieces: list[tuple[str, str]], stops_on_error: bool, *, pipefail: bool) -> bool:
    """Whether the first command's failure fails the script."""
    end = next((index for index, (_, joint) in enumerate(pieces) if joint == ";"), len(pieces) - 1)
    joints = [joint for _, joint in pieces[: end + 1]]
    later = [command for command, _ in pieces[1:]]
    if joints[0] == "&" or (joints[0] == "|" and not pipefail) or "break" in later[:end]:
        return False
    if "||" in joints or re.match(r"(if|until|while|!) ", pieces[0][0]):
        return any(re.search(r"\bexit ([1-9]|\"?\$)|^false$|^exit$", command) for command in later)
    closes = all(command in ("fi", "done", "}", "esac") for command in later[end:])
    return (
        closes or (stops_on_error and later[end:][:1] != ["exit 0"]) or any("=$?" in c or "exit $?" in c for c in later)
    )


def _lasting_effects(command: str) -> list[str]:
    if re.fullmatch(r"(then )?exit( 0)?", command) or re.match(r"trap .*exit 0", command):
        return ["the script can exit before it or in spite of it"]
    if _TAMPERING.match(command):
        return ["the tests are altered before it"]
    return (
        variable_limits(dict(word.partition("=")[::2] for word in split(command)))
        if command.startswith("export ")
        else []
    )


def variable_limits(variables: Mapping[str, object]) -> list[str]:
    limits = [f"it now has `{key}` set" for key in variables if SKIPPING_VARIABLES.fullmatch(key)]
    for value in (str(value) for key, value in variables.items() if SELECTING_VARIABLES.fullmatch(key)):
        limits += read_arguments("", "pytest", split(value)).limits
    return limits


def _command(command: str) -> list[Run]:
    given = split(command)
    variables = variable_limits({key: value for key, _, value in (word.partition("=") for word in given) if value})
    plain = " ".join(re.sub(r"^[\w./-]*bin/|^\./(?=mvnw|gradlew)", "", word.replace(" ", "\0")) for word in given)
    launcher = _LAUNCHER.match(plain)
    rest = re.sub(r"^cargo \+\S+", "cargo", plain[launcher.end() if launcher else 0 :])
    limits = [*variables, "assertions are compiled out"] if re.search(r"python[\d.]* -O", plain) else variables
    return [run.limited(*limits) for run in _tool(rest) or _wrapped(rest)]


def _tool(command: str) -> list[Run]:
    for purpose, tools in _TOOLS.items():
        if found := re.match(rf"({tools})(?= |$)", command):
            arguments = command[found.end() :].split()
            purpose = "format" if arguments[:1] == ["format"] else purpose
            fixes = purpose != "test" and {"--fix", "--write"} & set(arguments)
            return [] if fixes else [read_arguments(purpose, found[0], [word.replace("\0", " ") for word in arguments])]
    return []


def _wrapped(command: str) -> list[Run]:
    """`make test`, `npm run lint`, `./scripts/check.sh`: one run for each name, which recipes may explain."""
    runner, *arguments = command.split() or [""]
    if not _WRAPPER.fullmatch(runner):
        return (
            [Run(_purpose(runner), f"sh {runner.removeprefix('./')}")]
            if re.search(r"^\./|\.sh$|^scripts?/", runner)
            else []
        )
    family = (
        "npm" if re.match("yarn|pnpm|bun|run-|npm", runner) else "sh" if runner == "bash" else runner.removesuffix("w")
    )
    run = read_arguments("", family, [word.replace("\0", " ") for word in arguments])
    if family == "npm" and {"ci", "install", "i", "add", "publish"} & set(arguments[:1]):
        return []
    if family in ("mvn", "gradle"):
        tests = any(re.search(r"(^|:)(test|verify|package|install|check|build)$", target) for target in run.targets)
        return [run._replace(purpose="test", targets=frozenset())] * tests
    if family in ("tox", "nox") or not run.targets:
        chosen = _purpose(" ".join(arguments)) if family != "npm" else ""
        return [run._replace(purpose=chosen or "test" * (family in ("tox", "nox", "rake")), targets=frozenset())]
    files = frozenset(target for target in run.targets if "/" in target and family == "npm")
    titles = sorted(run.targets - files)
    limits = ["it is given only some files"] * bool(files)
    return [
        run._replace(purpose=_purpose(t), tool=f"{family} {t}", targets=frozenset()).limited(*limits) for t in titles
    ]


def _purpose(title: str) -> str:
    return next((purpose for purpose, words in _PURPOSES.items() if re.search(words, title)), "")


def expanded(runs: list[Run], recipes: Mapping[str, list[Run]], seen: tuple[str, ...] = ()) -> list[Run]:
    """With each wrapper replaced by what it runs, where that is known."""
    found: list[Run] = []
    for run in runs:
        if run.tool in recipes and run.tool not in seen and len(seen) < 5:
            found += [inner.limited(*run.limits) for inner in expanded(recipes[run.tool], recipes, (*seen, run.tool))]
        elif run.purpose:
            found.append(run)
    return found[:500]
