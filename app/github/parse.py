"""Turn GitHub's answers into the records of a snapshot."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from guardrails.trust import Actor
from pipeline.run import LABELS, TRIGGER
from pipeline.snapshot import CiCheck, CiResult, Comment, Document, Request, Thread
from pipeline.text.commands import Command, Verb, parse
from pipeline.text.markdown import strip_hidden

_RESULTS = {
    "SUCCESS": CiResult.PASSED,
    "NEUTRAL": CiResult.SKIPPED,
    "SKIPPED": CiResult.SKIPPED,
    "CANCELLED": CiResult.CANCELLED,
    "STALE": CiResult.CANCELLED,
    "ACTION_REQUIRED": CiResult.NEEDS_APPROVAL,
    "PENDING": CiResult.PENDING,
    "EXPECTED": CiResult.PENDING,
    None: CiResult.PENDING,
}
_PHASES = {
    "QUEUED": "queued",
    "IN_PROGRESS": "running",
    "WAITING": "waiting for an approval or a timer",
}


@dataclass(frozen=True)
class People:
    slug: str
    writers: Collection[str]

    def actor(self, who: Any) -> Actor:
        if not who:  # A deleted account.
            return Actor("ghost")
        is_bot = who["__typename"] == "Bot"
        is_frankie = is_bot and who["login"].removesuffix("[bot]") == self.slug
        return Actor(who["login"], is_bot, not is_bot and who["login"] in self.writers, is_frankie)

    def comment(self, kind: str, node: Any) -> Comment:
        author, editor = self.actor(node["author"]), self.actor(node["editor"] or node["author"])
        if editor != author and not editor.can_write and not author.is_frankie:
            author = Actor(editor.login, editor.is_bot)  # The words are no longer the author's.
        body = node["body"] if author.is_frankie else strip_hidden(node["body"])
        at, commit = (
            moment(node.get("submittedAt") or node["createdAt"]),
            (node.get("commit") or {}).get("oid", ""),
        )
        return Comment(
            f"{kind}:{node['fullDatabaseId']}",
            author,
            body,
            at,
            node.get("state") == "APPROVED",
            commit,
        )


def logins(node: Any) -> Iterator[str]:
    """Every person named anywhere in an answer."""
    if isinstance(node, dict) and node.get("__typename") == "User":
        yield node["login"]
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from logins(child)


def moment(stamp: str | None) -> float:
    return datetime.fromisoformat(stamp).timestamp() if stamp else 0


def number(id: str) -> str:
    """GitHub's own part of a comment's or a check's id."""
    return id.partition(":")[2]


def mark(pr: Any) -> str:
    """Checks are counted, as their overall state stands still once one of them is red."""
    rollup = pr["headRef"] and pr["headRef"]["target"]["statusCheckRollup"]
    counts = (one for kind in rollup["tally"].values() for one in kind or ()) if rollup else ()
    tally = sorted(f"{one['state']}={one['count']}" for one in counts if one["count"])
    return " ".join(
        [pr["updatedAt"], pr["headRefOid"], str(pr["mergeable"] == "CONFLICTING"), *tally]
    )


def by_bot(commit: Any) -> bool:
    """A person who rebases or amends a bot's commit becomes its committer."""
    author, committer = (
        (commit[role] or {}).get("email") or "" for role in ("author", "committer")
    )
    return "[bot]@" in author and ("[bot]@" in committer or committer.startswith("noreply@"))


def documents(repository: Any, people: People) -> Iterator[Document]:
    pr = repository["pullRequest"]
    yield _document("the pull request", pr, people)
    for issue in filter(None, (pr["closingIssuesReferences"] or {}).get("nodes") or ()):
        if issue["repository"]["nameWithOwner"] == repository["nameWithOwner"]:
            yield _document(f"issue {issue['number']}", issue, people)


def _document(name: str, node: Any, people: People) -> Document:
    edits = [
        (node["editor"], node["lastEditedAt"]),
        *((e["actor"], e["createdAt"]) for e in node["renames"]["nodes"]),
    ]
    foreign = (moment(at) for who, at in edits if not people.actor(who).can_write)
    return Document(
        name,
        f"# {strip_hidden(node['title'])}\n\n{strip_hidden(node['body'])}".strip(),
        max(foreign, default=0),
    )


def conversation(pr: Any, people: People) -> list[Comment]:
    reviews = [
        review
        for review in pr["reviews"]["nodes"]
        if review["state"] not in ("PENDING", "DISMISSED")
    ]
    return [
        *(people.comment("comment", node) for node in pr["comments"]["nodes"]),
        *(people.comment("review", node) for node in reviews),
    ]


def threads(pr: Any, people: People) -> Iterator[Thread]:
    for node in pr["reviewThreads"]["nodes"]:
        if sent := [
            comment for comment in node["comments"]["nodes"] if comment["state"] != "PENDING"
        ]:
            first, *replies = (people.comment("inline", comment) for comment in sent)
            comments = (
                first,
                *sorted(replies, key=lambda reply: reply.at),
            )  # GitHub lists them as they were drafted.
            place = (node["path"], node["line"], node["startLine"], sent[0]["diffHunk"][-4000:])
            yield Thread(node["id"], *place, node["isResolved"], node["isOutdated"], comments)


def comment_requests(comments: list[Comment]) -> Iterator[Request]:
    for comment in comments:
        if not comment.author.is_bot and (command := parse(comment.body)):
            yield Request(comment.id, comment.author, command, comment.at)


