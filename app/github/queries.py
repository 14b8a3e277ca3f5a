"""The GraphQL queries. One call sees nearly all of a pull request; `nodes.py` has their shapes."""

from collections.abc import Sequence
from typing import Any

from app.github import nodes
from app.github.api import RepoApi
from app.github.graphql import MissingField, read

_MORE = "pageInfo { hasNextPage endCursor }"
_WHO = "{ __typename login }"
_SAID = f"fullDatabaseId body createdAt author {_WHO} editor {_WHO}"
_DOCUMENT = f"""id title body lastEditedAt editor {_WHO}
    renames: timelineItems(last: 10, itemTypes: [RENAMED_TITLE_EVENT]) {{
        nodes {{ ... on RenamedTitleEvent {{ createdAt actor {_WHO} previousTitle }} }} }}"""
_LABELLING = f"id createdAt actor {_WHO} label {{ name }}"
_MARK = "number updatedAt headRefOid isCrossRepository mergeable"
_TALLY = """tally: contexts {
    checkRunCountsByState { state count } statusContextCountsByState { state count } }"""
_RUN = "workflowRun { databaseId event workflow { databaseId name } }"
_LABELS = 'labels(first: 100, query: "AI FACTORY") { nodes { name } }'

# The connections that can run past one page. Each has `%s` where its cursor goes.
_COMMENTS = f"comments(first: 100%s) {{ {_MORE} nodes {{ {_SAID} }} }}"
_REVIEWS = f"""reviews(first: 100%s) {{ {_MORE}
    nodes {{ {_SAID} state submittedAt commit {{ oid }} }} }}"""
_THREAD_COMMENTS = f"""comments(first: 100%s) {{ {_MORE} nodes {{
    {_SAID} diffHunk state submittedAt: publishedAt commit: originalCommit {{ oid }} }} }}"""
_THREADS = f"""reviewThreads(first: 100%s) {{ {_MORE}
    nodes {{ id path line startLine isResolved isOutdated {_THREAD_COMMENTS % ""} }} }}"""
_LABEL_EVENTS = f"""timelineItems(first: 100%s, itemTypes: [LABELED_EVENT, UNLABELED_EVENT]) {{
    {_MORE} nodes {{ __typename
        ... on LabeledEvent {{ {_LABELLING} }}
        ... on UnlabeledEvent {{ {_LABELLING} }} }} }}"""
_CONTEXTS = f"""contexts(first: 100%s) {{ {_MORE} nodes {{ __typename
    ... on CheckRun {{ databaseId name status conclusion title summary detailsUrl
        checkSuite {{ databaseId {_RUN} }} }}
    ... on StatusContext {{ context state description createdAt }} }} }}"""

_ISSUE = f"number repository {{ nameWithOwner }} {_DOCUMENT} {_COMMENTS % ''}"
_CHECKS = f"""statusCheckRollup {{ id {_TALLY} {_CONTEXTS % ""} }}
    checkSuites(last: 100) {{ nodes {{ status conclusion {_RUN} }} }}"""

LOOK = f"""query($owner: String!, $name: String!, $number: Int!) {{
  repository(owner: $owner, name: $name) {{
    id isArchived nameWithOwner url diskUsage {_LABELS} defaultBranchRef {{ name target {{ oid }} }}
    settings: object(expression: "HEAD:.frankie/config.yml") {{ ... on Blob {{ text }} }}
    pullRequest(number: $number) {{
      state isDraft headRefName baseRefName baseRefOid author {_WHO} {_MARK} {_DOCUMENT}
      mergeQueueEntry {{ enqueuedAt }}
      labels(first: 100) {{ nodes {{ name }} }}
      baseRef {{
        target {{ oid }} refUpdateRule {{ requiresSignatures requiredStatusCheckContexts }} }}
      headRef {{ target {{ ... on Commit {{
        oid tree {{ oid }} parents(first: 2) {{ nodes {{ oid }} }}
        author {{ email }} committer {{ email }} {_CHECKS} }} }} }}
      closingIssuesReferences(first: 20) {{
        nodes {{ {_ISSUE} }} }}
      {_COMMENTS % ""} {_REVIEWS % ""} {_THREADS % ""} {_LABEL_EVENTS % ""} }} }} }}"""

