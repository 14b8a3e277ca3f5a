"""A run's audit log in plain words. The log itself keeps its short names, for scripts."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from pipeline.facts import Blame
from pipeline.ports.store import AuditEntry
from pipeline.run import Run, State

# These are logged to carry a cost, or repeat the entry before them.
_NOT_SHOWN = ("began", "planned", "sleep", "posted")
_EVENTS = {
    "command": "Command",
    "command refused": "Command refused, for lack of write access",
    "woken": "Started again on news from GitHub",
    "head moved": "Pushed",
    "dequeued": "Left the queue",
    "comprehended": "Read the spec and the repository",
    "gated": "Reviewed the spec",
    "implemented": "Made a change",
    "suggested": "Applied a reviewer's suggestions",
    "refused": "The guard refused the change",
    "verified": "Ran the checks",
    "examwritten": "Asked the examiner for tests",
    "nameschanged": "Gave the examiner the change's new names",
    "examined": "Ran the examiner's tests",
    "ruled": "Ruled on disputed tests",
    "newtestsskipped": "Found that new tests are skipped",
    "recast": "Brought the change up to date with the branch",
    "diagnosed": "Read the failed CI checks",
    "triaged": "Read the feedback",
    "restarted": "Reran CI checks",
    "reviewed": "Reviewed the change",
    "served": "Answered a request",
    "pullrequestopened": "Opened a draft pull request",
    "forwarded": "Passed a command on to the pull request",
    "described": "Updated the description",
    "basestillrunning": "Waited for CI on the base branch",
    "pathfiltersread": "Read which workflows the push starts",
    "fetching": "Fetched the repository",
    "delayed": "Had to wait",
    "crashed": "Hit an error",
    "servecrashed": "Hit an error over a request",
}
_ENDINGS = {
    State.READY: "Finished",
    State.NEEDS_HUMAN: "Stopped for a person",
    State.SPEC_INCOMPLETE: "Stopped with questions about the spec",
}
_BLAMES: dict[str, str] = {
    Blame.OURS: "fails because of this change",
    Blame.FLAKY: "looks flaky",
    Blame.BASE: "fails on the base branch too",
    Blame.PERSON: "needs a person",
}
_FEEDBACK_KINDS = {"inline": "A comment on the code", "review": "A review"}
_FEEDBACK_STATUSES = {
    "to fix": "will be fixed",
    "answered": "was answered",
    "declined": "was declined",
    "escalated": "needs a person's decision",
    "noted": "asks for nothing",
}
_EXAM_PURPOSES = {
    "criteria": "For the acceptance criteria",
    "names": "With the names that the builder chose",
    "fresh": "In place of those that the builder has seen",
}
_NOT_PEOPLE = ("frankie", "github", "someone")


@dataclass(frozen=True)
class TimelineItem:
    entry: AuditEntry
    what: str
    detail: str  # Plain text, with `code spans`.
    changed_state: bool
    spent: float | None  # The run's cost so far, if that has grown since the item before.

    @property
    def person(self) -> str:
        return "" if self.entry.actor in _NOT_PEOPLE else self.entry.actor

    @property
    def new_commit(self) -> str:
        """The head that this entry brought, if it moved the branch."""
        return "" if self.entry.before in ("", self.entry.after) else self.entry.after


def timeline(entries: Iterable[AuditEntry], run: Run) -> list[TimelineItem]:
    """The entries in words. Costs are running totals, since workers overlap."""
    authors = {item.id: item.author for item in run.feedback.items}
    items = []
    state = None
    spent = 0.0
    spent_shown = 0.0
    for entry in entries:
        spent += entry.cost
        if entry.event in _NOT_SHOWN:
            continue
        total = spent if spent != spent_shown else None
        detail = _detail(entry, authors)
        items.append(TimelineItem(entry, _what(entry), detail, entry.state != state, total))
        state = entry.state
        spent_shown = spent
    return items


def _what(entry: AuditEntry) -> str:
    if entry.event == "end":
        return _ENDINGS.get(entry.state, "Stopped")
    if entry.event == "head moved" and entry.actor in _NOT_PEOPLE:
        return "Someone else pushed"
    return _EVENTS.get(entry.event, entry.event.capitalize())


def _detail(entry: AuditEntry, authors: dict[str, str]) -> str:
    parts = [part for part in entry.detail.split("; ") if part]
    match entry.event:
        case "end":
            return entry.detail.partition(": ")[2]
        case "restarted" | "served" | "suggested":  # These list only ids.
            return ""
        case "gated":
            return _spec_review(entry.detail)
        case "examwritten":
            purpose, _, result = entry.detail.partition(": ")
            return _EXAM_PURPOSES.get(purpose, "") if result == "done" else f"It failed: {result}"
        case "diagnosed":
            return "; ".join(map(_diagnosis, parts))
        case "triaged":
            return "; ".join(_feedback(part, authors) for part in parts)
    return entry.detail


def _spec_review(detail: str) -> str:
    detail = detail.removesuffix(", 0 gaps").removeprefix("0 criteria, ")
    detail = re.sub(r"\b1 criteria", "1 criterion", detail)
    return re.sub(r"\b1 gaps", "1 open question", detail).replace("gaps", "open questions")


def _diagnosis(part: str) -> str:
    name, _, blame = part.rpartition(": ")
    return f"`{name}` {_BLAMES[blame]}" if blame in _BLAMES else part


def _feedback(part: str, authors: dict[str, str]) -> str:
    id, _, status = part.partition(": ")
    words = [_FEEDBACK_KINDS.get(id.partition(":")[0], "A comment")]
    if id in authors:
        words.append(f"by {authors[id]}")
    return " ".join([*words, _FEEDBACK_STATUSES.get(status, "was read")])
