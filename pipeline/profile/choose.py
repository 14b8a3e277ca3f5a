"""Choose a few checks from the many that a repository offers.

Its CI's come first, then its tasks with the usual names, then its ecosystem's usual commands.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from guardrails.ci.reach import Reached, reach
from guardrails.ci.runners import make, recipes
from guardrails.ci.shell import ShellCall, ShellScript, positional
from guardrails.ci.tools import is_costly
from guardrails.ci.tree import RepoTree, table, upwards, within
from guardrails.ci.workflows import CiJob
from pipeline.profile import hazards
from pipeline.profile.checks import CheckCommand, checks_in
from pipeline.profile.ecosystems import is_incidental, project_at, projects
from pipeline.profile.ecosystems.base import Found, Project
from pipeline.profile.model import CHECK_KINDS
from pipeline.profile.unknown_tools import guess_tool

_TASK_NAMES = {
    "lint": ("lint",),
    "typecheck": ("typecheck", "mypy"),
    "build": ("build",),
    "test": ("test", "tests"),
}
_TASK_FILES = {"make": make.NAMES, "just": recipes.JUSTFILES, "task": recipes.TASKFILES}
# With these options a tool sees other files, so each of its calls is a check of its own.
_START_OPTIONS = {"unittest": ("-s", "-p"), "tsc": ("-p", "--project")}
_UNUSUAL_JOB = re.compile(
    r"(?i)nightly|beta|msrv|min(?:imal|imum)|lowest|cross|compat|release|publish|autofix|cov|native"
)
_PLAIN_WORKFLOW = re.compile(r"/(?:ci|main|build|(?:unit.?)?tests?|lint|checks?)\.ya?ml$")

JobCalls = list[tuple[CiJob, list[Reached]]]  # Each job with the calls of all its steps.


@dataclass(frozen=True)
class Chosen:
    project: Project | None  # None when no manifest is known to stand behind it.
    found: Found

    @property
    def check(self) -> CheckCommand:
        return self.found.check

    @property
    def members_used(self) -> list[str]:
        """For a check in one member of a workspace, that member and those that it depends on.

        A member that only holds tests may reach into any other, so nothing is known of it.
        """
        if not self.project or is_incidental(self.check.cwd):
            return []
        return self.project.folders_used_by(self.check.cwd)


def choose(tree: RepoTree, jobs: JobCalls) -> list[Chosen]:
    offered = _without_overlap(_from_ci(tree, jobs), tree)
    chosen = [one for one in offered if not is_incidental(one.check.cwd)] or offered
    ci_runs_tests = any(one.check.kind == "test" for one in chosen)
    in_ci = {one.project for one in chosen}
    for ecosystem, project in projects(tree):
        is_root = project.folder == "." and bool(project.manifest)
        is_spare = _has_twin(project, chosen) or (ci_runs_tests and not is_root)
        if is_spare and project not in in_ci:
            continue
        has_ci = project in in_ci or ci_runs_tests
        chosen += _fill_gaps(ecosystem, project, chosen, has_ci)
    return chosen


def project_of(check: CheckCommand, tree: RepoTree) -> Project | None:
    """The project whose set-up the check needs."""
    calls = [call for tool, call in check.tools if tool.ecosystem == check.ecosystem]
    cwd = calls[0].cwd if calls else check.cwd
    if check.ecosystem:
        return project_at(tree, check.ecosystem, cwd)
    for _, project in projects(tree):
        if project.manifest and project.folder == cwd:
            return project
    return None


def installs_in(reached: Iterable[Reached]) -> list[ShellCall]:
    """The calls that install packages, or name some for `uv run` to install."""
    calls = []
    for outer in reached:
        calls += [one.call for one in outer.walk()]
    return [call for call in calls if hazards.installs(call) or "uv" in call.launcher]


def _has_twin(project: Project, chosen: list[Chosen]) -> bool:
    return any(one.project and project.is_twin_of(one.project) for one in chosen)


def _from_ci(tree: RepoTree, jobs: JobCalls) -> list[Found]:
    """The checks that CI runs, the best first."""
    offers = []
    for job, reached in jobs:
        if not _is_left_to_ci(job):
            offers += [(job, found) for found in _found_in(reached, tree)]
    offers.sort(key=lambda offer: _drawbacks(offer[0], offer[1].check))
    return [replace(found, job=job) for job, found in offers]


def _is_left_to_ci(job: CiJob) -> bool:
    does_more = re.search(r"(?i)lint|unit|\band\b", job.name)
    return is_costly(f"{job.name} {job.workflow}") and not does_more


def _drawbacks(job: CiJob, check: CheckCommand) -> tuple[int, ...]:
    """A sort key, with the gravest drawback first."""
    is_unusual = bool(_UNUSUAL_JOB.search(f"{job.name} {job.workflow}"))
    depth = min(len(list(upwards(cwd))) for _, cwd in _uses(check))
    return (
        not check.ecosystem,
        depth,
        check.is_special,
        not job.on_linux,
        check.narrowness,
        is_unusual,
        not check.exact,
        len(
            table(job.definition, "services")
        ),  # Of jobs for several databases, SQLite's is surest.
        not _PLAIN_WORKFLOW.search(job.workflow),
    )


def _found_in(reached: list[Reached], tree: RepoTree) -> list[Found]:
    """The checks among a job's calls.

    Each needs what its own command installs, and what the commands that run no check install.
    """
    checks = [(one, checks_in(one, tree)) for one in reached]
    shared_installs = installs_in(one for one, own in checks if not own)
    found = []
    for one, own in checks:
        installs = (*shared_installs, *installs_in([one]))
        for check in own:
            if check.cwd in tree.folders:
                found.append(Found(check, installs, among=tuple(reached), step=one.call.script))
    return found


def _without_overlap(ranked: Iterable[Found], tree: RepoTree) -> list[Chosen]:
    chosen: list[Chosen] = []
    for found in ranked:
        one = Chosen(project_of(found.check, tree), found)
        if found.check.ecosystem and not one.project:
            continue
        if _completes(one, chosen) or not _is_covered(one, chosen):
            chosen.append(one)
    return chosen


def _completes(new: Chosen, chosen: list[Chosen]) -> bool:
    """Whether it is a further part of the tests: another package's, or more of the same job's."""
    job = new.found.job
    parts = new.check.parts
    peers = [one for one in chosen if one.project == new.project and one.check.kind == "test"]
    if not job or new.check.kind != "test" or not peers:
        return False
    packages = new.check.packages
    if packages:
        return all(
            peer.check.packages and peer.check.packages.isdisjoint(packages) for peer in peers
        )
    if not parts:
        return False
    return all(
        peer.found.job is job and peer.check.parts and peer.check.parts.isdisjoint(parts)
        for peer in peers
    )


def _is_covered(new: Chosen, chosen: list[Chosen]) -> bool:
    """Whether its tools are run already. Each runs once for a folder and what is under it."""
    check = new.check
    done = []
    for one in chosen:
        is_peer = one.project == new.project or not check.ecosystem
        if is_peer and one.check.kind == check.kind:
            done += _uses(one.check)
    is_partial_test = check.kind == "test" and (check.is_special or check.narrowness > 0)
    any_tool_will_do = check.kind == "build" or is_partial_test
    for tool, cwd in _uses(check):
        around = [other for other, folder in done if within(cwd, folder)]
        if not any(any_tool_will_do or tool in (other, "") for other in around):
            return False
    return True


def _uses(check: CheckCommand) -> list[tuple[str, str]]:
    """Each of its tools, with the folder in which that runs."""
    uses = []
    for tool, call in check.tools:
        if tool.kind == check.kind:
            starts = call.values(*_START_OPTIONS.get(tool.program, ()))
            words = [tool.plain, *starts]
            if tool.kind == "test" and not tool.known:  # Other options run the same tests again.
                words = [call.program, *positional(call.arguments)]
            uses.append((" ".join(words), call.cwd))
    return uses or [("", check.cwd)]


def _fill_gaps(
    ecosystem: str, project: Project, chosen: list[Chosen], has_ci: bool
) -> list[Chosen]:
    """Checks of the kinds that the project has none of so far."""
    checks = [one.check for one in chosen if one.project == project]
    have = {check.kind for check in checks if not check.is_minor}
    added: list[Chosen] = []
    for kind in CHECK_KINDS:
        if kind in have:
            continue
        for text in _commands_to_try(ecosystem, project, kind, has_ci):
            offer = _offer(text, kind, project)
            if offer:
                added += offer
                break
    return [one for one in added if not _is_covered(one, chosen)]


def _commands_to_try(ecosystem: str, project: Project, kind: str, has_ci: bool) -> list[str]:
    """Where CI is understood, a build or a generic check that it leaves out is not wanted."""
    if kind == "build" and has_ci and ecosystem not in ("maven", "gradle"):
        return []
    commands = []
    for runner, files in _TASK_FILES.items():
        if project.has(*files):
            commands += [f"{runner} {name}" for name in _TASK_NAMES[kind]]
    commands += project.stated(kind)
    if kind == "test" or not has_ci:
        commands += project.usual(kind)
    return commands


def _offer(text: str, kind: str, project: Project) -> list[Chosen]:
    """The checks of that kind which a command would run in the project."""
    tree = project.tree
    reached = reach(ShellScript(text, project.folder, project.manifest), tree, guess_tool)
    of_kind = [one for one in _found_in(list(reached), tree) if one.check.kind == kind]
    return [one for one in _without_overlap(of_kind, tree) if one.project in (project, None)]
