"""Read GitHub Actions workflows as jobs of steps.

Matrices are expanded, and the repository's own reusable workflows and actions are entered.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product

from guardrails.ci import triggers
from guardrails.ci.actions import command_of
from guardrails.ci.expressions import ExpressionContext, fill, may_hold, open_conditions
from guardrails.ci.shell import ShellScript
from guardrails.ci.tools import purpose_in_ci
from guardrails.ci.tree import (
    Fields,
    RepoTree,
    dig,
    items,
    join,
    string,
    string_table,
    strings,
    table,
)

_MOST_COMBINATIONS = 48
_DEEPEST = 3
_ONLY_FOR_THE_RUNNER = re.compile(
    r"VERSION|COLOR|TOKEN|CACHE|BACKTRACE|DIR|PATH$"
    r"|^(?:CI|UV|PIP|TOX|NOX|CARGO|GO|GH|GITHUB|RUSTUP|RUSTC|BUNDLE)"
)


@dataclass(frozen=True)
class RunControl:
    """What the `if:` and `continue-on-error:` of a job or step, and of its callers, say."""

    may_run: bool = True
    conditions: tuple[str, ...] = ()  # Those that are not sure to hold, as written.
    continue_on_error: tuple[str, ...] = ()  # Each value other than `false`, as written.

    def within(self, holder: object, context: ExpressionContext) -> "RunControl":
        """This, with what a job or a step adds to it."""
        condition = string(holder, "if")
        conditions = open_conditions(condition, string(context, "github", "event_name"))
        excuses = [one for one in strings(holder, "continue-on-error") if one.lower() != "false"]
        return RunControl(
            may_run=self.may_run and may_hold(condition, context),
            conditions=(*self.conditions, *conditions),
            continue_on_error=(*self.continue_on_error, *excuses),
        )


@dataclass(frozen=True)
class CiStep:
    script: ShellScript  # Its `run`, or what its action stands for. The text may be empty.
    uses: str
    inputs: Mapping[str, str]  # Its `with`, with expressions filled in.
    control: RunControl
    definition: Fields


@dataclass(frozen=True)
class CiJob:
    """One leg of a job. Two legs that run the same scripts in the same way are equal."""

    name: str  # As its check is named, up to any matrix suffix.
    workflow: str
    scripts: tuple[ShellScript, ...] = ()  # Of the steps that may run, and must pass.
    on_linux: bool = True
    certain: bool = True  # It runs for every pull request.
    paths: tuple[str, ...] = ()
    steps: tuple[CiStep, ...] = field(default=(), compare=False)  # All of them.
    control: RunControl = field(default=RunControl(), compare=False)
    definition: Fields = field(default_factory=dict, compare=False)
    # With which `fill` gives the expressions in its definition their values.
    context: ExpressionContext = field(default_factory=dict, compare=False)


def pull_request_jobs(tree: RepoTree) -> list[CiJob]:
    """The jobs that may run for a new commit on a pull request."""
    jobs: list[CiJob] = []
    for job in pull_request_legs(tree):
        if job not in jobs:
            jobs.append(job)
    return jobs


def pull_request_legs(tree: RepoTree) -> Iterator[CiJob]:
    """As `pull_request_jobs`, but with every leg, also one that differs only in a version."""
    reader = _Reader(tree, expands_matrices=True)
    for path in filter(triggers.WORKFLOW.fullmatch, tree.paths):
        for event, filters in triggers.events(tree.yaml(path)).items():
            paths = tuple(strings(filters, "paths"))
            caller = CiJob("", path, certain=triggers.is_certain(filters), paths=paths)
            for job in reader.jobs(
                path, caller, {"github": _assumed_github_context(event), "inputs": {}}
            ):
                if job.control.may_run:
                    yield job


def jobs_as_written(tree: RepoTree, path: str, event: str) -> list[CiJob]:
    """Each job of one workflow, once, with its matrix and inputs left unknown.

    A local action counts as a workflow of one job.
    """
    reader = _Reader(tree, expands_matrices=False)
    return list(reader.jobs(path, CiJob("", path), {"github": _assumed_github_context(event)}))


def _assumed_github_context(event: str) -> Fields:
    return {
        "event_name": event,
        "ref": "refs/heads/a-branch" if event == "push" else "refs/pull/1/merge",
        "workspace": ".",
        "actor": "frankie[bot]",
        "event": {"action": "synchronize", "pull_request": {"merged": "false"}},
    }


@dataclass(frozen=True)
class _StepDefaults:
    script: ShellScript
    shell: str
    control: RunControl


class _Reader:
    def __init__(self, tree: RepoTree, *, expands_matrices: bool) -> None:
        self._tree = tree
        self._expands_matrices = expands_matrices

    def jobs(
        self, path: str, caller: CiJob, context: ExpressionContext, depth: int = 0
    ) -> Iterator[CiJob]:
        workflow = self._tree.yaml(path)
        definitions = table(workflow, "jobs") or {"action": table(workflow, "runs")}
        for key in definitions:
            definition = table(definitions, key)
            control = _job_control(caller.control, definition, definitions, context)
            for matrix in self._matrices(definition):
                inner = _job_context(workflow, definition, {**context, "matrix": matrix})
                name = caller.name + _check_name(key, definition, inner)
                job = replace(
                    caller, name=name, control=control, definition=definition, context=inner
                )
                called = join(".", string(definition, "uses"))
                if called in self._tree and depth < _DEEPEST:
                    yield from self._called_jobs(called, job, context, depth + 1)
                elif definition:
                    yield self._with_steps(job, path)

    def _matrices(self, job: Fields) -> Sequence[Fields | None]:
        matrix = dig(job, "strategy", "matrix")
        if isinstance(matrix, str) or not self._expands_matrices:
            return [None]
        return _combinations(matrix)

    def _called_jobs(
        self, path: str, caller: CiJob, context: ExpressionContext, depth: int
    ) -> Iterator[CiJob]:
        declared = table(self._tree.yaml(path), "on", "workflow_call", "inputs")
        inputs = _inputs(declared, caller.definition, caller.context)
        caller = replace(caller, name=f"{caller.name} / ")
        return self.jobs(path, caller, {**context, "inputs": inputs}, depth)

    def _with_steps(self, job: CiJob, path: str) -> CiJob:
        run = table(self._tree.yaml(path), "defaults", "run")
        run = run | table(job.definition, "defaults", "run")
        script = ShellScript(
            text="",
            cwd=join(".", fill(string(run, "working-directory"), job.context)),
            source=path,
            exported=_exported(job.definition),
            purpose=purpose_in_ci(job.name),
        )
        defaults = _StepDefaults(script, string(run, "shell"), RunControl())
        steps = tuple(self._steps(items(job.definition, "steps"), defaults, job.context))
        scripts = tuple(step.script for step in steps if _must_pass(step))
        on_linux = string(job.context, "runner", "os") == "Linux"
        return replace(job, steps=steps, scripts=scripts, on_linux=on_linux)

    def _steps(
        self, steps: list[object], defaults: _StepDefaults, outer: ExpressionContext, depth: int = 0
    ) -> Iterator[CiStep]:
        for step in _ungrouped(steps):
            context = _with_env(step, outer)
            control = defaults.control.within(step, context)
            uses = string(step, "uses")
            action = self._tree.first(join(".", uses), "action.yml", "action.yaml")
            if uses and action and depth < _DEEPEST:
                definition = self._tree.yaml(action)
                inputs = _inputs(table(definition, "inputs"), step, context)
                script = replace(defaults.script, cwd=".", source=action)
                yield from self._steps(
                    items(definition, "runs", "steps"),
                    _StepDefaults(script, "", control),
                    {**context, "inputs": inputs},
                    depth + 1,
                )
            else:
                inputs = _inputs({}, step, context)
                script = _script(step, inputs, defaults, context)
                yield CiStep(script, uses, inputs, control, step)


def _job_control(
    outer: RunControl, job: Fields, jobs: Fields, context: ExpressionContext
) -> RunControl:
    """A job also depends on the conditions of the jobs that it needs."""
    control = outer.within(job, context)
    conditions = list(control.conditions)
    for needed in strings(job, "needs"):
        conditions += RunControl().within(jobs.get(needed), context).conditions
    return replace(control, conditions=tuple(conditions))


def _must_pass(step: CiStep) -> bool:
    if not step.script.text or not step.control.may_run:
        return False
    return "true" not in step.control.continue_on_error


def _ungrouped(steps: list[object]) -> Iterator[Fields]:
    for step in steps:
        yield from map(table, items(step, "parallel") or [step])


def _check_name(key: str, job: Fields, context: ExpressionContext) -> str:
    """The start of the job's name that is the same for every leg."""
    name = string(job, "name")
    for text in (name, fill(name, context)):
        fixed_start = re.sub(r"\W+$", "", text.partition("$")[0])
        if fixed_start:
            return fixed_start
    return key


