"""Choose a few checks from the many that a repository offers: its CI's first, then its tasks', then the usual ones."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from guardrails.ci.reach import Reached, reach
from guardrails.ci.runners import make, recipes
from guardrails.ci.shell import ShellCall, ShellScript
from guardrails.ci.tools import is_costly
from guardrails.ci.tree import RepoTree, upwards, within
from guardrails.ci.workflows import CiJob
from pipeline.profile import hazards
from pipeline.profile.checks import Check, checks_in
from pipeline.profile.ecosystems import is_incidental, project_at, projects
from pipeline.profile.ecosystems.base import Found, Project
from pipeline.profile.linters import unknown_linter
from pipeline.profile.model import CHECK_KINDS

_TASK_NAMES = {
    "lint": ("lint",),
    "typecheck": ("typecheck", "mypy"),
    "build": ("build",),
    "test": ("test", "tests"),
}
_TASK_FILES = {"make": make.NAMES, "just": recipes.JUSTFILES, "task": recipes.TASKFILES}
_STARTS = {"unittest": ("-s", "-p"), "tsc": ("-p", "--project")}
_UNUSUAL = re.compile(
    r"(?i)nightly|beta|msrv|min(?:imal|imum)|lowest|cross|compat|release|publish|autofix|cov|native"
)

Ran = list[tuple[CiJob, list[Reached]]]


@dataclass(frozen=True)
class Chosen:
    project: Project | None  # None when no manifest is known to stand behind it.
    found: Found


def choose(tree: RepoTree, ran: Ran) -> list[Chosen]:
    offered = _without_overlap(_from_ci(tree, ran), tree)
    chosen = [
        one for one in offered if not is_incidental(one.found.check.reached.call.cwd)
    ] or offered
    ci_is_known = any(one.found.check.kind == "test" for one in chosen)
    in_ci = {one.project for one in chosen}
    for ecosystem, project in projects(tree):
        is_spare = project not in in_ci and any(
            one.project and project.is_twin_of(one.project) for one in chosen
        )
        if not is_spare and (
            project in in_ci or not ci_is_known or (project.folder == "." and project.manifest)
        ):
            chosen += _fill_gaps(ecosystem, project, chosen, project in in_ci or ci_is_known)
    return chosen


def _from_ci(tree: RepoTree, ran: Ran) -> list[Found]:
    offers = [
        (job, found)
        for job, reached in ran
        if not _is_left_to_ci(job)
        for found in _found_in(reached, tree)
    ]
    offers.sort(key=lambda offer: _drawbacks(offer[0], offer[1].check))
    return [replace(found, job=job) for job, found in offers]


def _is_left_to_ci(job: CiJob) -> bool:
    return is_costly(f"{job.name} {job.workflow}") and not re.search(
        r"(?i)lint|unit|\band\b", job.name
    )


def _drawbacks(job: CiJob, check: Check) -> tuple[int, ...]:
    """The gravest first."""
    unusual = bool(_UNUSUAL.search(f"{job.name} {job.workflow}"))
    depth = min(len(list(upwards(cwd))) for _, cwd in _uses(check))
    return (
        not check.ecosystem,
        depth,
        check.is_special,
        not job.on_linux,
        check.narrowness,
        unusual,
        not check.exact,
    )


def _found_in(reached: list[Reached], tree: RepoTree) -> list[Found]:
    """A check needs what its own command installs, and what the commands that run no check install."""
    checks = [(one, checks_in(one, tree)) for one in reached]
    preparations = [call for one, own in checks if not own for call in _installs(one)]
    return [
        Found(check, (*preparations, *_installs(one)))
        for one, own in checks
        for check in own
        if check.reached.call.cwd in tree.folders
    ]


def _installs(reached: Reached) -> list[ShellCall]:
    return [
        one.call
        for one in reached.walk()
        if hazards.installs(one.call) or "uv" in one.call.launcher
    ]


def _without_overlap(ranked: Iterable[Found], tree: RepoTree) -> list[Chosen]:
    chosen: list[Chosen] = []
    for found in ranked:
        one = Chosen(_project_of(found.check, tree), found)
        if (one.project or not found.check.ecosystem) and (
            _completes(one, chosen) or not _is_covered(one, chosen)
        ):
            chosen.append(one)
    return chosen


def _completes(new: Chosen, chosen: list[Chosen]) -> bool:
    """A job may run its tests in parts, none of which stands for the rest."""
    check, job = new.found.check, new.found.job
    peers = [
        one.found for one in chosen if one.project == new.project and one.found.check.kind == "test"
    ]
    apart = [
        peer.job is job and peer.check.parts and peer.check.parts.isdisjoint(check.parts)
        for peer in peers
    ]
    return bool(job and check.kind == "test" and check.parts and peers) and all(apart)


def _is_covered(new: Chosen, chosen: list[Chosen]) -> bool:
    """Each tool runs once for a folder and what is under it."""
    check = new.found.check
    peers = [one.found.check for one in chosen if one.project == new.project or not check.ecosystem]
    done = [use for peer in peers if peer.kind == check.kind for use in _uses(peer)]
    any_will_do = check.kind == "build" or (
        check.kind == "test" and (check.is_special or check.narrowness > 0)
    )
    return all(
        any(within(cwd, at) and (any_will_do or tool in (other, "")) for other, at in done)
        for tool, cwd in _uses(check)
    )


def _uses(check: Check) -> list[tuple[str, str]]:
    """Each tool with its folder. Two tools see other files for each start or project that they are given."""
    uses = [
        (" ".join([tool.plain, *call.values(*_STARTS.get(tool.program, ()))]), call.cwd)
        for tool, call in check.tools
        if tool.kind == check.kind
    ]
    return uses or [("", check.reached.call.cwd)]


def _project_of(check: Check, tree: RepoTree) -> Project | None:
    calls = [call for tool, call in check.tools if tool.ecosystem == check.ecosystem] or [
        check.reached.call
    ]
    if check.ecosystem:
        return project_at(tree, check.ecosystem, calls[0].cwd)
    return next(
        (
            project
            for _, project in projects(tree)
            if project.manifest and project.folder == calls[0].cwd
        ),
        None,
    )


def _fill_gaps(
    ecosystem: str, project: Project, chosen: list[Chosen], has_ci: bool
) -> list[Chosen]:
    checks = [one.found.check for one in chosen if one.project == project]
    have = {check.kind for check in checks if not check.is_minor}
    added: list[Chosen] = []
    for kind in (kind for kind in CHECK_KINDS if kind not in have):
        offers = (
            _offer(text, kind, project)
            for text in _commands_to_try(ecosystem, project, kind, has_ci)
        )
        added += next(filter(None, offers), [])
    return [one for one in added if not _is_covered(one, chosen)]


def _commands_to_try(ecosystem: str, project: Project, kind: str, has_ci: bool) -> list[str]:
    """Where CI is understood, a build or a generic check that it leaves out is not wanted."""
    if kind == "build" and has_ci and ecosystem not in ("maven", "gradle"):
        return []
    runners = [runner for runner, files in _TASK_FILES.items() if project.has(*files)]
    tasks = [f"{runner} {name}" for runner in runners for name in _TASK_NAMES[kind]]
    return [
        *tasks,
        *project.stated(kind),
        *(project.usual(kind) if kind == "test" or not has_ci else []),
    ]


def _offer(text: str, kind: str, project: Project) -> list[Chosen]:
    reached = list(
        reach(ShellScript(text, project.folder, project.manifest), project.tree, unknown_linter)
    )
    of_kind = [one for one in _found_in(reached, project.tree) if one.check.kind == kind]
    return [
        one for one in _without_overlap(of_kind, project.tree) if one.project in (project, None)
    ]
