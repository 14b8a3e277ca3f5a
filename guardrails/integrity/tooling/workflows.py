"""The checks that a CI definition runs on a change, limited by its triggers and conditions."""

import re
from collections.abc import Iterator
from itertools import islice

from guardrails.ci import triggers
from guardrails.ci.shell import ShellScript
from guardrails.ci.tree import Fields, RepoTree, items, string, strings
from guardrails.ci.workflows import CiJob, CiStep, RunControl, jobs_as_written
from guardrails.integrity.tooling.arguments import FAILURE_IGNORED, Invocation, variable_limits
from guardrails.integrity.tooling.invocations import ScriptChecks
from guardrails.integrity.tooling.matrices import EXCUSING_FLAG

NEVER_FOR_A_CHANGE = "it does not run on pushes"

_LOCAL_ACTION = re.compile(r"\.github/actions/.+/action\.ya?ml")
_UNREPORTED_CI = re.compile(r"(\.gitlab-ci|bitbucket-pipelines)\.ya?ml")
_PROSE = re.compile(
    r"(?i)\.(md|rst|txt|png|svg)$|^(docs?|\.github/ISSUE\w*)/|LICENSE|README|CHANGE"
)
_CHECKING_ACTION = re.compile(r"(?i)ruff|prek|lint|clippy|codeql-action/analyze|alls-green")
_CHECKING_WORKFLOW = re.compile(r"(?i)workflows/(?!.*(release|publish|deploy|generat|docs|label))")
_EXCUSE = re.compile(
    r"(?i)(allow_failure|continueOnError|soft_fail) true|when (manual|never)|condition false"
)
_MOST_VALUES = 20_000  # YAML aliases can multiply without end.


def is_github_workflow(path: str) -> bool:
    return bool(triggers.WORKFLOW.fullmatch(path) or _LOCAL_ACTION.fullmatch(path))


def is_ci_definition(path: str) -> bool:
    is_other = triggers.OTHER_CI.fullmatch(path) or _UNREPORTED_CI.fullmatch(path)
    return is_github_workflow(path) or (bool(is_other) and path.endswith((".yml", ".yaml")))


def checks_in_ci(tree: RepoTree, path: str) -> list[Invocation]:
    definition = tree.yaml(path)
    if not is_github_workflow(path):
        return _of_another_system(tree, path)
    event, trigger_limits = _trigger(definition)
    found = []
    for job in jobs_as_written(tree, path, event):
        limits = [*trigger_limits, *_control_limits(job.control)]
        found += [check.limited(*limits) for check in _of_job(tree, job)]
    return found


def _of_job(tree: RepoTree, job: CiJob) -> Iterator[Invocation]:
    called = string(job.definition, "uses").partition("@")[0]
    if _CHECKING_WORKFLOW.search(called):
        yield Invocation("test", called)
    scripts = ScriptChecks(tree)
    checkout_limits: list[str] = []
    for step in job.steps:
        limits = [*checkout_limits, *_step_limits(step)]
        action = step.uses.partition("@")[0]
        checks = scripts.of([step.script])
        if not checks and _CHECKING_ACTION.search(action):
            checks = [Invocation("lint", action).limited(*variable_limits(step.script.environment))]
        for check in checks:
            yield check.limited(*limits)
        ref = string(step.definition, "with", "ref")
        if action == "actions/checkout" and re.fullmatch(r"[\w./-]+|.*base.*", ref):
            checkout_limits.append("it runs on another commit")


def _step_limits(step: CiStep) -> Iterator[str]:
    yield from _control_limits(step.control)
    if step.script.cwd != ".":
        yield f"it runs in `{step.script.cwd}`"
    if "retry" in step.uses:
        yield "it is retried until it passes"


def _control_limits(control: RunControl) -> Iterator[str]:
    for condition in control.conditions:
        yield f"it runs only if `{condition}`"
    # What becomes of the legs that a flag excuses is judged with the matrix.
    if not all(map(EXCUSING_FLAG.fullmatch, control.continue_on_error)):
        yield FAILURE_IGNORED


def _trigger(workflow: Fields) -> tuple[str, list[str]]:
    """The event on which a workflow runs for a change, and how its triggers limit its checks."""
    stated = triggers.stated_events(workflow)
    firing = triggers.events(workflow)
    for event in ("pull_request", "pull_request_target", "push"):
        if event in firing:
            return event, list(_filter_limits(firing[event]))
    if not stated or "workflow_call" in stated:
        return "pull_request", []  # Its caller decides.
    limits = ["it does not run on pull requests"]
    if not any(event.startswith(("push", "pull_request")) for event in stated):
        limits.append(NEVER_FOR_A_CHANGE)
    return "push", [*limits, *_filter_limits(stated.get("push", {}))]


def _filter_limits(filters: Fields) -> Iterator[str]:
    negated = [path[1:] for path in strings(filters, "paths") if path.startswith("!")]
    for path in [*strings(filters, "paths-ignore"), *negated]:
        if not _PROSE.search(path):
            yield f"it passes over changes to `{path}`"
    for branch in strings(filters, "branches-ignore"):
        yield f"it passes over the branch `{branch}`"
    if not triggers.takes_every_path(filters):
        yield "it runs only when certain paths change"
    if not triggers.takes_a_usual_base(filters):
        yield "it does not run for the main branch"


def _of_another_system(tree: RepoTree, path: str) -> list[Invocation]:
    """In other CI systems any text may be a command, limited by the keys around it."""
    found = []
    for value, limits in islice(_values(tree.yaml(path), ()), _MOST_VALUES):
        if isinstance(value, str):
            checks = ScriptChecks(tree).of([ShellScript(value, ".", path)])
            found += [check.limited(*limits) for check in checks]
    return found


def _values(data: object, limits: tuple[str, ...]) -> Iterator[tuple[object, tuple[str, ...]]]:
    yield data, limits
    if isinstance(data, list):
        for item in data:
            yield from _values(item, limits)
    elif isinstance(data, dict):
        limits = (*limits, *_excuses(data))
        for key, value in data.items():
            if key not in ("name", "stage", "stages", "image") and not key.startswith("."):
                yield from _values(value, limits)


def _excuses(job: Fields) -> Iterator[str]:
    for key in job:
        if key in ("only", "except", "retry") or _EXCUSE.fullmatch(f"{key} {string(job, key)}"):
            yield f"it has `{key}`"
    if any(string(rule, "when") in ("never", "manual") for rule in items(job, "rules")):
        yield "a rule turns it off"