def _combinations(matrix: object) -> list[Fields]:
    names = [name for name in table(matrix) if name not in ("include", "exclude")]
    legs: list[Fields] = []
    if names:
        axes = [items(matrix, name) for name in names]
        for values in islice(product(*axes), _MOST_COMBINATIONS):
            legs.append(dict(zip(names, values, strict=True)))
    added = []
    for extra in map(table, items(matrix, "include")[:_MOST_COMBINATIONS]):
        shared = {name: extra[name] for name in names if name in extra}
        extended = [leg for leg in legs if leg == leg | shared]
        for leg in extended:
            leg.update(extra)
        if not extended:
            added.append(extra)
    return legs + added or [{}]


def _job_context(workflow: Fields, job: Fields, context: ExpressionContext) -> ExpressionContext:
    runner = fill(" ".join(strings(job, "runs-on")), context).lower()
    system = "Linux"
    if "windows" in runner:
        system = "Windows"
    elif "macos" in runner:
        system = "macOS"
    context = _with_env(workflow, {**context, "runner": {"os": system}})
    return _with_env(job, context)


def _with_env(holder: Fields, context: ExpressionContext) -> ExpressionContext:
    stated = {name: fill(value, context) for name, value in string_table(holder, "env").items()}
    return {**context, "env": table(context, "env") | stated}


