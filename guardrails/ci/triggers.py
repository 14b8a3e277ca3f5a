"""Whether a CI system would run for a pull request, or for a push to its branch."""

import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatch

from guardrails.ci.tree import Fields, RepoTree, string, strings, table

WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
OTHER_CI = re.compile(
    r"\.circleci/config\.yml|Jenkinsfile"
    r"|\.(?:buildkite|semaphore|woodpecker|azure-pipelines)/.+\.ya?ml"
    r"|\.?(?:travis|cirrus|drone|appveyor|woodpecker|azure-pipelines)\.ya?ml"
)

_USUAL_BASES = ("main", "master", "develop", "dev", "trunk")
# Any other event may follow from a push, if only by way of another workflow.
_NEVER_FROM_A_PUSH = {
    "issues",
    "issue_comment",
    "pull_request_review",
    "pull_request_review_comment",
    "schedule",
}


def has_other_ci(tree: RepoTree) -> bool:
    return any(map(OTHER_CI.fullmatch, tree.paths))


def stated_events(workflow: Fields) -> dict[str, Fields]:
    """All of a workflow's triggers, with their filters."""
    names = [*table(workflow, "on"), *strings(workflow, "on")]
    return {name: table(workflow, "on", name) for name in names}


def events(workflow: Fields) -> dict[str, Fields]:
    """The triggers that a new commit on a pull request can set off, with their filters."""
    stated = stated_events(workflow)
    return {name: filters for name, filters in stated.items() if _fires(name, filters)}


def _fires(event: str, filters: Fields) -> bool:
    if event in ("pull_request", "pull_request_target"):
        return "synchronize" in (strings(filters, "types") or ["synchronize"])
    if event != "push" or "**" in strings(filters, "branches-ignore"):
        return False
    if "branches" in filters:
        return bool({"*", "**"} & set(strings(filters, "branches")))
    is_for_tags = "tags" in filters or "tags-ignore" in filters
    return "branches-ignore" in filters or not is_for_tags


def is_certain(filters: Fields) -> bool:
    """Whether a trigger fires for every pull request. If not, its workflow may never report."""
    return takes_every_path(filters) and takes_a_usual_base(filters)


def takes_every_path(filters: Fields) -> bool:
    return "**" in (strings(filters, "paths") or ["**"])


def takes_a_usual_base(filters: Fields) -> bool:
    for glob in strings(filters, "branches") or ["*"]:
        if any(fnmatch(base, glob) for base in _USUAL_BASES):
            return True
    return False


def one_off_workflows(*versions: Mapping[str, bytes]) -> frozenset[str]:
    """The names of the workflows that no push can start, such as one for newly opened PRs.

    Each must be one-off in every version of the repository, and in every file of that name.
    """
    names = [_one_off_names(RepoTree(files)) for files in versions]
    return frozenset.intersection(*names)


def _one_off_names(tree: RepoTree) -> frozenset[str]:
    one_off = set()
    recurring = set()
    for path in filter(WORKFLOW.fullmatch, tree.paths):
        workflow = tree.yaml(path)
        name = string(workflow, "name") or path
        if _is_one_off(workflow):
            one_off.add(name)
        else:
            recurring.add(name)
    return frozenset(one_off - recurring)


def _is_one_off(workflow: Fields) -> bool:
    stated = stated_events(workflow)
    for event in stated.keys() - _NEVER_FROM_A_PUSH:
        if not event.startswith("pull_request") or _fires(event, stated[event]):
            return False
    return bool(stated)


def filtered_out(files: Mapping[str, bytes], changed: Collection[str]) -> frozenset[str]:
    """The names of the workflows that a push of the `changed` paths does not start.

    The path filter of `push` sees only that one push, unlike that of `pull_request`.
    """
    tree = RepoTree(files)
    skipped = set()
    others = set()
    for path in filter(WORKFLOW.fullmatch, tree.paths):
        workflow = tree.yaml(path)
        name = string(workflow, "name") or path
        triggers = events(workflow)
        if triggers.keys() == {"push"} and not _takes_any(triggers["push"], changed):
            skipped.add(name)
        else:
            others.add(name)
    return frozenset(skipped - others)


def _takes_any(filters: Fields, changed: Collection[str]) -> bool:
    try:
        if "paths" in filters:
            return any(_is_listed(path, strings(filters, "paths")) for path in changed)
        if "paths-ignore" in filters:
            return not all(_is_listed(path, strings(filters, "paths-ignore")) for path in changed)
    except re.error:
        pass  # In doubt, it is awaited.
    return True


def _is_listed(path: str, patterns: Sequence[str]) -> bool:
    """The last pattern that matches decides, and one that begins with `!` takes the path out."""
    for pattern in reversed(patterns):
        pieces = re.findall(r"\*\*/?|\[[\w-]+\]|.", pattern.removeprefix("!"))
        if re.fullmatch("".join(map(_as_regex, pieces)), path, re.DOTALL):
            return not pattern.startswith("!")
    return False


def _as_regex(piece: str) -> str:
    """In GitHub's patterns, `?`, `+` and `[a-z]` mean what they do in a regular expression."""
    stars = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
    if piece in stars:
        return stars[piece]
    return piece if piece in "?+" or len(piece) > 1 else re.escape(piece)
