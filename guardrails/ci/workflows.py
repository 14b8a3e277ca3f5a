"""Read GitHub Actions workflows as jobs of shell scripts, through matrices, reusable workflows and local actions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

from guardrails.ci import triggers
from guardrails.ci.actions import command_of
from guardrails.ci.expressions import ExpressionContext, fill, may_hold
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

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_MOST_COMBINATIONS = 48
_DEEPEST = 3
_ONLY_FOR_THE_RUNNER = re.compile(
    r"VERSION|COLOR|TOKEN|CACHE|BACKTRACE|DIR|PATH$|^(?:CI|UV|PIP|TOX|NOX|CARGO|GO|GH|GITHUB|RUSTUP|RUSTC|BUNDLE)"
)


@dataclass(frozen=True)
class CiJob:
    name: str  # As its check is named, up to any matrix suffix.
    workflow: str
    scripts: tuple[ShellScript, ...]
    on_linux: bool
    certain: bool  # It runs for every pull request.
    paths: tuple[str, ...]


def pull_request_jobs(tree: RepoTree) -> list[CiJob]:
    jobs: list[CiJob] = []
    for path in filter(_WORKFLOW.fullmatch, tree.paths):
        for event, filters in triggers.events(tree.yaml(path)).items():
            template = CiJob(
                "", path, (), True, triggers.is_certain(filters), tuple(strings(filters, "paths"))
            )
            for job in _jobs(tree, path, template, {"github": _github(event), "inputs": {}}, 0):
                jobs += [] if job in jobs else [job]
    return jobs


def _github(event: str) -> Fields:
    ref = "refs/heads/a-branch" if event == "push" else "refs/pull/1/merge"
    happened = {"action": "synchronize", "pull_request": {"merged": "false"}}
    return {
        "event_name": event,
        "ref": ref,
        "workspace": ".",
        "actor": "frankie[bot]",
        "event": happened,
    }


def _jobs(
    tree: RepoTree, path: str, template: CiJob, context: ExpressionContext, depth: int
) -> Iterator[CiJob]:
    workflow = tree.yaml(path)
    for key, job in table(workflow, "jobs").items():
        if not may_hold(string(job, "if"), context):
            continue
        for matrix in _combinations(dig(job, "strategy", "matrix")):
            inner = _job_context(workflow, job, {**context, "matrix": matrix})
            named = replace(template, name=template.name + _name(key, job, inner))
            if (called := join(".", string(job, "uses"))) in tree and depth < _DEEPEST:
                inputs = _inputs(
                    table(tree.yaml(called), "on", "workflow_call", "inputs"), job, inner
                )
                caller = replace(named, name=f"{named.name} / ")
                yield from _jobs(tree, called, caller, {**context, "inputs": inputs}, depth + 1)
            else:
                defaults = replace(
                    _defaults(workflow, job, path, inner), purpose=purpose_in_ci(named.name)
                )
                scripts = _scripts(tree, items(job, "steps"), defaults, inner, 0)
                yield replace(
                    named, scripts=tuple(scripts), on_linux=string(inner, "runner", "os") == "Linux"
                )


def _name(key: str, job: object, context: ExpressionContext) -> str:
    name = string(job, "name")
    fixed_starts = [
        re.sub(r"\W+$", "", text.partition("$")[0]) for text in (name, fill(name, context))
    ]
    return next(filter(None, fixed_starts), key)


def _combinations(matrix: object) -> Sequence[Fields | None]:
    if isinstance(matrix, str):
        return [None]  # It is computed in the run.
    axes = {
        name: items(matrix, name) for name in table(matrix) if name not in ("include", "exclude")
    }
    base = [
        dict(zip(axes, values, strict=True))
        for values in islice(product(*axes.values()), _MOST_COMBINATIONS)
    ]
    base, added = base if axes else [], []
    for extra in map(table, items(matrix, "include")[:_MOST_COMBINATIONS]):
        extended = [
            one
            for one in base
            if all(one[name] == extra[name] for name in axes.keys() & extra.keys())
        ]
        for one in extended:
            one.update(extra)
        added += [] if extended else [extra]
    return base + added or [{}]


def _job_context(workflow: Fields, job: object, context: ExpressionContext) -> ExpressionContext:
    runner = fill(" ".join(strings(job, "runs-on")), context).lower()
    system = "Windows" if "windows" in runner else "macOS" if "macos" in runner else "Linux"
    return _with_env(job, _with_env(workflow, {**context, "runner": {"os": system}}))


def _with_env(holder: object, context: ExpressionContext) -> ExpressionContext:
    stated = {name: fill(value, context) for name, value in string_table(holder, "env").items()}
    return {**context, "env": table(context, "env") | stated}


def _inputs(declared: Fields, caller: object, context: ExpressionContext) -> dict[str, str]:
    values = {name: string(declared, name, "default") for name in declared} | string_table(
        caller, "with"
    )
    return {name: fill(value, context) for name, value in values.items()}


def _defaults(workflow: Fields, job: object, path: str, context: ExpressionContext) -> ShellScript:
    keys = ("defaults", "run", "working-directory")
    cwd = fill(string(job, *keys) or string(workflow, *keys), context)
    return ShellScript("", join(".", cwd), path, exported=_exported(job))


def _exported(holder: object) -> tuple[str, ...]:
    """Literal settings that the tests may rely on."""
    pairs = string_table(holder, "env").items()
    assignments = [
        f"{name}={value}" for name, value in pairs if not _ONLY_FOR_THE_RUNNER.search(name)
    ]
    return tuple(one for one in assignments if re.fullmatch(r"[A-Za-z_]\w*=[\w.:/@,-]+", one))


def _scripts(
    tree: RepoTree,
    steps: list[object],
    defaults: ShellScript,
    context: ExpressionContext,
    depth: int,
) -> Iterator[ShellScript]:
    for step in [one for group in steps for one in items(group, "parallel") or [group]]:
        inner = _with_env(step, context)
        if not may_hold(string(step, "if"), inner) or string(step, "continue-on-error") == "true":
            continue
        uses = string(step, "uses")
        if (
            (action := tree.first(join(".", uses), "action.yml", "action.yaml"))
            and uses
            and depth < _DEEPEST
        ):
            inner = {**inner, "inputs": _inputs(table(tree.yaml(action), "inputs"), step, inner)}
            inner_steps = items(tree.yaml(action), "runs", "steps")
            yield from _scripts(
                tree, inner_steps, replace(defaults, cwd=".", source=action), inner, depth + 1
            )
        elif (script := _script(step, defaults, inner)).text:
            yield script


def _script(step: object, defaults: ShellScript, context: ExpressionContext) -> ShellScript:
    inputs, uses = _inputs({}, step, context), string(step, "uses")
    text = command_of(uses, inputs) if uses else fill(string(step, "run"), context)
    folder = (
        inputs.get("working-directory", ".")
        if uses
        else fill(string(step, "working-directory"), context)
    )
    variables = {
        name: value
        for name, value in string_table(context, "env").items()
        if name in text or "TOX" in name
    }
    cwd = join(".", folder) if folder else defaults.cwd
    purpose = purpose_in_ci(string(step, "name"), defaults.purpose)
    exported = defaults.exported + _exported(step)
    return ShellScript(
        text, cwd, defaults.source, {"GITHUB_WORKSPACE": ".", **variables}, exported, purpose
    )