ISSUE = f"""query($account: String!, $repo: String!, $number: Int!) {{
  repository(owner: $account, name: $repo) {{ issue(number: $number) {{ {_ISSUE} }} }} }}"""

LOOK_AT_ISSUE = f"""query($owner: String!, $name: String!, $number: Int!) {{
  repository(owner: $owner, name: $name) {{
    id isArchived nameWithOwner url diskUsage {_LABELS}
    defaultBranchRef {{ name target {{ ... on Commit {{ oid tree {{ oid }} }} }} }}
    settings: object(expression: "HEAD:.frankie/config.yml") {{ ... on Blob {{ text }} }}
    issue(number: $number) {{
      state updatedAt labels(first: 100) {{ nodes {{ name }} }}
      {_ISSUE} {_LABEL_EVENTS % ""} }} }} }}"""

COMMIT_CHECKS = f"""query($owner: String!, $name: String!, $commit: GitObjectID!) {{
  repository(owner: $owner, name: $name) {{
    object(oid: $commit) {{ ... on Commit {{ {_CHECKS} }} }} }} }}"""

_EDITS = f"userContentEdits(first: 100) {{ nodes {{ diff editedAt editor {_WHO} }} }}"
EDIT_HISTORY = f"""query($id: ID!) {{
  node(id: $id) {{ ... on PullRequest {{ {_EDITS} }} ... on Issue {{ {_EDITS} }} }} }}"""

SURVEY = f"""query($owner: String!, $name: String!, $labels: [String!], $after: String) {{
  repository(owner: $owner, name: $name) {{ {_LABELS}
    issues(first: 100, states: [OPEN], labels: $labels) {{ nodes {{ number updatedAt }} }}
    pullRequests(first: 100, after: $after, states: [OPEN], labels: $labels) {{ {_MORE}
      nodes {{ {_MARK}
        headRef {{ target {{ ... on Commit {{
          statusCheckRollup {{ {_TALLY} }} }} }} }} }} }} }} }}"""

_RECENT = f"fullDatabaseId body author {_WHO} createdAt lastEditedAt"
RECENT_ACTIVITY = f"""query($ids: [ID!]!) {{ nodes(ids: $ids) {{ __typename
  ... on Issue {{ number comments(last: 100) {{ nodes {{ {_RECENT} }} }} }}
  ... on PullRequest {{ number
  comments(last: 100) {{ nodes {{ {_RECENT} }} }}
  reviews(last: 100) {{ nodes {{ {_RECENT} submittedAt }} }}
  reviewThreads(last: 100) {{ nodes {{
    comments(last: 20) {{ nodes {{ {_RECENT} submittedAt: publishedAt }} }} }} }} }} }} }}"""

_SHOWN = f"""closed labels(first: 100) {{ nodes {{ name }} }}
    comments(last: 100) {{ nodes {{ {_SAID} }} }}"""
SHOWN = f"""query($owner: String!, $name: String!, $number: Int!) {{
  repository(owner: $owner, name: $name) {{ {_LABELS}
    issueOrPullRequest(number: $number) {{
      ... on Issue {{ {_SHOWN} }} ... on PullRequest {{ {_SHOWN} }} }} }} }}"""

RESOLVE = """mutation($thread: ID!) {
  resolveReviewThread(input: {threadId: $thread}) { thread { id } } }"""

MOVE_BRANCH = """mutation(
    $repo: ID!, $ref: GitRefname!, $before: GitObjectID!, $after: GitObjectID!) {
  updateRefs(input: {
    repositoryId: $repo, refUpdates: [{name: $ref, beforeOid: $before, afterOid: $after}]
  }) { clientMutationId } }"""


