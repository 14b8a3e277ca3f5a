"""Whether a CI system would run for a pull request, or for a push to its branch."""

import re
from fnmatch import fnmatch

from guardrails.ci.tree import Fields, RepoTree, strings, table

_OTHER_SYSTEMS = re.compile(
    r"\.circleci/config\.yml|Jenkinsfile|\.(?:buildkite|semaphore|woodpecker|azure-pipelines)/.+\.ya?ml"
    r"|\.?(?:travis|cirrus|drone|appveyor|woodpecker|azure-pipelines)\.ya?ml"
)
_USUAL_BASES = ("main", "master", "develop", "dev", "trunk")


def has_other_ci(tree: RepoTree) -> bool:
    return any(map(_OTHER_SYSTEMS.fullmatch, tree.paths))


def events(workflow: Fields) -> dict[str, Fields]:
    """Those of a workflow's triggers that a new commit on a pull request can set off, with their filters."""
    stated = {
        name: table(workflow, "on", name)
        for name in [*table(workflow, "on"), *strings(workflow, "on")]
    }
    return {name: filters for name, filters in stated.items() if _fires(name, filters)}


def _fires(event: str, filters: Fields) -> bool:
    if event in ("pull_request", "pull_request_target"):
        return "synchronize" in (strings(filters, "types") or ["synchronize"])
    if event != "push" or "**" in strings(filters, "branches-ignore"):
        return False
    if "branches" in filters:
        return bool({"*", "**"} & set(strings(filters, "branches")))
    return "branches-ignore" in filters or not {"tags", "tags-ignore"} & set(filters)


def is_certain(filters: Fields) -> bool:
    """A workflow that is only for some paths, or for an unusual base, may never report."""
    globs = strings(filters, "branches") or ["*"]
    every_path = "**" in (strings(filters, "paths") or ["**"])
    return every_path and any(fnmatch(base, glob) for base in _USUAL_BASES for glob in globs)
