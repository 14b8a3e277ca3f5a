"""Find a repository's commands in its files. Nothing is run and no model is asked."""

import re
from collections.abc import Mapping
from typing import Any

from guardrails.ci.reach import Reached, reach
from guardrails.ci.tools import is_costly, kind_by_name
from guardrails.ci.tree import RepoTree, join
from guardrails.ci.triggers import has_other_ci
from guardrails.ci.workflows import pull_request_jobs
from pipeline import repo_settings
from pipeline.profile.choose import Chosen, choose
from pipeline.profile.ecosystems import is_manifest
from pipeline.profile.ecosystems.node import SKIPS_DOWNLOAD
from pipeline.profile.linters import unknown_linter
from pipeline.profile.model import CHECK_KINDS, Profile, RepoStep

__all__ = ["is_manifest", "profile", "profile_and_gaps"]

_NO_MANIFEST = "the test files"
_PATH_UPWARDS = re.compile(r"""(?:\.\./)+[\w./-]*|(?<!\.)\.\.(?=["'\s])""")


def profile(files: Mapping[str, bytes]) -> Profile:
    return profile_and_gaps(files)[0]


def profile_and_gaps(files: Mapping[str, bytes]) -> tuple[Profile, list[str]]:
    """With a sentence for each file that had to be passed over."""
    tree = RepoTree(files)
    found = _profile(tree, repo_settings.read_repo_settings(files.get(repo_settings.PATH)))
    return found, [
        f"{path} was passed over, as it cannot be parsed: {why}"
        for path, why in tree.unreadable.items()
    ]


def _profile(tree: RepoTree, settings: repo_settings.RepoSettings) -> Profile:
    ran = [
        (job, [one for script in job.scripts for one in reach(script, tree, unknown_linter)])
        for job in pull_request_jobs(tree)
    ]
    return Profile(
        **_steps(choose(tree, ran)) | _overrides(settings),
        has_ci=any(job.certain for job, _ in ran) or has_other_ci(tree),
        test_jobs=tuple(
            dict.fromkeys(job.name for job, reached in ran if any(map(_runs_tests, reached)))
        ),
    )


def _steps(chosen: list[Chosen]) -> dict[str, Any]:
    checks = {
        kind: [_step(one) for one in chosen if one.found.check.kind == kind] for kind in CHECK_KINDS
    }
    return {
        kind: tuple(dict.fromkeys(steps))
        for kind, steps in {"setup": _set_up(chosen), **checks}.items()
    }


def _overrides(settings: repo_settings.RepoSettings) -> dict[str, Any]:
    return {
        kind: tuple(RepoStep(source=repo_settings.PATH, **one.model_dump()) for one in stated)
        for kind in ("setup", *CHECK_KINDS, "services")
        if (stated := getattr(settings, kind)) is not None
    }


def _runs_tests(reached: Reached) -> bool:
    if kinds := {one.tool.kind for one in reached.walk() if one.tool}:
        return "test" in kinds
    names = [one.task.name for one in reached.walk() if one.task]
    return any(kind_by_name(name) == "test" and not is_costly(name) for name in names)


def _step(chosen: Chosen) -> RepoStep:
    check = chosen.found.check
    call = check.reached.call
    command = chosen.project.offline(check) if chosen.project and check.ecosystem else check.command
    env = [
        word
        for word in dict.fromkeys(call.env)
        if not re.search(r"[$`]", word) and not SKIPS_DOWNLOAD.match(word)
    ]
    env = [word for word in env if not command.startswith(f"{word} ")]
    return RepoStep(
        " ".join([*env, command]), call.cwd, call.script.source or _NO_MANIFEST, _scope(chosen)
    )


def _scope(chosen: Chosen) -> tuple[str, ...]:
    """A project in a folder is checked when it changes, or a neighbour that its manifest or its workflow names."""
    project = chosen.project
    if not project or project.folder == ".":
        return ()
    neighbours = [
        join(project.folder, path)
        for path in _PATH_UPWARDS.findall(project.tree.text(project.manifest))
    ]
    folders = [folder for folder in (project.folder, *neighbours) if folder in project.tree.folders]
    globs = chosen.found.job.paths if chosen.found.job else ()
    filters = [re.sub(r"\*\*/?\*?", "*", glob) for glob in globs if not glob.startswith("!")]
    return (
        ()
        if "." in folders
        else tuple(dict.fromkeys([*(f"{folder}/*" for folder in folders), *filters]))
    )


def _set_up(chosen: list[Chosen]) -> list[RepoStep]:
    steps = []
    for project in dict.fromkeys(one.project for one in chosen if one.project):
        found = [one.found for one in chosen if one.project == project]
        source = project.manifest or found[0].check.reached.call.script.source or _NO_MANIFEST
        steps += [RepoStep(command, project.folder, source) for command in project.set_up(found)]
    return steps
