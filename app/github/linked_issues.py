"""Find and read the issues that a pull request closes.

GitHub lists them only for a pull request into the default branch, and only as far as the token
reaches. So the description is read for closing keywords too.
"""

import asyncio
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from app.github import queries
from app.github.api import RepoApi
from app.github.nodes import IssueNode, RepositoryNode
from app.github.sharing import NotShared, api_for
from pipeline.text.hidden import prose

MOST_ISSUES = 20

_CLOSES = re.compile(
    r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+"
    r"(?:(?P<repo>[\w.-]+/[\w.-]+)?#|GH-|https?://(?P<host>[^/\s]+)/(?P<path>[\w.-]+/[\w.-]+)/issues/)"
    r"(?P<number>\d{1,9})\b"
)


@dataclass
class LinkedIssues:
    read: dict[str, IssueNode] = field(default_factory=dict)  # By their names in the spec.
    notes: list[str] = field(default_factory=list)  # On what could not be read.
    elsewhere: int = 0  # How many that GitHub did not list are in other repositories.


async def linked_issues(api: RepoApi, repository: RepositoryNode) -> LinkedIssues:
    pr = repository.pull_request
    own = repository.name_with_owner.lower()
    listed = pr.closing_issues_references.items if pr.closing_issues_references else []
    known = {(issue.repository.name_with_owner.lower(), issue.number): issue for issue in listed}
    named = await asyncio.to_thread(_references, pr.body, own, urlsplit(repository.url).netloc)
    wanted = list(dict.fromkeys([*known, *named]))

    issues = LinkedIssues()
    if len(wanted) > MOST_ISSUES:
        issues.notes.append(f"Only the first {MOST_ISSUES} linked issues were read.")
    for repo, number in wanted[:MOST_ISSUES]:
        name = f"issue {number}" if repo == own else f"issue {number} of {repo}"
        if repo != own and (repo, number) not in known:
            issues.elsewhere += 1
        try:
            reader = await api_for(api, repo) or api
        except NotShared as reason:
            issues.notes.append(f"The linked {name} was not read: {reason}.")
            continue
        issue = known.get((repo, number)) or await queries.issue(reader, repo, number)
        if not issue:
            issues.notes.append(f"The linked {name} was not read: GitHub shows me no such issue.")
            continue
        issues.read[name] = issue
        if not issue.comments or issue.comments.lost or issue.comments.page_info.has_next_page:
            issues.notes.append(f"Not every comment on {name} was read; the limit is 100.")
    return issues


def _references(description: str, own: str, host: str) -> list[tuple[str, int]]:
    """The repository and number after each closing keyword that is not hidden or in code."""
    if not _CLOSES.search(description):
        return []
    references = []
    for found in _CLOSES.finditer(prose(description)):
        if found["host"] in (None, host):
            repo = found["repo"] or found["path"] or own
            references.append((repo.lower(), int(found["number"])))
    return references
