"""GraphQL, with which one call sees nearly all of a pull request."""

from typing import Any

from app.github.api import RepoApi

_MORE = "pageInfo { hasNextPage endCursor }"
_WHO = "{ __typename login }"
_SAID = f"fullDatabaseId body createdAt author {_WHO} editor {_WHO}"
_EDITED = f"""title body lastEditedAt editor {_WHO}
    renames: timelineItems(last: 1, itemTypes: [RENAMED_TITLE_EVENT]) {{
        nodes {{ ... on RenamedTitleEvent {{ createdAt actor {_WHO} }} }} }}"""
_LABELLING = f"id createdAt actor {_WHO} label {{ name }}"
_MARK = "updatedAt headRefOid mergeable"
_TALLY = "tally: contexts { checkRunCountsByState { state count } statusContextCountsByState { state count } }"
_RUN = "workflowRun { databaseId event workflow { databaseId name } }"
_LABELS = 'labels(first: 100, query: "AI FACTORY") { nodes { name } }'

# Each connection that can run past one page: its owner's type, and its selection with room for a cursor.
_THREAD_COMMENTS = f"""comments(first: 100%s) {{ {_MORE}
    nodes {{ {_SAID} diffHunk state submittedAt: publishedAt commit: originalCommit {{ oid }} }} }}"""
_CONTEXTS = f"""contexts(first: 100%s) {{ {_MORE} nodes {{ __typename
    ... on CheckRun {{ databaseId name status conclusion title summary detailsUrl
        checkSuite {{ databaseId {_RUN} }} }}
    ... on StatusContext {{ context state description createdAt }} }} }}"""
_OF_PULL_REQUEST = {
    "comments": f"comments(first: 100%s) {{ {_MORE} nodes {{ {_SAID} }} }}",
    "reviews": f"reviews(first: 100%s) {{ {_MORE} nodes {{ {_SAID} state submittedAt commit {{ oid }} }} }}",
    "reviewThreads": f"""reviewThreads(first: 100%s) {{ {_MORE}
        nodes {{ id path line startLine isResolved isOutdated {_THREAD_COMMENTS % ""} }} }}""",
    "timelineItems": f"""timelineItems(first: 100%s, itemTypes: [LABELED_EVENT, UNLABELED_EVENT]) {{ {_MORE}
        nodes {{ __typename ... on LabeledEvent {{ {_LABELLING} }} ... on UnlabeledEvent {{ {_LABELLING} }} }} }}""",
}
_CHECKS = f"""statusCheckRollup {{ id {_TALLY} {_CONTEXTS % ""} }}
    checkSuites(last: 100) {{ nodes {{ status conclusion {_RUN} }} }}"""

LOOK = f"""query($owner: String!, $name: String!, $number: Int!) {{ repository(owner: $owner, name: $name) {{
    id isArchived nameWithOwner url diskUsage {_LABELS} defaultBranchRef {{ name target {{ oid }} }}
    settings: object(expression: "HEAD:.frankie/config.yml") {{ ... on Blob {{ text }} }}
    pullRequest(number: $number) {{
        id state isDraft isCrossRepository headRefName baseRefName baseRefOid {_MARK} {_EDITED}
        mergeQueueEntry {{ enqueuedAt }} labels(first: 100) {{ nodes {{ name }} }}
        baseRef {{ target {{ oid }} refUpdateRule {{ requiresSignatures requiredStatusCheckContexts }} }}
        headRef {{ target {{ ... on Commit {{ oid tree {{ oid }} author {{ email }} committer {{ email }}
            {_CHECKS} }} }} }}
        closingIssuesReferences(first: 20) {{ nodes {{ number repository {{ nameWithOwner }} {_EDITED} }} }}
        {" ".join(selection % "" for selection in _OF_PULL_REQUEST.values())} }} }} }}"""

COMMIT_CHECKS = f"""query($owner: String!, $name: String!, $commit: GitObjectID!) {{
    repository(owner: $owner, name: $name) {{ object(oid: $commit) {{ ... on Commit {{ {_CHECKS} }} }} }} }}"""

SURVEY = f"""query($owner: String!, $name: String!, $labels: [String!], $after: String) {{
    repository(owner: $owner, name: $name) {{ {_LABELS}
        pullRequests(first: 100, after: $after, states: [OPEN], labels: $labels) {{ {_MORE} nodes {{
            number {_MARK}
            headRef {{ target {{ ... on Commit {{ statusCheckRollup {{ {_TALLY} }} }} }} }} }} }} }} }}"""

_LATE = f"{_SAID} lastEditedAt"
LATELY_SAID = f"""query($ids: [ID!]!) {{ nodes(ids: $ids) {{ ... on PullRequest {{ number
    comments(last: 100) {{ nodes {{ {_LATE} }} }} reviews(last: 100) {{ nodes {{ {_LATE} submittedAt }} }}
    reviewThreads(last: 100) {{ nodes {{ comments(last: 20) {{ nodes {{ {_LATE} publishedAt }} }} }} }} }} }} }}"""

SHOWN = f"""query($owner: String!, $name: String!, $number: Int!) {{ repository(owner: $owner, name: $name) {{ {_LABELS}
    pullRequest(number: $number) {{
        state labels(first: 100) {{ nodes {{ name }} }} comments(last: 100) {{ nodes {{ {_SAID} }} }} }} }} }}"""

RESOLVE = (
    "mutation($thread: ID!) { resolveReviewThread(input: {threadId: $thread}) { thread { id } } }"
)

MOVE_BRANCH = """mutation($repo: ID!, $ref: GitRefname!, $before: GitObjectID!, $after: GitObjectID!) {
    updateRefs(input: {repositoryId: $repo, refUpdates: [{name: $ref, beforeOid: $before, afterOid: $after}]}) {
        clientMutationId } }"""


async def look(api: RepoApi, number: int) -> Any:
    # A fork's branch and another repository's issue are beyond the token's reach.
    repository = (
        await api.graphql(LOOK, optional=("closingIssuesReferences", "headRef"), number=number)
    )["repository"]
    pr = repository["pullRequest"]
    for name, selection in _OF_PULL_REQUEST.items():
        await _complete(api, "PullRequest", pr, name, selection)
    for thread in pr["reviewThreads"]["nodes"]:
        await _complete(api, "PullRequestReviewThread", thread, "comments", _THREAD_COMMENTS)
    if pr["headRef"]:
        await _complete_checks(api, pr["headRef"]["target"])
    return repository


async def commit_checks(api: RepoApi, commit: str) -> Any:
    found = (await api.graphql(COMMIT_CHECKS, commit=commit))["repository"]["object"]
    await _complete_checks(api, found)
    return found


async def _complete_checks(api: RepoApi, commit: Any) -> None:
    if rollup := commit["statusCheckRollup"]:
        await _complete(api, "StatusCheckRollup", rollup, "contexts", _CONTEXTS)


async def _complete(api: RepoApi, kind: str, owner: Any, name: str, selection: str) -> None:
    page = owner[name]
    while page["pageInfo"]["hasNextPage"]:
        rest = selection % ", after: $after"
        query = (
            f"query($id: ID!, $after: String) {{ node(id: $id) {{ ... on {kind} {{ {rest} }} }} }}"
        )
        page = (await api.graphql(query, id=owner["id"], after=page["pageInfo"]["endCursor"]))[
            "node"
        ][name]
        owner[name]["nodes"] += page["nodes"]
