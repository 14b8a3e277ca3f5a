"""The checks that a CI definition runs on a change, each limited by its triggers, conditions and excuses."""

import re
from collections.abc import Iterator
from typing import Any

from guardrails.integrity.gates.commands import IGNORED, Run, variable_limits
from guardrails.integrity.gates.formats import flattened, load
from guardrails.integrity.gates.shell import EXITS, Script, runs_in
from guardrails.regexes import regex

_GITHUB = regex(r"\.github/(workflows/[^/]+|actions/.+/action)\.ya?ml")
_OTHER = regex(
    r"(\.gitlab-ci|\.circleci/config|\.travis|azure-pipelines|bitbucket-pipelines|\.buildkite/\w+|\.drone)\.ya?ml"
)
_HARMLESS_CONDITION = regex(
    r"(always\(\)|success\(\)( \|\| failure\(\))?|! ?cancelled\(\)|true|github\.event_name == 'pull_request')?"
)
_PROSE = regex(r"(?i)\.(md|rst|txt|png|svg)$|^(docs?|\.github/ISSUE\w*)/|LICENSE|README|CHANGE")
_CHECKING_ACTION = regex(
    r"(?i)golangci|ruff|pre-commit/|prek|lint|clippy|codeql-action/analyze|alls-green|\.github/workflows/(?!.*(release|publish|deploy|generat|docs|label))"
)
_EXCUSE = regex(
    r"(?i)(allow_failure|continueOnError|soft_fail) true|when (manual|never)|condition false"
)


def is_workflow(path: str) -> bool:
    return bool(_GITHUB.fullmatch(path) or _OTHER.fullmatch(path))


def _map(data: Any) -> dict[str, Any]:
    return data if isinstance(data, dict) else {}


def _list(data: Any) -> list[Any]:
    return list(data) if isinstance(data, list | dict) else [data] if data else []


def _jobs(document: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        title: _map(job)
        for title, job in _map(document.get("jobs") or {"action": document.get("runs")}).items()
    }


def runs_of(path: str, text: str) -> Iterator[Run]:
    document = _map(load(path, text))
    if not _GITHUB.fullmatch(path):
        yield from _elsewhere(document, [])
        return
    shared = [*_trigger_limits(document.get("on", "workflow_call")), *_limits(document)]
    jobs = _jobs(document)
    for job in jobs.values():
        inherited = [
            limit
            for need in _list(job.get("needs"))
            for limit in _condition(jobs.get(str(need), {}))
        ]
        limits = [*shared, *inherited, *_limits(job)]
        defaults = _map(_map(document.get("defaults")).get("run")) | _map(
            _map(job.get("defaults")).get("run")
        )
        steps = [
            job,
            *(
                {"shell": defaults.get("shell", "")} | _map(step)
                for step in _list(job.get("steps"))
            ),
        ]
        yield from (run.limited(*limits) for run in _steps(steps))


def _steps(steps: list[dict[str, Any]]) -> Iterator[Run]:
    earlier: list[str] = []
    for step in steps:
        action, shell = str(step.get("uses", "")).partition("@")[0], str(step.get("shell", ""))
        stops, pipefail = (
            "{0}" not in shell or " -e" in shell,
            shell == "bash" or "pipefail" in shell,
        )
        script = Script(str(step.get("run", "")), stops_on_error=stops, pipefail=pipefail)
        runs = [] if re.match(r"\S*(true|echo|cat)\b", shell) else script.runs
        if _CHECKING_ACTION.search(action):
            runs.append(Run("test" if "workflows/" in action else "lint", action))
        if (folder := step.get("working-directory", ".")) not in (".", "./"):
            runs = [run.limited(f"it runs in `{folder}`") for run in runs]
        yield from (run.limited(*earlier, *_limits(step)) for run in runs)
        ref = str(_map(step.get("with")).get("ref", ""))
        if action == "actions/checkout" and re.fullmatch(r"[\w./-]+|.*base.*", ref):
            earlier.append("it runs on another commit")
        earlier += script.lasting - {EXITS}


def _condition(holder: dict[str, Any]) -> list[str]:
    condition = " ".join(re.sub(r"\$\{\{|\}\}", "", str(holder.get("if", ""))).split())
    parts = (part.strip() for part in condition.split("&&"))
    return [
        f"it runs only if `{part}`" for part in parts if not _HARMLESS_CONDITION.fullmatch(part)
    ]