async def look(api: RepoApi, number: int) -> nodes.RepositoryNode:
    """The pull request in its repository, with every page of each of its lists."""
    repository = await read(api, nodes.RepositoryNode, LOOK, "repository", number=number)
    pr = repository.pull_request
    await _read_rest(api, "PullRequest", pr.id, _COMMENTS, pr.comments)
    await _read_rest(api, "PullRequest", pr.id, _REVIEWS, pr.reviews)
    await _read_rest(api, "PullRequest", pr.id, _THREADS, pr.review_threads)
    await _read_rest(api, "PullRequest", pr.id, _LABEL_EVENTS, pr.timeline_items)
    for thread in pr.review_threads.items:
        kind = "PullRequestReviewThread"
        await _read_rest(api, kind, thread.id, _THREAD_COMMENTS, thread.comments)
    if pr.head_ref:
        await _read_rest_of_checks(api, pr.head_ref.target)
    return repository


async def issue(api: RepoApi, repo: str, number: int) -> nodes.IssueNode | None:
    """An issue of any repository, if there is one that the token can see."""
    account, name = repo.split("/")
    found = await read(api, nodes.IssueLookup, ISSUE, account=account, repo=name, number=number)
    return found.repository.issue if found.repository else None


async def look_at_issue(api: RepoApi, number: int) -> nodes.RepositoryWithIssue:
    shape = nodes.RepositoryWithIssue
    repository = await read(api, shape, LOOK_AT_ISSUE, "repository", number=number)
    found = repository.issue
    await _read_rest(api, "Issue", found.id, _COMMENTS, found.comments)
    await _read_rest(api, "Issue", found.id, _LABEL_EVENTS, found.timeline_items)
    # Comments are part of its spec, and there is no later stage at which to stop for a lost one.
    if found.comments.lost or found.renames.lost:
        raise MissingField("GitHub will not show a comment here, or who changed the title.")
    return repository


async def commit_checks(api: RepoApi, oid: str) -> nodes.CheckedCommit:
    commit = await read(api, nodes.CheckedCommit, COMMIT_CHECKS, "repository", "object", commit=oid)
    await _read_rest_of_checks(api, commit)
    return commit


async def edit_history(api: RepoApi, id: str) -> nodes.EditHistory:
    return await read(api, nodes.EditHistory, EDIT_HISTORY, "node", id=id)


async def shown(api: RepoApi, number: int) -> nodes.ShownRepository:
    """Only the labels and comments of a pull request or an issue. They need no other permission."""
    return await read(api, nodes.ShownRepository, SHOWN, "repository", number=number)


async def survey(api: RepoApi, labels: Sequence[str]) -> nodes.SurveyedRepository:
    """The repository's open pull requests that have any of these labels."""

    async def page_after(cursor: str | None) -> nodes.SurveyedRepository:
        shape = nodes.SurveyedRepository
        return await read(api, shape, SURVEY, "repository", labels=labels, after=cursor)

    repository = await page_after(None)
    page = repository.pull_requests
    while page.page_info.has_next_page:
        page = (await page_after(_cursor(page))).pull_requests
        repository.pull_requests.nodes += page.nodes
    return repository


async def recent_activity(api: RepoApi, ids: Sequence[str]) -> list[nodes.RecentActivity]:
    """The latest comments and reviews on these pull requests."""
    return (await read(api, nodes.NodeList[nodes.RecentActivity], RECENT_ACTIVITY, ids=ids)).items


async def _read_rest_of_checks(api: RepoApi, commit: nodes.CheckedCommit) -> None:
    rollup = commit.status_check_rollup
    if rollup:
        await _read_rest(api, "StatusCheckRollup", rollup.id, _CONTEXTS, rollup.contexts)


async def _read_rest(
    api: RepoApi, kind: str, id: str, selection: str, first_page: nodes.PagedNodes[Any]
) -> None:
    """Add the later pages of a connection to its first. `kind` and `id` are its owner's."""
    name = selection.partition("(")[0]
    query = f"""query($id: ID!, $after: String) {{
      node(id: $id) {{ ... on {kind} {{ {selection % ", after: $after"} }} }} }}"""
    page = first_page
    while page.page_info.has_next_page:
        page = await read(api, type(page), query, "node", name, id=id, after=_cursor(page))
        first_page.nodes += page.nodes


def _cursor(page: nodes.PagedNodes[Any]) -> str:
    if not page.page_info.end_cursor:
        raise MissingField("GitHub says that a list goes on, but not where.")
    return page.page_info.end_cursor
