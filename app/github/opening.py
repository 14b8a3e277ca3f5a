"""Open the one draft pull request of an issue. Every call may be repeated after a crash."""

from typing import Any

from app.github.api import RepoApi, RequestRefused
from pipeline.errors import Unavailable
from pipeline.ports.pull_request import NewPullRequest
from pipeline.snapshot import Snapshot


async def open_draft(api: RepoApi, issue: Snapshot, draft: NewPullRequest) -> int:
    """Return its number. If the branch has ever had a pull request, that is the one."""
    number = await _find(api, draft.branch)
    if number:
        return number
    # GitHub wants a commit to propose. With no author named, it signs this one.
    empty = {"message": draft.message, "tree": issue.head_tree, "parents": [issue.head]}
    commit = await api.post("git/commits", empty)
    await _unless_it_exists(api, "git/refs", ref=f"refs/heads/{draft.branch}", sha=commit["sha"])
    made = await _unless_it_exists(
        api,
        "pulls",
        title=draft.title,
        body=draft.body,
        head=draft.branch,
        base=issue.base_branch,
        draft=True,
    )
    number = made["number"] if made else await _find(api, draft.branch)
    if not number:
        raise Unavailable("GitHub does not list the new pull request yet")
    return number


async def _find(api: RepoApi, branch: str) -> int:
    head = f"{api.name.partition('/')[0]}:{branch}"
    found = await api.get("pulls?state=all&sort=updated&direction=desc{&head}", head=head)
    return int(found[0]["number"]) if found else 0


async def _unless_it_exists(api: RepoApi, path: str, **data: Any) -> Any:
    try:
        return await api.post(path, data)
    except RequestRefused as error:
        if error.status == 422 and "already exists" in str(error):
            return None
        raise