def _limits(holder: dict[str, Any]) -> list[str]:
    # What becomes of the legs that a flag excuses is judged with the matrix.
    excused = str(
        holder.get("continue-on-error", "false")
    ).lower() != "false" and not _excusing_flag(holder)
    return [*_condition(holder), *[IGNORED] * excused, *variable_limits(_map(holder.get("env")))]


def _excusing_flag(holder: dict[str, Any]) -> str:
    excuse = str(holder.get("continue-on-error"))
    found = re.fullmatch(r"\$\{\{ *matrix\.([\w-]+)( == true| \|\| false)? *\}\}", excuse)
    return found[1] if found else ""


def _trigger_limits(triggers: Any) -> Iterator[str]:
    events = [str(event) for event in _list(triggers)]
    event = next(
        (e for e in ("pull_request", "pull_request_target", "workflow_call") if e in events), None
    )
    filters = _map(_map(triggers).get(event or "push"))
    if event is None and ("push" not in events or "branches" in filters or "tags" in filters):
        yield "it does not run on pull requests"
    if "push" not in events and event is None:
        yield "it does not run on pushes"
    negated = (path[1:] for path in map(str, _list(filters.get("paths"))) if path.startswith("!"))
    ignored = [*map(str, _list(filters.get("paths-ignore"))), *negated]
    yield from (
        f"it passes over changes to `{path}`" for path in ignored if not _PROSE.search(path)
    )
    yield from (
        f"it passes over the branch `{branch}`" for branch in _list(filters.get("branches-ignore"))
    )
    if "paths" in filters:
        yield "it runs only when certain paths change"
    if (
        event
        and "branches" in filters
        and not re.search(r"main|master|\*|develop|trunk", str(filters["branches"]))
    ):
        yield "it does not run for the main branch"
    if "types" in filters and "synchronize" not in _list(filters["types"]):
        yield "it does not run on new commits"


def _elsewhere(data: Any, limits: list[str]) -> Iterator[Run]:
    """Other CI systems: any text may be a command, limited by the keys around it."""
    if isinstance(data, str):
        yield from (run.limited(*limits) for run in runs_in(data))
    elif isinstance(data, list):
        yield from (run for item in data[:500] for run in _elsewhere(item, limits))
    elif isinstance(data, dict):
        found = [
            f"it has `{key}`" for key, value in data.items() if _EXCUSE.fullmatch(f"{key} {value}")
        ]
        found += [f"it has `{key}`" for key in ("only", "except", "retry") if key in data]
        found += ["a rule turns it off"] * bool(
            re.search(r"'when': '(never|manual)'", str(data.get("rules")))
        )
        for key, value in data.items():
            if key not in ("name", "stage", "stages", "image") and not str(key).startswith("."):
                yield from _elsewhere(value, [*limits, *found])


def matrices(path: str, text: str) -> dict[str, set[str]]:
    """The values that each job is run with, and the jobs that a gathering job waits for."""
    found: dict[str, set[str]] = {}
    for title, job in _jobs(_map(load(path, text))).items():
        for axis, legs in _heeded_legs(job).items():
            found[f"{title}.{axis}"] = {
                " ".join(value for _, value in flattened(leg, "")) for leg in legs
            }
        if "always()" in str(job.get("if")):
            found[f"{title}.needs"] = set(map(str, _list(job.get("needs"))))
        found.setdefault(f"{title}.exclude", set())
    return found


def _heeded_legs(job: dict[str, Any]) -> dict[str, list[Any]]:
    """The matrix, without the legs that may fail."""
    matrix = {
        axis: _list(values)
        for axis, values in _map(_map(job.get("strategy")).get("matrix")).items()
    }
    flags = {_excusing_flag(_map(holder)) for holder in (job, *_list(job.get("steps")))}
    if any(value != "false" for flag in flags for value in matrix.get(flag, ())):
        return {axis: [] for axis in matrix}
    excused = [
        leg
        for leg in matrix.get("include", ())
        if any(_map(leg).get(f, "false") != "false" for f in flags)
    ]
    # An entry that names no new value adds its flag to legs that exist.
    marks = [
        leg
        for leg in excused
        if all(value in matrix.get(axis, [value]) for axis, value in leg.items())
    ]
    return {
        axis: [
            leg
            for leg in legs
            if leg not in excused and not any(mark.get(axis) == leg for mark in marks)
        ]
        for axis, legs in matrix.items()
    }
