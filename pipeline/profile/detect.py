"""Find a repository's profile in its files. Nothing is run and no model is asked."""

from collections.abc import Mapping
from dataclasses import replace

from guardrails.ci.reach import Reached
from guardrails.ci.tools import is_costly, kind_by_name
from guardrails.ci.tree import RepoTree
from guardrails.ci.triggers import has_other_ci
from guardrails.ci.workflows import pull_request_jobs
from pipeline import repo_settings
from pipeline.profile import config_file, preparation, steps
from pipeline.profile.checks import CheckCommand
from pipeline.profile.choose import Chosen, choose, installs_in, project_of
from pipeline.profile.declared import DeclaredNeeds, copilot_jobs, reached_by
from pipeline.profile.ecosystems import is_incidental, is_manifest
from pipeline.profile.model import Profile, RepoStep

__all__ = ["is_manifest", "profile", "profile_and_gaps"]


def profile(files: Mapping[str, bytes]) -> Profile:
    return profile_and_gaps(files)[0]


def profile_and_gaps(files: Mapping[str, bytes]) -> tuple[Profile, list[str]]:
    """The profile, and a sentence for each file that had to be passed over."""
    tree = RepoTree(files)
    settings = repo_settings.read_repo_settings(files.get(repo_settings.PATH))
    found = config_file.applied(settings, _detected(tree), repo_settings.PATH)
    gaps = [
        f"{path} was passed over, as it cannot be parsed: {why}"
        for path, why in tree.unreadable.items()
    ]
    return found, gaps


def _detected(tree: RepoTree) -> Profile:
    jobs = [(job, reached_by(job, tree)) for job in pull_request_jobs(tree)]
    chosen = [_with_copilots_steps(one, tree) for one in choose(tree, jobs)]
    preparing = []
    for one in chosen:
        if one.check.kind in ("typecheck", "test"):
            preparing += _preparing(one, tree)
    for one in chosen:
        # Node's linters follow imports, which may lead to built files.
        if one.check.kind == "lint" and one.check.ecosystem == "node":
            preparing += _preparing(one, tree)
    needs = DeclaredNeeds(tree, chosen + [one for one, _ in preparing])

    def checks(kind: str) -> list[RepoStep]:
        found = []
        for one in chosen:
            if one.check.kind == kind:
                after_build = kind == "lint" and any(target is one for _, target in preparing)
                found.append(replace(steps.check_step(one, one, needs), after_build=after_build))
        return found

    builds = [steps.check_step(one, target, needs) for one, target in preparing]
    prepared = {(one.check.command, one.check.cwd) for one, _ in preparing}
    for one in chosen:
        if one.check.kind == "build" and (one.check.command, one.check.cwd) not in prepared:
            builds.append(steps.check_step(one, one, needs))
    test_jobs = [job.name for job, reached in jobs if any(map(_runs_tests, reached))]
    templated = {job.name for job, _ in jobs if "$" in str(job.definition.get("name"))}
    return Profile(
        packages=tuple(needs.packages),
        env=needs.env,
        setup=steps.unique(steps.set_up(chosen + [one for one, _ in preparing])),
        services=steps.unique(steps.services(needs)),
        lint=steps.unique(checks("lint")),
        typecheck=steps.unique(checks("typecheck")),
        build=steps.unique(builds),
        test=steps.unique(checks("test")),
        has_ci=any(job.certain for job, _ in jobs) or has_other_ci(tree),
        test_jobs=tuple(dict.fromkeys(test_jobs)),
        templated_jobs=tuple(sorted(templated)),
        other_jobs=tuple(sorted({job.name for job, _ in jobs} - set(test_jobs))),
    )


def _with_copilots_steps(chosen: Chosen, tree: RepoTree) -> Chosen:
    """A check that no job of CI runs is taken to come after Copilot's set-up steps."""
    found = chosen.found
    if found.job:
        return chosen
    earlier = []
    for job in copilot_jobs(tree):
        earlier += reached_by(job, tree)
    installs = (*installs_in(earlier), *found.installs)
    return replace(chosen, found=replace(found, installs=installs, among=(*earlier, *found.among)))


def _preparing(target: Chosen, tree: RepoTree) -> list[tuple[Chosen, Chosen]]:
    """Each step that prepares for a check, with that check."""

    def chosen(check: CheckCommand) -> Chosen:
        project = project_of(check, tree) if check.ecosystem else None
        return Chosen(project, replace(target.found, check=check))

    checks = preparation.steps_before(target.check.reached, target.found.among, tree)
    return [(chosen(check), target) for check in checks if not _is_unused_example(check, target)]


def _is_unused_example(check: CheckCommand, target: Chosen) -> bool:
    used = target.members_used
    return bool(used) and is_incidental(check.cwd) and check.cwd not in used


def _runs_tests(reached: Reached) -> bool:
    kinds = {one.tool.kind for one in reached.walk() if one.tool}
    if kinds:
        return "test" in kinds
    names = [one.task.name for one in reached.walk() if one.task]
    return any(kind_by_name(name) == "test" and not is_costly(name) for name in names)
