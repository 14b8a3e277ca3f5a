"""The simulator's state as GraphQL objects. A function stands for a field that takes arguments or is costly."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from evals.simulator.github import access, check_nodes
from evals.simulator.github.connections import Node, Refused, connection
from evals.simulator.github.pull import Pull
from evals.simulator.github.records import Labelling, Review, Text, Thread, Token, is_bot, stamp
from evals.simulator.github.repo import Repo

if TYPE_CHECKING:
    from evals.simulator.github.hub import SimulatedGitHub


def actor(login: str | None) -> Node | None:
    return (
        {"__typename": "Bot" if is_bot(login) else "User", "login": login.removesuffix("[bot]")}
        if login
        else None
    )


def said(text: Text) -> Node:
    return {
        "fullDatabaseId": str(text.id),
        "title": text.title,
        "body": text.body,
        "createdAt": stamp(text.at),
        "author": actor(text.author),
        "editor": actor(text.editor),
        "lastEditedAt": text.edited_at and stamp(text.edited_at),
    }


def label(name: str) -> Node:
    return {"name": name}


class Nodes:
    def __init__(self, github: "SimulatedGitHub", token: Token) -> None:
        self.github, self.token = github, token
        self.repos = [repo for repo in github.repos if access.reaches(token, repo)]

    def root(self) -> Node:
        mutations = {"resolveReviewThread": self.resolve, "updateRefs": self.update_refs}
        return {
            "repository": self.repository,
            "node": self.node,
            "nodes": lambda ids: list(map(self.node, ids)),
            **mutations,
        }

    def need(self, permission: str) -> None:
        if not access.permits(self.token, permission):
            raise Refused("FORBIDDEN", "Resource not accessible by integration")

    def repository(self, owner: str, name: str) -> Node:
        repo = self.github.repo_named(f"{owner}/{name}")
        if not repo or repo not in self.repos:
            raise Refused(
                "NOT_FOUND", f"Could not resolve to a Repository with the name '{owner}/{name}'."
            )

        def pull_request(number: int) -> Node:
            self.need("pull_requests=read")
            if number not in repo.pulls:
                raise Refused(
                    "NOT_FOUND", f"Could not resolve to a PullRequest with the number of {number}."
                )
            return self.pull(repo.pulls[number])

        def pull_requests(states: list[str], labels: list[str], **paging: Any) -> Node:
            found = [
                pull
                for pull in repo.pulls.values()
                if pull.state in states and pull.labels & set(labels)
            ]
            return connection(found, self.pull)(**paging)

        def git_object(oid: str = "", expression: str = "") -> Node | None:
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
            "pullRequest": pull_request,
            "pullRequests": pull_requests,
        }

    def node(self, id: str) -> Node | None:
        kind, _, rest = id.partition("_")
        for repo in self.repos:
            if kind == "SCR" and rest.startswith(f"{repo.id}_"):
                return self.rollup(repo, rest.partition("_")[2])
            for pull in repo.pulls.values():
                if id == pull.id:
                    return self.pull(pull)
                if threads := [thread for thread in pull.threads if thread.id == id]:
                    return self.thread(threads[0])
        return None

    def resolve(self, input: dict[str, str]) -> Node:
        self.need("contents=write")
        for pull in (pull for repo in self.repos for pull in repo.pulls.values()):
            for thread in (thread for thread in pull.threads if thread.id == input["threadId"]):
                pull.resolve(thread, self.github.bot)
                return {"thread": self.thread(thread)}
        raise Refused("NOT_FOUND", "Could not resolve to a node.")

    def update_refs(self, input: Node) -> Node:
        self.need("contents=write")
        [repo], [update] = (
            (repo for repo in self.repos if input["repositoryId"] == f"R_{repo.id}"),
            input["refUpdates"],
        )
        branch, commit = update["name"].removeprefix("refs/heads/"), update["afterOid"]
        tip = repo.bare.tip(branch)
        if tip != update.get("beforeOid", tip) or repo.bare.git("rev-list", f"{commit}..{tip}"):
            raise Refused("UNPROCESSABLE", "The reference could not be updated.")
        if branch in repo.protected or (
            branch in repo.signed and commit not in repo.signed_commits
        ):
            raise Refused("UNPROCESSABLE", "Repository rule violations found")
        repo.bare.git("update-ref", update["name"], commit)
        repo.notice_pushes(self.github.bot)
        return {"clientMutationId": None}

    def pull(self, pull: Pull) -> Node:
        repo = pull.repo

        def mergeable() -> str:
            if pull.unknown_mergeability:
                pull.unknown_mergeability -= 1
                return "UNKNOWN"
            return "MERGEABLE" if repo.merged_tree(pull.base, pull.head) else "CONFLICTING"

        def issue(number: int) -> Node:
            self.need("issues=read")
            about = {
                "number": number,
                "repository": {"nameWithOwner": repo.name},
                "timelineItems": timeline([]),
            }
            return said(repo.issues[number]) | about

        closes = map(
            int,
            re.findall(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?) #(\d+)", pull.text.body),
        )
        return said(pull.text) | {
            "__typename": "PullRequest",
            "id": pull.id,
            "number": pull.number,
            "state": pull.state,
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
            "mergeQueueEntry": pull.queued_at and {"enqueuedAt": stamp(pull.queued_at)},
            "labels": connection(sorted(pull.labels), label),
            "closingIssuesReferences": connection(
                [number for number in closes if number in repo.issues], issue
            ),
            "comments": connection(pull.comments, said),
            "reviews": connection(pull.reviews, review),
            "reviewThreads": connection(pull.threads, self.thread),
            "timelineItems": timeline(pull.labellings),
        }

    def thread(self, thread: Thread) -> Node:
        return {
            "__typename": "PullRequestReviewThread",
            "id": thread.id,
            "path": thread.path,
            "line": None if thread.outdated else thread.line,
            "startLine": thread.start_line,
            "isResolved": thread.resolved,
            "isOutdated": thread.outdated,
            "comments": connection(
                [c for c in thread.comments if c.published_at], lambda c: inline(thread, c)
            ),
        }

    def ref(self, repo: Repo, branch: str) -> Node | None:
        if not (tip := repo.bare.tip(branch)):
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

    def commit(self, repo: Repo, oid: str) -> Node:
        def shown(index: int) -> str:
            return repo.fact("show", "-s", "--format=%T %ae %ce", oid).split()[index]

        runs = [run for run in repo.ci.runs if run.commit == oid]
        return {
            "__typename": "Commit",
            "oid": oid,
            "tree": lambda: {"oid": shown(0)},
            "author": lambda: {"email": shown(1)},
            "committer": lambda: {"email": shown(2)},
            "statusCheckRollup": lambda: self.rollup(repo, oid),
            "checkSuites": connection(runs, lambda run: check_nodes.suite(repo, run)),
        }

    def rollup(self, repo: Repo, oid: str) -> Node | None:
        self.need("checks=read")
        self.need("statuses=read")
        return check_nodes.rollup(repo, oid)


def timeline(labellings: list[Labelling]) -> Callable[..., Node]:
    def event(item: Labelling) -> Node:
        about = {
            "id": f"LE_{item.id}",
            "createdAt": stamp(item.at),
            "actor": actor(item.actor),
            "label": label(item.label),
        }
        return about | {"__typename": "LabeledEvent" if item.added else "UnlabeledEvent"}

    return lambda itemTypes, **paging: connection(
        labellings * ("LABELED_EVENT" in itemTypes), event
    )(**paging)


def inline(thread: Thread, text: Text) -> Node:
    about = {"diffHunk": thread.hunk, "originalCommit": {"oid": thread.commit}}
    return said(text) | about | {"state": "SUBMITTED", "publishedAt": stamp(text.published_at)}


def review(item: Review) -> Node:
    return said(item.text) | {
        "state": item.state,
        "submittedAt": stamp(item.text.at),
        "commit": {"oid": item.commit},
    }