def _inputs(declared: Fields, caller: Fields, context: ExpressionContext) -> dict[str, str]:
    values = {name: string(declared, name, "default") for name in declared}
    values |= string_table(caller, "with")
    return {name: fill(value, context) for name, value in values.items()}


def _exported(holder: Fields) -> tuple[str, ...]:
    """The literal settings in an `env:` that the tests may rely on."""
    exported = []
    for name, value in string_table(holder, "env").items():
        assignment = f"{name}={value}"
        is_literal = re.fullmatch(r"[A-Za-z_]\w*=[\w.:/@,-]+", assignment)
        if is_literal and not _ONLY_FOR_THE_RUNNER.search(name):
            exported.append(assignment)
    return tuple(exported)


def _script(
    step: Fields, inputs: dict[str, str], defaults: _StepDefaults, context: ExpressionContext
) -> ShellScript:
    uses = string(step, "uses")
    if uses:
        text = command_of(uses, inputs)
        folder = inputs.get("working-directory", ".")
    else:
        text = fill(string(step, "run"), context)
        folder = fill(string(step, "working-directory"), context)
    environment = string_table(context, "env")
    used = {name: value for name, value in environment.items() if name in text or "TOX" in name}
    # A shell with `{0}` is a whole command line, without the options that GitHub would add.
    shell = string(step, "shell") or defaults.shell
    return ShellScript(
        text=text,
        cwd=join(".", folder) if folder else defaults.script.cwd,
        source=defaults.script.source,
        variables={"GITHUB_WORKSPACE": ".", **used},
        exported=defaults.script.exported + _exported(step),
        purpose=purpose_in_ci(string(step, "name"), defaults.script.purpose),
        stops_on_error="{0}" not in shell or bool(re.search(r" -[a-z]*e", shell)),
        pipefail=shell == "bash" or "pipefail" in shell,
        failure_ignored=bool(re.match(r"\S*(true|echo|cat)\b", shell)),
        environment=environment,
    )
