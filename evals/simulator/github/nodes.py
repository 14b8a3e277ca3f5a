"""The simulator's state as GraphQL objects.

A function stands for a field that takes arguments, or is costly.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from evals.simulator.github import access, check_nodes
from evals.simulator.github.connections import FieldRefused, GraphNode, connection
from evals.simulator.github.pull import Pull
from evals.simulator.github.records import (
    Labelling,
    Renaming,
    ReviewThread,
    Revision,
    SubmittedReview,
    Text,
    Token,
    is_bot,
    stamp,
)
from evals.simulator.github.repo import Repo
from evals.simulator.github.state import GitHubState

_CLOSES = re.compile(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?) #(\d+)")


def actor(login: str | None) -> GraphNode | None:
    if not login:
        return None
    return {"__typename": "Bot" if is_bot(login) else "User", "login": login.removesuffix("[bot]")}


def said(text: Text) -> GraphNode:
    return {
        "fullDatabaseId": str(text.id),
        "title": text.title,
        "body": text.body,
        "createdAt": stamp(text.at),
        "author": actor(text.author),
        "editor": actor(text.editor),
        "lastEditedAt": stamp(text.edited_at) if text.edited_at else None,
        "userContentEdits": connection(text.revisions[::-1], revision),
    }


def revision(item: Revision) -> GraphNode:
    """Despite its name, `diff` holds the whole text after the edit."""
    return {"diff": item.body, "editor": actor(item.editor), "editedAt": stamp(item.at)}


def label(name: str) -> GraphNode:
    return {"name": name}


class Nodes:
    def __init__(self, github: GitHubState, token: Token) -> None:
        self.github = github
        self.token = token
        self.repos = [repo for repo in github.repos if access.reaches(token, repo)]

    def root(self) -> GraphNode:
        mutations = {"resolveReviewThread": self.resolve, "updateRefs": self.update_refs}
        return {
            "repository": self.repository,
            "node": self.node,
            "nodes": lambda ids: list(map(self.node, ids)),
            **mutations,
        }

    def need(self, permission: str) -> None:
        if not access.permits(self.token, permission):
            raise FieldRefused("FORBIDDEN", "Resource not accessible by integration")

    def repository(self, owner: str, name: str) -> GraphNode:
        repo = self.github.repo_named(f"{owner}/{name}")
        if not repo or (repo.private and repo not in self.repos):
            raise FieldRefused(
                "NOT_FOUND", f"Could not resolve to a Repository with the name '{owner}/{name}'."
            )

        def pull_request(number: int) -> GraphNode:
            self.need("pull_requests=read")
            if number not in repo.pulls:
                raise FieldRefused(
                    "NOT_FOUND", f"Could not resolve to a PullRequest with the number of {number}."
                )
            return self.pull(repo.pulls[number])

        def issue(number: int) -> GraphNode:
            if number not in repo.issues:
                raise FieldRefused(
                    "NOT_FOUND", f"Could not resolve to an Issue with the number of {number}."
                )
            return self.issue(repo, number)

        def issue_or_pull_request(number: int) -> GraphNode:
            return issue(number) if number in repo.issues else pull_request(number)

        def pull_requests(states: list[str], labels: list[str], **paging: Any) -> GraphNode:
            found = [
                pull
                for pull in repo.pulls.values()
                if pull.state in states and pull.labels & set(labels)
            ]
            return connection(found, self.pull)(**paging)

        def issues(states: list[str], labels: list[str], **paging: Any) -> GraphNode:
            self.need("issues=read")
            found = [
                number
                for number, one in repo.issue_pages.items()
                if one.state in states and one.labels & set(labels)
            ]
            return connection(found, issue)(**paging)

        def git_object(oid: str = "", expression: str = "") -> GraphNode | None:
            if oid:
                return self.commit(repo, oid)
            text = repo.read(repo.bare.tip("main") or "", expression.removeprefix("HEAD:"))
            return None if text is None else {"__typename": "Blob", "text": text}

        return {
            "id": f"R_{repo.id}",
            "nameWithOwner": repo.name,
            "isArchived": repo.archived,
            "diskUsage": repo.kilobytes,
            "url": f"{self.github.url}/{repo.name}",
            "labels": connection(sorted(repo.labels), label),
            "defaultBranchRef": self.ref(repo, "main"),
            "object": git_object,
            "issue": issue,
            "issueOrPullRequest": issue_or_pull_request,
            "issues": issues,
            "pullRequest": pull_request,
            "pullRequests": pull_requests,
        }

    def node(self, id: str) -> GraphNode | None:
        kind, _, rest = id.partition("_")
        for repo in self.repos:
            if kind == "SCR" and rest.startswith(f"{repo.id}_"):
                return self.rollup(repo, rest.partition("_")[2])
            for number, text in repo.issues.items():
                if id == f"I_{text.id}":
                    return self.issue(repo, number)
            for pull in repo.pulls.values():
                if id == pull.id:
                    return self.pull(pull)
        for _, thread in self._threads():
            if thread.id == id:
                return self.thread(thread)
        return None

    def _threads(self) -> Iterator[tuple[Pull, ReviewThread]]:
        for repo in self.repos:
            for pull in repo.pulls.values():
                for thread in pull.threads:
                    yield pull, thread

    def issue(self, repo: Repo, number: int) -> GraphNode:
        self.need("issues=read")
        issue = repo.issue_pages[number]
        return said(issue.text) | {
            "__typename": "Issue",
            "id": issue.id,
            "state": issue.state,
            "closed": issue.state != "OPEN",
            "updatedAt": stamp(issue.updated_at),
            "labels": connection(sorted(issue.labels), label),
            "number": number,
            "repository": {"nameWithOwner": repo.name},
            "comments": connection(issue.comments, said),
            "timelineItems": timeline(issue.labellings, issue.text.renamings),
        }

    def resolve(self, input: dict[str, str]) -> GraphNode:
        self.need("contents=write")
        for pull, thread in self._threads():
            if thread.id == input["threadId"]:
                pull.resolve(thread, self.github.bot)
                return {"thread": self.thread(thread)}
        raise FieldRefused("NOT_FOUND", "Could not resolve to a node.")

    def update_refs(self, input: GraphNode) -> GraphNode:
        self.need("contents=write")
        [repo] = [repo for repo in self.repos if input["repositoryId"] == f"R_{repo.id}"]
        [update] = input["refUpdates"]
        branch = update["name"].removeprefix("refs/heads/")
        commit = update["afterOid"]
        tip = repo.bare.tip(branch)
        if tip != update.get("beforeOid", tip) or repo.bare.git("rev-list", f"{commit}..{tip}"):
            raise FieldRefused("UNPROCESSABLE", "The reference could not be updated.")
        if branch in repo.protected or (
            branch in repo.signed and commit not in repo.signed_commits
        ):
            raise FieldRefused("UNPROCESSABLE", "Repository rule violations found")
        repo.bare.git("update-ref", update["name"], commit)
        repo.notice_pushes(self.github.bot)
        return {"clientMutationId": None}

    def pull(self, pull: Pull) -> GraphNode:
        repo = pull.repo

        def mergeable() -> str:
            if pull.unknown_mergeability:
                pull.unknown_mergeability -= 1
                return "UNKNOWN"
            return "MERGEABLE" if repo.merged_tree(pull.base, pull.head) else "CONFLICTING"

        mentioned = [int(number) for number in _CLOSES.findall(pull.text.body)]
        closes = [number for number in mentioned if number in repo.issues]
        if pull.base_branch != "main":  # Keywords link issues only into the default branch.
            closes = []
        queue_entry = {"enqueuedAt": stamp(pull.queued_at)} if pull.queued_at else None
        return said(pull.text) | {
            "__typename": "PullRequest",
            "id": pull.id,
            "number": pull.number,
            "state": pull.state,
            "closed": pull.state != "OPEN",
            "isDraft": pull.draft,
            "isCrossRepository": pull.from_fork,
            "headRefName": pull.branch,
            "headRefOid": pull.head,
            "headRef": None if pull.from_fork else self.ref(repo, pull.branch),
            "baseRefName": pull.base_branch,
            "baseRefOid": pull.base,
            "baseRef": self.ref(repo, pull.base_branch),
            "updatedAt": stamp(pull.updated_at),
            "mergeable": mergeable,
            "mergeQueueEntry": queue_entry,
            "labels": connection(sorted(pull.labels), label),
            "closingIssuesReferences": connection(closes, lambda number: self.issue(repo, number)),
            "comments": connection(pull.comments, said),
            "reviews": connection(pull.reviews, review),
            "reviewThreads": connection(pull.threads, self.thread),
            "timelineItems": timeline(pull.labellings, pull.text.renamings),
        }

    def thread(self, thread: ReviewThread) -> GraphNode:
        published = [comment for comment in thread.comments if comment.published_at]
        return {
            "__typename": "PullRequestReviewThread",
            "id": thread.id,
            "path": thread.path,
            "line": None if thread.outdated else thread.line,
            "startLine": thread.start_line,
            "isResolved": thread.resolved,
            "isOutdated": thread.outdated,
            "comments": connection(published, lambda comment: inline(thread, comment)),
        }

    def ref(self, repo: Repo, branch: str) -> GraphNode | None:
        tip = repo.bare.tip(branch)
        if not tip:
            return None
        rule = {
            "requiresSignatures": False,
            "requiredStatusCheckContexts": repo.protected.get(branch),
        }
        return {
            "name": branch,
            "target": self.commit(repo, tip),
            "refUpdateRule": rule if branch in repo.protected else None,
        }

    def commit(self, repo: Repo, oid: str) -> GraphNode:
        def shown(index: int) -> str:
            return repo.fact("show", "-s", "--format=%T %ae %ce", oid).split()[index]

        def parents(**paging: Any) -> GraphNode:
            ids = repo.fact("show", "-s", "--format=%P", oid).split()
            return connection(ids, lambda id: {"oid": id})(**paging)

        runs = [run for run in repo.ci.runs if run.commit == oid]
        return {
            "__typename": "Commit",
            "oid": oid,
            "tree": lambda: {"oid": shown(0)},
            "parents": parents,
            "author": lambda: {"email": shown(1)},
            "committer": lambda: {"email": shown(2)},
            "statusCheckRollup": lambda: self.rollup(repo, oid),
            "checkSuites": connection(runs, lambda run: check_nodes.suite(repo, run)),
        }

    def rollup(self, repo: Repo, oid: str) -> GraphNode | None:
        self.need("checks=read")
        self.need("statuses=read")
        return check_nodes.rollup(repo, oid)


def timeline(labellings: list[Labelling], renamings: list[Renaming]) -> Callable[..., GraphNode]:
    def items(itemTypes: list[str], **paging: Any) -> GraphNode:
        if "LABELED_EVENT" in itemTypes:
            return connection(labellings, label_event)(**paging)
        return connection(renamings, rename_event)(**paging)

    return items


def label_event(item: Labelling) -> GraphNode:
    return {
        "__typename": "LabeledEvent" if item.added else "UnlabeledEvent",
        "id": f"LE_{item.id}",
        "createdAt": stamp(item.at),
        "actor": actor(item.actor),
        "label": label(item.label),
    }


def rename_event(item: Renaming) -> GraphNode:
    return {
        "__typename": "RenamedTitleEvent",
        "createdAt": stamp(item.at),
        "actor": actor(item.actor),
        "previousTitle": item.previous_title,
    }


def inline(thread: ReviewThread, text: Text) -> GraphNode:
    about = {"diffHunk": thread.hunk, "originalCommit": {"oid": thread.commit}}
    return said(text) | about | {"state": "SUBMITTED", "publishedAt": stamp(text.published_at)}


def review(item: SubmittedReview) -> GraphNode:
    return said(item.text) | {
        "state": item.state,
        "submittedAt": stamp(item.text.at),
        "commit": {"oid": item.commit},
    }