def label_requests(pr: Any, people: People) -> Iterator[Request]:
    """Applying the trigger starts a run. Taking off the last of Frankie's labels cancels it."""
    worn: set[str] = set()
    for event in pr["timelineItems"]["nodes"]:
        label, actor = event["label"]["name"].upper(), people.actor(event["actor"])
        added = event["__typename"] == "LabeledEvent"
        if label in LABELS:
            worn = worn | {label} if added else worn - {label}
            if not actor.is_frankie and (label == TRIGGER if added else not worn):
                command = Command(Verb.START if added else Verb.CANCEL)
                yield Request(f"label:{event['id']}", actor, command, moment(event["createdAt"]))


def approved_at(pr: Any, people: People) -> float:
    verdicts = {
        actor.login: review
        for review in pr["reviews"]["nodes"]
        if review["state"] not in ("COMMENTED", "PENDING")
        and (actor := people.actor(review["author"])).can_write
    }
    states = {review["state"] for review in verdicts.values()}
    approvals = [r["submittedAt"] for r in verdicts.values() if r["state"] == "APPROVED"]
    stamps = [
        *(() if "CHANGES_REQUESTED" in states else approvals),
        (pr["mergeQueueEntry"] or {}).get("enqueuedAt"),
    ]
    return max(map(moment, stamps))


def checks(commit: Any) -> tuple[CiCheck, ...]:
    nodes = commit["statusCheckRollup"]["contexts"]["nodes"] if commit["statusCheckRollup"] else []
    runs = sorted(
        (node for node in nodes if node["__typename"] == "CheckRun"),
        key=lambda run: run["databaseId"],
    )
    suites = _newest_workflow_runs(commit["checkSuites"]["nodes"])
    latest = (_check_run(run) for run in _newest_checks(runs) if not _has_made_way(run, suites))
    found = (*latest, *(_status(node) for node in nodes if node["__typename"] == "StatusContext"))
    return (*found, *_unexplained(suites.values(), found, [_check_run(run) for run in runs]))


def _newest_checks(runs: list[Any]) -> Iterable[Any]:
    """A label can start a run that skips every job, and Frankie's own labels would then hide the real results."""
    newest: dict[object, Any] = {}
    for run in runs:
        old = newest.setdefault(key := (_source(run["checkSuite"]), run["name"]), run)
        if (
            run["conclusion"] != "SKIPPED"
            or run["checkSuite"]["databaseId"] == old["checkSuite"]["databaseId"]
        ):
            newest[key] = run
    return newest.values()


def _newest_workflow_runs(suites: list[Any]) -> dict[object, Any]:
    """A run that is still going counts before any that has finished."""
    worked = (
        suite for suite in suites if suite["workflowRun"] and suite["conclusion"] != "SKIPPED"
    )
    return {
        _source(suite): suite
        for suite in sorted(worked, key=lambda suite: suite["status"] != "COMPLETED")
    }


def _has_made_way(run: Any, suites: dict[object, Any]) -> bool:
    """It was cancelled for another run of its workflow, which has not come to this job yet."""
    own, other = run["checkSuite"], suites.get(_source(run["checkSuite"]))
    going = other and other["status"] != "COMPLETED" and other["workflowRun"] != own["workflowRun"]
    return bool(going) and run["conclusion"] == "CANCELLED"


def _source(suite: Any) -> object:
    """A newer check replaces one of the same name only from the same workflow, or from the same App's suite."""
    return (
        (run["workflow"]["databaseId"], run["event"])
        if (run := suite["workflowRun"])
        else suite["databaseId"]
    )


def _check_run(node: Any) -> CiCheck:
    result = _RESULTS.get(
        node["conclusion"] if node["status"] == "COMPLETED" else None, CiResult.FAILED
    )
    summary = "\n".join(filter(None, (node["title"], node["summary"])))
    check = CiCheck(
        f"run:{node['databaseId']}",
        node["name"],
        result,
        summary,
        phase=_PHASES.get(node["status"], ""),
    )
    if (run := node["checkSuite"]["workflowRun"]) and (
        ids := re.search(r"/runs/(\d+)/job/(\d+)", node["detailsUrl"] or "")
    ):
        return replace(
            check, workflow_run=int(ids[1]), job=int(ids[2]), workflow=run["workflow"]["name"]
        )
    return check


def _status(node: Any) -> CiCheck:
    id = f"status:{node['context']}:{node['createdAt']}"
    return CiCheck(
        id, node["context"], _RESULTS.get(node["state"], CiResult.FAILED), node["description"] or ""
    )


def _unexplained(
    suites: Iterable[Any], found: tuple[CiCheck, ...], attempts: list[CiCheck]
) -> Iterator[CiCheck]:
    """A workflow's own result counts where no check in `found` accounts for it."""
    explained = {
        check.workflow_run for check in found if check.result is CiResult.PENDING or check.red
    }
    for suite in suites:
        if (id := suite["workflowRun"]["databaseId"]) not in explained:
            # Jobs of a matrix can share a name, so a red one can look like an earlier attempt of a green one.
            red = {
                check.name: check for check in attempts if check.red and check.workflow_run == id
            }
            yield from _in_place_of(suite, red.values())


def _in_place_of(suite: Any, red_jobs: Collection[CiCheck]) -> Iterator[CiCheck]:
    """A workflow that is between jobs, awaits approval or cannot start has no check that says so."""
    run, conclusion = (
        suite["workflowRun"],
        suite["conclusion"] if suite["status"] == "COMPLETED" else None,
    )
    result = _RESULTS.get(conclusion, CiResult.FAILED)
    if red_jobs and result in (CiResult.FAILED, CiResult.CANCELLED):
        yield from red_jobs
    elif result in (CiResult.PENDING, CiResult.NEEDS_APPROVAL, CiResult.FAILED):
        summary = "The workflow failed, and no job says why. Its file may be invalid." * (
            result is CiResult.FAILED
        )
        yield CiCheck(
            f"workflow:{run['databaseId']}",
            run["workflow"]["name"],
            result,
            summary,
            stands_in=True,
        )
