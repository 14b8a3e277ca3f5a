"""Find the workflows that no push can start, such as one for newly opened pull requests."""

from collections.abc import Mapping

from guardrails.ci.tree import Fields, RepoTree, string, strings, table

# Any other event may follow from a push, if only by way of another workflow.
_NEVER_FROM_A_PUSH = {
    "issues",
    "issue_comment",
    "pull_request_review",
    "pull_request_review_comment",
    "schedule",
}


def one_off_workflows(*versions: Mapping[str, bytes]) -> frozenset[str]:
    """Their names. Each must be one-off in every version of the repository, and in every file of that name."""
    return frozenset.intersection(*(_names(RepoTree(files)) for files in versions))


def _names(tree: RepoTree) -> frozenset[str]:
    paths = (path for path in tree.paths if path.startswith(".github/workflows/"))
    found = {
        (string(tree.yaml(path), "name") or path, _is_one_off(tree.yaml(path))) for path in paths
    }
    return frozenset(name for name, _ in found if (name, False) not in found)


def _is_one_off(workflow: Fields) -> bool:
    events = {*table(workflow, "on"), *strings(workflow, "on")}
    return bool(events) and all(
        event.startswith("pull_request")
        and "synchronize" not in (strings(workflow, "on", event, "types") or ["synchronize"])
        for event in events - _NEVER_FROM_A_PUSH
    )
